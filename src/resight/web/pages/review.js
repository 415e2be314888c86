// The review page: which view is shown, what is left, and the keys.
import { showAnimal, showAnimals } from "./animals.js";
import { $, say } from "./common.js";
import { moveBy, showQuestion } from "./question.js";
import { count, read, save, session } from "./session.js";

const VIEWS = { asking: () => showQuestion(), animals: showAnimals, animal: showAnimal };

function note({ unsearched, retrain, budget_holds, model_version }) {
  if (unsearched) return `${count(unsearched, "photo")} must still be searched for. Run resight identify, and reload this page.`;
  if (retrain) return "There are enough answers to learn from. Stop this program with Ctrl+C, and run resight train on the catalogue.";
  return !budget_holds && `${model_version} has no error budget for your animals, so it decides nothing. Its percentages are only a guide.`;
}

session.changed = async () => {
  const { progress } = session;
  const [name, id] = location.hash.slice(1).split("/");
  const view = name in VIEWS ? name : "asking";
  const left = `${count(progress.questions, "question")} left, on ${count(progress.open, "unplaced photo")}`;
  $("#left").textContent = `${left} · ${count(progress.individuals, "individual")}`;
  $("#undo").disabled = !progress.can_undo;
  say($("#note"), note(progress));
  for (const each in VIEWS) $(`#${each}`).hidden = each !== view;
  document.querySelectorAll("nav a").forEach((link, k) => link.classList.toggle("current", Boolean(k) === (view !== "asking")));
  await Promise.resolve(VIEWS[view](id)).catch((error) => say($("#error"), error.message));
};

window.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || $("#boxing").open || event.target.type === "search") return;
  if (!$("#asking").hidden && key in { arrowleft: 0, arrowright: 0 }) moveBy(key === "arrowleft" ? -1 : 1);
  [...document.querySelectorAll("[data-key]")].find((button) => button.dataset.key === key && button.offsetParent)?.click();
};
$("#undo").onclick = () => save("undo");
window.onhashchange = async () => {
  try {
    session.progress = await read("progress");
    await session.changed();
  } catch (error) {
    say($("#error"), error.message);
  }
};
await window.onhashchange();
