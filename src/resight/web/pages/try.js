// The service's own page: choose two photos, box the animals if need be, and see the verdict and its evidence.

import { Boxable } from "./box.js";
import { $, ask, copyOf, say } from "./common.js";

const TITLES = {
  positive: "The same animal",
  negative: "Different animals",
  incomparable: "These photos cannot be compared",
  review: "A person should check this pair",
};

// The service's reasons that speak of its error budget, in other words.
const PLAIN_REASONS = [
  [/^probably the same, but/, "They are probably the same, but the model is not sure enough to decide."],
  [/^probably no match, but/, "They are probably different, but the model is not sure enough to decide."],
  [/^the markings match/, "The markings match."],
];
const WHOLE_PHOTO = [0, 0, 1, 1];
const TIME_LIMIT_MS = 120_000;

let card = null; // the model's, once it has come
// Counts the changes to the photos and their boxes, so that an answer about earlier ones can be dropped.
let inputVersion = 0;

// The card in which one photo is chosen and boxed. `field` is the photo's name in the form: "a" or "b".
class PhotoSlot {
  constructor(field) {
    this.field = field;
    this.file = null;
    this.isReady = false; // the service has read the file, and has looked for its animals
    this.card = $(".pair").appendChild(copyOf("#slot"));
    this.card.id = field;
    this.frame = $(".boxable", this.card);
    this.picture = $("img", this.card);
    this.prompt = $(".drop label", this.card);
    this.clearButton = $(".clear", this.card);
    this.status = $(".found", this.card);
    this.drawButton = $(".draw", this.card);
    this.boxable = new Boxable(this.frame, () => {
      this.#letFingersDraw(false);
      inputChanged();
    });

    const input = $("input", this.card);
    input.id = `file-${field}`;
    this.prompt.htmlFor = input.id;
    input.onchange = () => {
      this.choose(input.files[0]);
      input.value = ""; // or choosing the same file again would be no change
    };
    this.drawButton.onclick = () => this.#letFingersDraw(this.drawButton.ariaPressed !== "true");
    this.clearButton.onclick = () => this.#clearBox();
    this.card.ondragover = () => this.card.classList.add("over");
    this.card.ondragleave = () => this.card.classList.remove("over");
    this.card.ondrop = (event) => {
      this.card.classList.remove("over");
      const { files } = event.dataTransfer;
      if (files.length === 1) this.choose(files[0]);
      else if (files.length === 2) slots.forEach((slot, k) => slot.choose(files[k]));
      else if (files.length) complain("Drop one photo, or two.");
    };
  }

  addTo(form) {
    // With no box, a service that detects would choose one that the page does not show.
    const box = this.boxable.box ?? (card.detects ? WHOLE_PHOTO : null);
    form.set(this.field, this.file);
    form.set(`meta_${this.field}`, JSON.stringify({ bbox_fraction: box }));
  }

  // Shows the photo as the service sees it. A browser cannot show some formats, and turns others differently.
  async choose(file) {
    if (!file) return;
    Object.assign(this, { file, isReady: false });
    $(".name", this.card).textContent = file.name;
    for (const outline of this.frame.querySelectorAll(".animal")) outline.remove();
    this.frame.hidden = this.drawButton.hidden = this.status.hidden = true;
    say(this.prompt, "Reading the photo…");
    this.#clearBox();
    const form = new FormData();
    form.set("photo", file);
    try {
      const { limits, detects } = await loadCard();
      if (file.size > limits.max_mb * 1e6) throw new Error(`photo: is ${Math.ceil(file.size / 1e6)} MB, and the limit is ${limits.max_mb} MB`);
      const preview = await (await post("preview", form)).blob();
      if (file !== this.file) return;
      this.#show(preview);
      if (detects) await this.#findAnimals(file, form);
    } catch (error) {
      if (file !== this.file) return;
      say(this.prompt, "Drop another photo here, or choose one");
      return complain(error.message.replace(/^photo:/, () => file.name));
    }
    if (file !== this.file) return;
    this.isReady = true;
    updateButtons();
  }

  #show(preview) {
    URL.revokeObjectURL(this.picture.src);
    this.picture.src = URL.createObjectURL(preview);
    this.frame.hidden = this.drawButton.hidden = false;
    say(this.prompt, null);
  }

  // Outlines the photo's animals and boxes the most prominent, unless the user has drawn a box meanwhile.
  async #findAnimals(file, form) {
    say(this.status, "Looking for animals…");
    const { animals } = await (await post("detect", form)).json();
    if (file !== this.file) return;
    say(this.status, describeAnimals(animals));
    if (animals.length > 1) animals.forEach((animal, index) => this.#outline(animal, index + 1));
    if (animals.length && !this.boxable.box) this.boxable.show(animals[0].bbox_fraction);
  }

  // Draws one animal of several, with a numbered button that boxes it.
  #outline(animal, number) {
    const outline = this.frame.appendChild(copyOf("#animal"));
    const [left, top, width, height] = animal.bbox_fraction.map((share) => `${100 * share}%`);
    Object.assign(outline.style, { left, top, width, height });
    const button = $("button", outline);
    button.textContent = number;
    button.title = `Compare animal ${number}${animal.set_aside ? `, which is ${animal.set_aside}` : ""}`;
    button.onpointerdown = (event) => event.stopPropagation(); // it would start a drag
    button.onclick = () => {
      this.boxable.show(animal.bbox_fraction);
      inputChanged();
    };
  }

  #letFingersDraw(isOn) {
    this.frame.classList.toggle("drawing", isOn);
    this.drawButton.ariaPressed = isOn;
  }

  #clearBox() {
    this.boxable.show(null);
    inputChanged();
  }
}

