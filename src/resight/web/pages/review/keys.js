// The keyboard. A key presses the visible button that has it as its `data-key`, or else does what `onKeys` was given.
import { $ } from "../common.js";

const actions = {};

// The actions, by the keys' names in lower case, are for while a question is on the screen.
export const onKeys = (more) => Object.assign(actions, more);

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const isTyping = event.target.matches("textarea, select, input:not([type=checkbox], [type=image])");
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || isTyping || $("dialog[open]")) return;
  if ($("#question").offsetParent) actions[key]?.();
  [...document.querySelectorAll("[data-key]")].find((button) => button.dataset.key === key && button.offsetParent)?.click();
});
