// The app's frame: which view is shown, what is left to do, and the keys.
import { $, say } from "../common.js";
import { loadAdding, showJob } from "./adding.js";
import { loadAnimal } from "./animal.js";
import { loadAnimals } from "./animals.js";
import { loadSetAside } from "./aside.js";
import { askForText } from "./dialogs.js";
import { loadEasyMatches } from "./easy.js";
import { count } from "./parts.js";
import "./presses.js";
import { loadQuestion } from "./question.js";
import { loadRecent } from "./recent.js";
import { loadResults } from "./results.js";
import { complain, me, pause, read, save, session } from "./session.js";

// Each view is a section of the page. Its function fetches what it needs, and returns the function that shows it.
const VIEWS = {
  add: loadAdding,
  asking: loadQuestion,
  easy: loadEasyMatches,
  animals: loadAnimals,
  animal: loadAnimal,
  results: loadResults,
  recent: loadRecent,
  aside: loadSetAside,
};
const TAB_OF = { easy: "asking", animal: "animals" };
const WORKING_POLL_MS = 400;
const IDLE_POLL_MS = 3000; // for what other people do

function note({ unsearched, searching, job, search_problem, learning_problem, retrain, questions }) {
  if (unsearched && !searching && !job.running) {
    const advice = search_problem || "If resight identify is not running, run resight check on the catalogue to see why.";
    return `${count(unsearched, "photo")} must still be compared. ${advice}`;
  }
  if (learning_problem) return `resight could not learn again, and goes on as before. ${learning_problem}`;
  return retrain && questions && "Your answers could teach a better model, which would ask less. To do that, run resight train on the catalogue.";
}

function whatIsLeft({ photos, questions, optional_questions, open, individuals }) {
  if (!photos) return "No photos yet";
  const required = questions && `${count(questions, "question")} left, on ${count(open, "unplaced photo")}`;
  const optional = optional_questions && `${count(optional_questions, "check")} to make the count surer`;
  return [count(individuals, "individual"), required || optional || "no questions left"].join(" · ");
}

function whatMayBeWrong({ individuals, estimate }) {
  if (!individuals || !estimate?.duplicates.high) return "";
  const { low, high } = estimate.duplicates;
  return `${low === high ? low : `${low} to ${high}`} may be counted twice`;
}

function workUnderWay({ job, searching, unsearched, learning }) {
  if (job.running) return "Adding photos";
  if (learning) return "Learning from your answers";
  return searching && (unsearched ? `Searching for ${count(unsearched, "photo")}` : "Looking again for missed matches");
}

function showProgress(progress) {
  document.title = `${progress.title} · resight`;
  $("#title").textContent = progress.title;
  $("#me").textContent = progress.by;
  $("#left").textContent = whatIsLeft(progress);
  say(Object.assign($("#doubt"), { title: progress.remaining_errors }), whatMayBeWrong(progress));
  say($("#to-aside"), progress.unused ? `Set aside (${progress.unused.toLocaleString("en")})` : "");
  Object.assign($("#undo"), { disabled: !progress.undo, title: progress.undo ?? "" });
  Object.assign($("#redo"), { hidden: !progress.redo, title: progress.redo ?? "" });
  $("#said").textContent = progress.redo ? `Undone: ${progress.redo}` : "";
  $("#searching").hidden = !workUnderWay(progress);
  $("#searching span").textContent = workUnderWay(progress) || "";
  say($("#note"), note(progress) || "");
  showJob(progress);
}

session.loadView = async () => {
  const { progress } = session;
  const [name, id] = location.hash.slice(1).split("/");
  const view = name in VIEWS ? name : progress.photos ? "asking" : "add";
  const showView = await VIEWS[view](id).catch(complain);
  return () => {
    session.revision = progress.revision; // unless the view has fetched a later one
    showProgress(progress);
    for (const each in VIEWS) $(`#${each}`).hidden = each !== view || !showView;
    for (const link of document.querySelectorAll("nav a")) {
      link.ariaCurrent = link.hash === `#${TAB_OF[view] ?? view}` ? "page" : null;
    }
    showView?.();
  };
};

async function navigate() {
  const address = location.hash;
  say($("#error"));
  session.progress = await read("progress");
  const show = await session.loadView();
  if (address === location.hash) show();
}

// Follows background work and other people's answers. A question stays on the screen until it is answered.
async function follow() {
  const before = session.progress;
  const address = location.hash;
  const overtaken = () => session.busy || session.progress !== before || address !== location.hash;
  const isInUse = ["#question", "#easy", "#results"].some((part) => $(part).offsetParent);
  const progress = await read(isInUse ? "glance" : "progress");
  if (overtaken()) return;
  const changed = progress.revision !== before.revision || workUnderWay(progress) !== workUnderWay(before);
  Object.assign(session.progress, progress);
  const show = changed && !isInUse ? await session.loadView() : () => showProgress(progress);
  if (!overtaken()) show();
}

async function askForName() {
  const name = await askForText("Your name, which signs your answers", me.by);
  if (name) localStorage.by = me.by = name;
  await navigate();
}

$("#undo").onclick = () => save("undo");
$("#redo").onclick = () => save("redo");
$("#me").onclick = () => askForName().catch(complain);
window.onhashchange = () => navigate().catch(complain);
await window.onhashchange();
if (session.progress?.needs_name) $("#me").onclick();

let askedAt = performance.now();
while (!$("main").hidden) {
  await pause(WORKING_POLL_MS);
  const isDue = session.progress && (workUnderWay(session.progress) || performance.now() - askedAt > IDLE_POLL_MS);
  if (isDue && !session.busy && !document.hidden) {
    askedAt = performance.now();
    await follow().catch(complain);
  }
}
