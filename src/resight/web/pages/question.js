// The question: an animal, beside one of its candidates.
import { $, copyOf, say } from "./common.js";
import { pause, pictureOf, redraw, save, session } from "./session.js";
import { Viewer } from "./viewer.js";

const PICTURE_WAIT_MS = 1500; // the longest that a question is kept back for its pictures

const WHY = {
  merging: "These two individuals are probably one animal.",
  duplicate: "These individuals may be one animal.",
  second_look: "A second look: the other photos do not agree with an earlier answer or link.",
  name_claim: "The photos do not agree with the names that your tables gave.",
  spot_check: "A spot check of a link that was made automatically.",
};

const sides = [0, 1].map(() => {
  const card = $("#question .pair").appendChild(copyOf("#side"));
  const viewer = new Viewer($(".viewer", card));
  $(".turn", card).onclick = () => viewer.turn();
  return { card, viewer, photo: null };
});
let question = null; // the one on the screen
let chosen = 0;

// Returns the function that shows the next question, once its pictures have come.
export async function loadQuestion() {
  const { progress } = session;
  const { question: next, revision, unsearched } = progress;
  const { place, photos } = next ? choiceIn(next) : {};
  if (next) {
    const { subject, other } = next.candidates[place] ?? next;
    const loads = [subject, other].filter(Boolean).map((animal, k) => {
      const picture = Object.assign(new Image(), { src: pictureOf(photos[k] ?? animal.photos[0], "chip") });
      return picture.decode();
    });
    await Promise.race([Promise.allSettled(loads), pause(PICTURE_WAIT_MS)]);
  }
  return () => {
    question = next;
    session.revision = revision;
    $("#done").hidden = Boolean(question || unsearched);
    $("#more").hidden = Boolean(question || !unsearched);
    $("#question").hidden = !question;
    say($("#why"), WHY[question?.kind]);
    if (question) showCandidate(place, photos);
  };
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
  const { candidates, subject } = question;
  chosen = (place + candidates.length) % candidates.length || 0;
  const candidate = candidates[chosen];
  showSide(sides[0], candidate?.subject ?? subject, subject.name ?? "Who is this?", photos[0]);
  sides[1].card.hidden = !candidate;
  if (candidate) {
    const conflict = candidate.conflict ? " (they are in one photo, or were given different names)" : "";
    showSide(sides[1], candidate.other, `Is it ${candidate.other.name ?? "this unnamed animal"}?${conflict}`, photos[1]);
  }
  say($(".caveat", sides[1].card), candidate?.caveat && `Do not go by the percentage: ${candidate.caveat}.`);
  $("#candidates").replaceChildren(...candidates.map(candidateButton));
  for (const button of document.querySelectorAll("[data-word], #explain")) {
    button.disabled = !candidate && button.dataset.word !== "none";
  }
  $("[data-word=none] span").textContent = subject.name ? "None of these" : "None of these: a new animal";
}

export const moveBy = (step) => question && showCandidate(chosen + step);

function candidateButton({ other, p, caveat }, k) {
  const button = copyOf("#candidate");
  button.dataset.key = $("kbd", button).textContent = k + 1;
  $("img", button).src = pictureOf(other.photos[0], "thumb");
  $("span", button).textContent = `${other.name ?? "unnamed"}\n${(100 * p).toFixed(0)}%${caveat ? " ?" : ""}`;
  button.classList.toggle("current", k === chosen);
  button.onclick = () => showCandidate(k);
  new Image().src = pictureOf(other.photos[0], "chip");
  return button;
}

function showSide(side, animal, title, photo = animal.photos[0]) {
  const { card, viewer } = side;
  side.photo = photo;
  rememberChoice();
  viewer.show(pictureOf(photo, "chip"));
  Object.assign($(".title", card), { textContent: title, href: `#animal/${photo.id}` });
  $(".label", card).textContent = photo.label;
  showBurst($(".burst", card), photo);
  $(".redraw", card).onclick = () => redraw(photo);
  $(".exclude", card).onclick = () => save("exclude", { photos: [photo.id] });
  const thumbs = animal.photos.map((each) => {
    const shown = { type: "image", src: pictureOf(each, "thumb"), alt: each.label, onclick: () => showSide(side, animal, title, each) };
    const thumb = Object.assign(document.createElement("input"), shown);
    thumb.classList.toggle("current", each === photo);
    thumb.classList.toggle("of-burst", photo.burst.includes(each.id));
    return thumb;
  });
  $(".strip", card).replaceChildren(...(thumbs.length > 1 ? thumbs : []));
  $("#evidence").hidden = true;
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
$("#explain").onclick = () => {
  const evidence = $("#evidence");
  evidence.hidden = !evidence.hidden;
  evidence.removeAttribute("src");
  evidence.onload = () => evidence.scrollIntoView({ block: "nearest" });
  const [a, b] = sides.map((side) => side.photo);
  if (!evidence.hidden) evidence.src = `evidence/${a.id}/${b.id}?content=${a.look}-${b.look}&revision=${session.revision}`;
};
