// Keeps one gesture from pressing twice: a double click, a held key, or Space on the button that was last clicked.
import { holdScreen, session } from "./session.js";

const SAME_PLACE_PX = 8; // how far a hand drifts within a double click

let lastClick = null;

// A clicked button takes no focus. One that is reached with Tab still does.
addEventListener("mousedown", (event) => {
  if (!event.target.closest("button")) return;
  event.preventDefault();
  document.activeElement.blur();
});

addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter") event.preventDefault();
});

// The second click may land on something else, as when the first has closed the dialog.
function dropSecondClick(event) {
  if (!event.detail) return; // it came from a key
  const inPlace = lastClick && Math.hypot(event.x - lastClick.x, event.y - lastClick.y) < SAME_PLACE_PX;
  const onButton = event.target.closest("button:not(.turn)");
  lastClick = { x: event.x, y: event.y };
  if (onButton && (event.detail > 1 || (inPlace && session.busy))) {
    event.preventDefault();
    event.stopPropagation();
    holdScreen();
  }
}
addEventListener("click", dropSecondClick, { capture: true });
