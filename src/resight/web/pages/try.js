// The service's own page: choose two photos, box the animals if need be, and see the verdict and its evidence.

import { Boxable } from "./box.js";
import { $, ask, copyOf, say } from "./common.js";

const TITLES = {
  positive: "The same animal",
  negative: "Different animals",
  incomparable: "These photos cannot be compared",
  review: "A person should check this pair",
};

const WHOLE_PHOTO = [0, 0, 1, 1];

// Whether the service has a detector. It is known once the model card has come.
let detects = false;
// Counts the changes to the photos and their boxes, so that an answer about earlier ones can be dropped.
let inputVersion = 0;

// The card in which one photo is chosen and boxed. `field` is the photo's name in the form: "a" or "b".
class PhotoSlot {
  constructor(field) {
    this.field = field;
    this.file = null;
    this.isDetecting = false;
    this.card = $(".pair").appendChild(copyOf("#slot"));
    this.card.id = field;
    this.frame = $(".boxable", this.card);
    this.picture = $("img", this.card);
    this.prompt = $(".drop label", this.card);
    this.clearButton = $(".clear", this.card);
    this.status = $(".found", this.card);
    this.boxable = new Boxable(this.frame, inputChanged);

    const input = $("input", this.card);
    input.id = `file-${field}`;
    this.prompt.htmlFor = input.id;
    input.onchange = () => this.#choose(input.files[0]);
    this.picture.onload = () => this.#showPicture(true);
    this.picture.onerror = () => this.#showPicture(false);
    this.clearButton.onclick = () => this.#clearBox();
    this.card.ondragover = () => this.card.classList.add("over");
    this.card.ondragleave = () => this.card.classList.remove("over");
    this.card.ondrop = (event) => {
      this.card.classList.remove("over");
      this.#choose(event.dataTransfer.files[0]);
    };
  }

  addTo(form) {
    // With no box, a service that detects would choose one that the page does not show.
    const box = this.boxable.box ?? (detects ? WHOLE_PHOTO : null);
    form.set(this.field, this.file);
    form.set(`meta_${this.field}`, JSON.stringify({ bbox_fraction: box }));
  }

  // Outlines the photo's animals and boxes the most prominent, unless the user has drawn a box meanwhile.
  async findAnimals() {
    const file = this.file;
    if (!file || !detects) return;
    const form = new FormData();
    form.set("photo", file);
    this.isDetecting = true;
    say(this.status, "Looking for animals…");
    inputChanged();
    let animals = [];
    let outcome;
    try {
      ({ animals } = await (await ask("detect", { method: "POST", body: form })).json());
      outcome = describeAnimals(animals);
    } catch (error) {
      outcome = error.message;
    }
    if (file !== this.file) return;
    this.isDetecting = false;
    say(this.status, outcome);
    if (animals.length > 1) animals.forEach((animal, index) => this.#outline(animal, index + 1));
    if (animals.length && !this.boxable.box) this.boxable.show(animals[0].bbox_fraction);
    inputChanged();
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

  #choose(file) {
    if (!file) return;
    this.file = file;
    $(".name", this.card).textContent = `${this.field}: ${file.name}`;
    URL.revokeObjectURL(this.picture.src);
    this.picture.src = URL.createObjectURL(file);
    for (const outline of this.frame.querySelectorAll(".animal")) outline.remove();
    this.#clearBox();
    this.findAnimals();
  }

  // The service reads formats that a browser may not, such as HEIC. Such a photo cannot be boxed, but is still sent.
  #showPicture(canShow) {
    this.frame.hidden = !canShow;
    const outcome = detects ? "The animal that is found will be compared." : "It will be sent whole.";
    say(this.prompt, canShow ? null : `This browser cannot show that file. ${outcome}`);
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

// Hides what was said about the earlier photos or boxes, and updates the buttons.
function inputChanged() {
  inputVersion += 1;
  $("#result").hidden = true;
  $("#error").hidden = true;
  $("#compare").disabled = !slots.every((slot) => slot.file && !slot.isDetecting);
  for (const slot of slots) slot.clearButton.hidden = !slot.boxable.box;
}

// Shows the verdict as soon as it comes, and then the evidence, which takes longer to draw.
async function compare() {
  inputChanged();
  const askedVersion = inputVersion;
  const isOutdated = () => askedVersion !== inputVersion;
  const form = new FormData();
  for (const slot of slots) slot.addTo(form);
  const post = (route) => ask(route, { method: "POST", body: form });

  $("#compare").disabled = true;
  try {
    const verdict = await (await post("verify")).json();
    if (isOutdated()) return;
    showVerdict(verdict);
    const png = await (await post("explain")).blob();
    if (isOutdated()) return;
    showEvidence(png);
  } catch (error) {
    if (!isOutdated()) say($("#error"), error.message);
  }
  $("#compare").disabled = false;
}

function showVerdict(verdict) {
  $("#decision").textContent = TITLES[verdict.decision];
  $("#decision").className = verdict.decision;
  $("#reason").textContent = `${verdict.decision}: ${verdict.reason}`;
  for (const output of document.querySelectorAll("output")) {
    const probability = verdict[output.id];
    const bar = output.previousElementSibling;
    bar.value = probability;
    output.textContent = `${(100 * probability).toFixed(1)}%`;
  }
  $("#evidence").hidden = true;
  $("#result").hidden = false;
  $("#result").scrollIntoView({ block: "nearest" });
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

const modelCard = await (await ask("model")).json();
$("#model").textContent = `Model ${modelCard.model_version}`;
detects = Boolean(modelCard.detects);
if (detects) say($("#advice"), "Add two photos, and the animals in them are found for you. Drag a box to correct that.");
for (const slot of slots) slot.findAnimals();
