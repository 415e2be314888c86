// The count for a period, and the files to take away.
import { $, ask, el, say } from "../common.js";
import { count } from "./parts.js";
import { complain, read, session } from "./session.js";

const form = $("#results form");
let latest = 0; // counts the requests, so that a slow one cannot replace a later one's result

const choices = () => Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
const addressOf = (file) => `results/${file}?${new URLSearchParams(choices())}`;

export const loadResults = async () => refresh;

async function refresh() {
  const request = ++latest;
  $("#figures").replaceChildren(el("p.muted", {}, "Counting…"));
  for (const link of document.querySelectorAll("[data-open]")) link.href = addressOf(link.dataset.open);
  const found = await read("results", choices()).catch((error) => ({ problem: error.message }));
  if (request !== latest) return;
  const problem = session.progress.photos ? found.problem : "There are no photos yet.";
  $("#figures").replaceChildren(...(problem ? [el("p.note", {}, problem)] : figures(found)));
  for (const row of $("#downloads").children) row.hidden = problem && !$(".whole", row);
  $("#downloads").hidden = !session.progress.photos;
}

function figures({ individuals, recaptured, occasion, abundance, why_no_abundance, remaining_errors, warnings, ...compared }) {
  const figure = (number, words) => el("div", {}, el("b", {}, Math.round(number).toLocaleString("en")), words);
  const hasEarlierPeriod = compared.resighted || compared.missing;
  const { questions } = session.progress;
  return [
    questions && el("p.note", {}, `${count(questions, "question")} must still be answered, so these figures will change. `, el("a", { href: "#asking" }, "Go to the questions")),
    el(
      "div.figures",
      {},
      figure(individuals, "animals seen"),
      abundance && figure(abundance.estimate, `in all, probably ${abundance.low} to ${abundance.high}`),
      figure(recaptured, `seen in more than one ${occasion === "added_from" ? "folder" : occasion}`),
      hasEarlierPeriod ? figure(compared.new, `new, and ${compared.missing} known ones missing`) : null,
    ),
    el("p", {}, remaining_errors),
    why_no_abundance && el("p", {}, `The number that you did not see cannot be estimated. ${why_no_abundance}`),
    warnings.length && el("details", {}, el("summary", {}, count(warnings.length, "caution")), ...warnings.map((line) => el("p.muted", {}, line))),
  ].filter(Boolean);
}

for (const button of document.querySelectorAll("[data-file]")) {
  button.onclick = async () => {
    say($("#error"));
    button.disabled = true;
    try {
      const file = await (await ask(addressOf(button.dataset.file))).blob();
      el("a", { href: URL.createObjectURL(file), download: button.dataset.file }).click();
    } catch (error) {
      complain(error);
      $("#error").scrollIntoView();
    }
    button.disabled = false;
  };
}
form.onchange = refresh;
form.onsubmit = (event) => event.preventDefault();
