// The review page: which view is shown, what is left, and the keys.
import { loadAnimal, loadAnimals } from "./animals.js";
import { loadSetAside } from "./aside.js";
import { $, say } from "./common.js";
import "./presses.js";
import { loadQuestion, moveBy } from "./question.js";
import { complain, count, pause, read, save, session } from "./session.js";

const VIEWS = { asking: loadQuestion, animals: loadAnimals, animal: loadAnimal, aside: loadSetAside };
const TABS = { asking: "#", animals: "#animals", animal: "#animals", aside: "#aside" };
const SEARCHING_POLL_MS = 300;
const WAITING_POLL_MS = 3000; // while the catalogue learns, or photos await a search that is not this server's

function note({ unsearched, searching, search_problem, learning, learning_problem, retrain, budget_holds, budget_rests_on, self_taught, model_version }) {
  if (unsearched && !searching) {
    const advice = search_problem || "If resight identify is not running, run resight check on the catalogue to see why.";
    return `${count(unsearched, "photo")} must still be searched for. ${advice}`;
  }
  if (learning) return "The catalogue is learning from your photos and answers. You can go on meanwhile.";
  if (learning_problem) return `The catalogue could not learn again, and keeps its model. ${learning_problem}`;
  if (retrain) return "There are enough answers to learn from. Stop this program with Ctrl+C, and run resight train on the catalogue.";
  if (budget_rests_on === "decoys") return "The error budget of the automatic links is an estimate from decoys. Look at some of them under Individuals.";
  if (!budget_holds && self_taught) return "There are too few matches to learn from yet, so you decide every photo. The percentages are only a guide.";
  return !budget_holds && `${model_version} has no error budget for your animals, so it decides nothing. Its percentages are only a guide.`;
}

function showProgress(progress) {
  const left = `${count(progress.questions, "question")} left, on ${count(progress.open, "unplaced photo")}`;
  $("#left").textContent = `${left} · ${count(progress.individuals, "individual")}`;
  const optional = progress.optional_questions ? ` ${count(progress.optional_questions, "more question")} would make the count surer.` : "";
  say($("#errors"), progress.remaining_errors + optional);
  say($("#to-aside"), progress.set_aside ? `Set aside (${progress.set_aside.toLocaleString("en")})` : "");
  $("#undo").disabled = !progress.can_undo;
  $("#searching").hidden = !(progress.searching && progress.unsearched);
  $("#searching span").textContent = `Searching for ${count(progress.unsearched, "photo")}`;
  say($("#note"), note(progress));
}

session.loadView = async () => {
  const { progress } = session;
  const [name, id] = location.hash.slice(1).split("/");
  const view = name in VIEWS ? name : "asking";
  const showView = await VIEWS[view](id).catch(complain);
  return () => {
    showProgress(progress);
    for (const each in VIEWS) $(`#${each}`).hidden = each !== view || !showView;
    for (const link of document.querySelectorAll("nav a")) link.classList.toggle("current", link.getAttribute("href") === TABS[view]);
    showView?.();
  };
};

async function navigate() {
  const address = location.hash;
  session.progress = await read("progress");
  const show = await session.loadView();
  if (address === location.hash) show();
}

// Follows a search to its end. A question stays on the screen until it is answered, whatever the search finds.
async function followSearch() {
  const before = session.progress;
  const address = location.hash;
  const overtaken = () => session.busy || session.progress !== before || address !== location.hash;
  const progress = await read("progress");
  let show = () => showProgress(progress);
  if (overtaken()) return;
  const changed = progress.revision !== before.revision || progress.searching !== before.searching;
  Object.assign(session.progress, progress);
  if (changed && !$("#question").offsetParent) show = await session.loadView();
  if (!overtaken()) show();
}

window.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || $("#boxing").open || event.target.type === "search") return;
  if (!$("#asking").hidden && key in { arrowleft: 0, arrowright: 0 }) moveBy(key === "arrowleft" ? -1 : 1);
  [...document.querySelectorAll("[data-key]")].find((button) => button.dataset.key === key && button.offsetParent)?.click();
};
$("#undo").onclick = () => save("undo");
window.onhashchange = () => navigate().catch(complain);
await window.onhashchange();

let askedAt = 0;
while (!$("main").hidden) {
  await pause(SEARCHING_POLL_MS);
  const { searching, unsearched, learning } = session.progress ?? {};
  const due = searching || ((unsearched || learning) && performance.now() - askedAt > WAITING_POLL_MS);
  if (due && !session.busy) {
    askedAt = performance.now();
    await followSearch().catch(complain);
  }
}