function describeAnimals(animals) {
  if (!animals.length) return "No animal was found. Drag a box around it, or the whole photo will be compared.";
  if (animals.length > 1) return `${animals.length} animals were found. Click a number to compare another of them.`;
  const [{ set_aside: reason }] = animals;
  return reason ? `One animal was found, but it is ${reason}.` : "One animal was found.";
}

const post = (route, form) => ask(route, { method: "POST", body: form, signal: AbortSignal.timeout(TIME_LIMIT_MS) });

function complain(message) {
  say($("#error"), message);
  $("#error").scrollIntoView({ block: "nearest" });
}

// Hides what was said about the earlier photos or boxes.
function inputChanged() {
  inputVersion += 1;
  $("#result").hidden = $("#error").hidden = $("#working").hidden = true;
  updateButtons();
}

function updateButtons() {
  $("#compare").disabled = !slots.every((slot) => slot.isReady);
  for (const slot of slots) slot.clearButton.hidden = !slot.boxable.box;
}

function showWork(text) {
  $("#working span").textContent = text;
  $("#working").hidden = !text;
}

// Shows the verdict as soon as it comes, and then the evidence, which takes longer to draw.
async function compare() {
  inputChanged();
  const askedVersion = inputVersion;
  const isOutdated = () => askedVersion !== inputVersion;
  const form = new FormData();
  for (const slot of slots) slot.addTo(form);

  $("#compare").disabled = true;
  try {
    showWork("Comparing…");
    const verdict = await (await post("verify", form)).json();
    if (verdict.model_version !== card.model_version) await loadCard({ anew: true });
    if (isOutdated()) return;
    showVerdict(verdict);
    showWork("Drawing the evidence…");
    const png = await (await post("explain", form)).blob();
    if (isOutdated()) return;
    showEvidence(png);
  } catch (error) {
    if (isOutdated()) return;
    complain(error.message.replace(/^(a|b):/, (_, field) => slots["ab".indexOf(field)].file.name));
  }
  showWork("");
  updateButtons();
}

function showVerdict(verdict) {
  const { decision, reason, p_photobomb } = verdict;
  $("#decision").textContent = TITLES[decision];
  $("#decision").className = decision;
  $("#reason").textContent = PLAIN_REASONS.find(([start]) => start.test(reason))?.[1] ?? `${reason[0].toUpperCase()}${reason.slice(1)}.`;
  for (const output of document.querySelectorAll("output")) {
    output.previousElementSibling.value = verdict[output.id];
    output.textContent = `${(100 * verdict[output.id]).toFixed(1)}%`;
  }
  const secondAnimal = `Apart from those, there is a chance of ${Math.round(100 * p_photobomb)}% that what matches is a second animal in the frame.`;
  say($("#second-animal"), p_photobomb > (card.thresholds.veto ?? 0.5) ? secondAnimal : "");
  $("#evidence").hidden = true;
  $("#result").hidden = false;
  $("#result").scrollIntoView({ block: "nearest" });
}

async function loadCard({ anew } = {}) {
  if (card && !anew) return card;
  card = await (await ask("model")).json();
  const animals = card.metrics["data/animals"];
  const learned = animals ? `It learned from the photos of ${animals.toLocaleString("en")} animals, and can judge only others of their kind.` : "";
  const isDemo = card.model_version.startsWith("demo:");
  $("#model").textContent = `The model is ${card.model_version}. ${isDemo ? "It knows only drawn animals, and cannot judge real ones." : learned}`;
  const allowed = card.config.budget.false_match;
  const promise = `The model decides only when it is sure. Of pairs of different animals, it aims to call at most 1 in ${Math.round(1 / allowed)} the same.`;
  say($("#promise"), allowed && card.thresholds.accept !== null ? promise : "");
  if (card.detects) say($("#advice"), "Add two photos, and the animals in them are found for you. Drag a box to correct that.");
  return card;
}

function showEvidence(png) {
  const evidence = $("#evidence");
  URL.revokeObjectURL(evidence.src);
  evidence.src = URL.createObjectURL(png);
  evidence.hidden = false;
  $("#enlarged").href = evidence.src;
}

const slots = [new PhotoSlot("a"), new PhotoSlot("b")];
$("#compare").onclick = compare;
// Otherwise the browser would leave the page to open a dropped photo.
window.ondragover = (event) => event.preventDefault();
window.ondrop = (event) => event.preventDefault();
loadCard().catch((error) => complain(error.message));
