// The question: an animal, beside one of its candidates.
import { $, copyOf, el, say } from "../common.js";
import { redraw } from "./dialogs.js";
import { Evidence } from "./evidence.js";
import { onKeys } from "./keys.js";
import { caption, count, distanceText, kilometres, milliseconds, pictureOf } from "./parts.js";
import { pause, save, session } from "./session.js";
import { LinkedViewers } from "./viewer.js";

const PICTURE_WAIT_MS = 1500; // the longest that a question is kept back for its pictures
const MIN_EASY_MATCHES = 3; // for the grid to be worth a visit
const WHY = {
  placing: "Which animal is this?",
  merging: "These two are probably one animal",
  duplicate: "Could these be one animal?",
  second_look: "A second look: other photos disagree with what was decided",
  name_claim: "The photos disagree with the names that were given",
  spot_check: "A spot check of an automatic match",
};
const LIKELIHOODS = [[0.9, "very likely"], [0.5, "likely"], [0.1, "possible"], [0, "unlikely"]];
const TIME_UNITS = [["year", 365 * 86400], ["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];

const sides = [0, 1].map(() => ({ card: $("#question .pair").appendChild(copyOf("#side")), photo: null }));
const viewers = new LinkedViewers(sides.map(({ card }) => $(".viewer", card)));
const evidence = new Evidence(viewers);
let question = null; // the one on the screen
let chosen = 0;

const preload = (photo) => Object.assign(new Image(), { src: pictureOf(photo, "chip") }).decode().catch(() => {});

// Returns the function that shows the next question, once its pictures have come.
export async function loadQuestion() {
  const { progress } = session;
  const next = progress.question;
  const { place, photos } = next ? choiceIn(next) : {};
  if (next) {
    const { subject, other } = next.candidates[place] ?? next;
    const loads = [subject, other].filter(Boolean).map((animal, k) => preload(photos[k] ?? animal.photos[0]));
    await Promise.race([Promise.all(loads), pause(PICTURE_WAIT_MS)]);
  }
  return () => {
    question = next;
    $("#done").hidden = Boolean(question);
    $("#question").hidden = !question;
    if (!question) return showNextStep(progress);
    $("#why").textContent = WHY[question.kind];
    say($("#to-easy"), progress.easy >= MIN_EASY_MATCHES ? "Confirm many at once" : "");
    showCandidate(place, photos);
    [...question.candidates.map(({ other }) => other.photos[0]), ...progress.coming].forEach(preload);
  };
}

function showNextStep({ photos, individuals, job, unsearched, searching, remaining_errors }) {
  let step = ["No more questions are worth asking", `You have ${count(individuals, "individual")}. ${remaining_errors}`, "See the results", "#results"];
  if (job.running) step = ["The photos are being compared", "Questions will appear here.", "Watch the progress", "#add"];
  else if (unsearched || searching) step = ["Still looking for matches", "More questions may appear here in a moment."];
  else if (!photos) step = ["There are no photos yet", "", "Add photos", "#add"];
  const [title, text, action, address] = step;
  $("#done h2").textContent = title;
  $("#done p").textContent = text;
  say(Object.assign($("#done a"), { href: address }), action);
}

// The two photos last looked at are kept for the life of the tab, so that Back and a reload return to them.
function rememberChoice() {
  sessionStorage.setItem(session.catalogue, JSON.stringify(sides.map((side) => side.photo?.id)));
}

// The place of the remembered candidate and its two photos, if this question has them; or else the first candidate.
function choiceIn({ candidates }) {
  const ids = JSON.parse(sessionStorage.getItem(session.catalogue)) ?? [];
  for (const [place, { subject, other }] of candidates.entries()) {
    const photos = [subject, other].map((animal, k) => animal.photos.find((photo) => photo.id === ids[k]));
    if (photos.every(Boolean)) return { place, photos };
  }
  return { place: 0, photos: [] };
}

function showCandidate(place, photos = []) {
  const { candidates, subject, kind } = question;
  chosen = (place + candidates.length) % candidates.length || 0;
  const candidate = candidates[chosen];
  showSide(0, candidate?.subject ?? subject, subject.name ?? "This animal", photos[0]);
  sides[1].card.hidden = !candidate;
  sides[1].photo = null;
  if (candidate) showSide(1, candidate.other, `Is it ${candidate.other.name ?? "this unnamed animal"}?`, photos[1]);
  const conflict = candidate?.conflict && kind === "placing" && "They are in one photo, or were given different names.";
  say($(".caveat", sides[1].card), candidate?.caveat || conflict || "");
  $("#candidates").replaceChildren(...(candidates.length > 1 ? candidates.map(candidateButton) : []));
  for (const button of document.querySelectorAll("[data-word], #explain, #align")) {
    button.disabled = !candidate && button.dataset.word !== "none";
  }
  $("[data-word=none]").hidden = kind !== "placing" && candidates.length < 2;
  $("[data-word=none] span").textContent = subject.name ? "None of these" : "A new animal";
  $("#unidentifiable").hidden = kind !== "placing";
  showPair();
}

function candidateButton({ other, p, caveat }, k) {
  const isMeasured = session.progress.budget_holds && !caveat;
  const likelihood = isMeasured && LIKELIHOODS.find(([least]) => p >= least)[1];
  const thumb = el("img", { src: pictureOf(other.photos[0], "thumb"), alt: "" });
  const label = el("span", {}, other.name ?? "unnamed", likelihood && el("small", {}, likelihood));
  const button = el("button.candidate", { onclick: () => showCandidate(k) }, el("kbd", {}, k + 1), thumb, label);
  button.dataset.key = k + 1;
  button.classList.toggle("current", k === chosen);
  return button;
}

function showSide(k, animal, title, photo = animal.photos[0]) {
  const { card } = sides[k];
  sides[k].photo = photo;
  Object.assign($(".title", card), { textContent: title, href: `#animal/${photo.id}` });
  Object.assign($(".label", card), { textContent: caption(photo), title: caption(photo) });
  showBurst($(".burst", card), photo);
  for (const side of ["left", "right"]) {
    $(`.${side}`, card).ariaPressed = photo.side === side;
    $(`.${side}`, card).onclick = () => save("side", { photo: photo.id, side });
  }
  $(".turn", card).onclick = () => viewers.turn(k);
  $(".redraw", card).onclick = () => redraw(photo);
  $(".exclude", card).onclick = () => save("exclude", { photos: [photo.id] });
  const thumbs = animal.photos.map((each) => {
    const thumb = el("input", { type: "image", src: pictureOf(each, "thumb"), alt: each.label, title: caption(each) });
    thumb.onclick = () => {
      showSide(k, animal, title, each);
      showPair();
    };
    thumb.classList.toggle("current", each === photo);
    thumb.classList.toggle("of-burst", photo.burst.includes(each.id));
    return thumb;
  });
  $(".strip", card).replaceChildren(...(thumbs.length > 1 ? thumbs : []));
}

function showPair() {
  const [a, b] = sides.map((side) => side.photo);
  rememberChoice();
  evidence.show(a, b);
  $("#apart").textContent = b ? howFarApart(a, b) : "";
}

function howFarApart(a, b) {
  const gaps = [];
  if (a.time && b.time) {
    const seconds = Math.abs(milliseconds(a.time) - milliseconds(b.time)) / 1000;
    const [unit, length] = TIME_UNITS.find(([, length]) => seconds >= 2 * length) ?? TIME_UNITS.at(-1);
    gaps.push(seconds ? `${count(Math.round(seconds / length), unit)} apart` : "At the same time");
  }
  if (a.site && a.site === b.site) gaps.push("same place");
  else if (a.place && b.place) gaps.push(`${distanceText(kilometres(a.place, b.place))} away`);
  return gaps.join(", ");
}

function showBurst(line, { id, burst }) {
  line.hidden = !burst.length;
  $("span", line).textContent = `Your answer holds for all ${burst.length} frames of this burst.`;
  $("a", line).href = `#animal/${id}`;
  $("button", line).onclick = () => save("exclude", { photos: burst });
}

for (const button of document.querySelectorAll("[data-word]")) {
  button.onclick = () => {
    const shown = question.candidates.length ? sides.map((side) => side.photo.id) : null;
    save("answer", { subject: question.id, question: question.key, word: button.dataset.word, candidate: chosen, shown }, question.id);
  };
}
for (const side of ["left", "right"]) {
  const button = $(`.${side}`, sides[0].card);
  button.dataset.key = side[0];
  button.append(" ", el("kbd", {}, side[0].toUpperCase()));
}
$("#skip").onclick = () => save("skip", { subject: question.id, question: question.key });
$("#unidentifiable").onclick = () => save("exclude", { photos: question.members, reason: "cannot be identified" });
onKeys({ ...viewers.zoomKeys, arrowleft: () => showCandidate(chosen - 1), arrowright: () => showCandidate(chosen + 1) });
