// The question: an animal, beside one of its candidates.
import { $, copyOf } from "./common.js";
import { pictureOf, redraw, save, session } from "./session.js";
import { Viewer } from "./viewer.js";

const sides = [0, 1].map(() => {
  const card = $("#question .pair").appendChild(copyOf("#side"));
  const viewer = new Viewer($(".viewer", card));
  $(".turn", card).onclick = () => viewer.turn();
  return { card, viewer, photo: null };
});
let chosen = 0;

export function showQuestion(place = 0) {
  const { question } = session.progress;
  [$("#done").hidden, $("#question").hidden] = [Boolean(question || session.progress.unsearched), !question];
  if (!question) return;
  const { candidates, subject } = question;
  chosen = (place + candidates.length) % candidates.length || 0;
  const candidate = candidates[chosen];
  showSide(sides[0], candidate?.subject ?? subject, subject.name ?? "Who is this?");
  sides[1].card.hidden = !candidate;
  if (candidate) {
    const conflict = candidate.conflict ? " (they are in one photo, or were given different names)" : "";
    showSide(sides[1], candidate.other, `Is it ${candidate.other.name ?? "this unnamed animal"}?${conflict}`);
  }
  $("#candidates").replaceChildren(...candidates.map(candidateButton));
  for (const button of document.querySelectorAll("[data-word], #explain")) {
    button.disabled = !candidate && button.dataset.word !== "none";
  }
  $("[data-word=none] span").textContent = subject.name ? "None of these" : "None of these: a new animal";
}

export const moveBy = (step) => showQuestion(chosen + step);

function candidateButton({ other, p }, k) {
  const button = copyOf("#candidate");
  button.dataset.key = $("kbd", button).textContent = k + 1;
  $("img", button).src = pictureOf(other.photos[0], "thumb");
  $("span", button).textContent = `${other.name ?? "unnamed"}\n${(100 * p).toFixed(0)}%`;
  button.classList.toggle("current", k === chosen);
  button.onclick = () => showQuestion(k);
  new Image().src = pictureOf(other.photos[0], "chip");
  return button;
}

function showSide(side, animal, title, photo = animal.photos[0]) {
  const { card, viewer } = side;
  side.photo = photo;
  viewer.show(pictureOf(photo, "chip"));
  Object.assign($(".title", card), { textContent: title, href: `#animal/${photo.id}` });
  $(".label", card).textContent = photo.label;
  $(".redraw", card).onclick = () => redraw(photo);
  $(".exclude", card).onclick = () => save("exclude", { photos: [photo.id] });
  const thumbs = animal.photos.map((each) => {
    const shown = { type: "image", src: pictureOf(each, "thumb"), alt: each.label, className: each === photo ? "current" : "" };
    return Object.assign(document.createElement("input"), shown, { onclick: () => showSide(side, animal, title, each) });
  });
  $(".strip", card).replaceChildren(...(thumbs.length > 1 ? thumbs : []));
  $("#evidence").hidden = true;
}

for (const button of document.querySelectorAll("[data-word]")) {
  button.onclick = () => save("answer", { subject: session.progress.question.id, word: button.dataset.word, candidate: chosen });
}
$("#explain").onclick = () => {
  const evidence = $("#evidence");
  evidence.hidden = !evidence.hidden;
  evidence.removeAttribute("src");
  evidence.onload = () => evidence.scrollIntoView({ block: "nearest" });
  if (!evidence.hidden) evidence.src = `evidence/${sides[0].photo.id}/${sides[1].photo.id}?${session.progress.revision}`;
};
