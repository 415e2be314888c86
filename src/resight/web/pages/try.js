// The service's own page: choose two photos, box the animals if need be, and see the verdict and its evidence.

import { Boxable } from "./box.js";
import { $, ask, copyOf, say } from "./common.js";

const TITLES = {
  positive: "The same animal",
  negative: "Different animals",
  incomparable: "These photos cannot be compared",
  review: "A person should check this pair",
};

// Counts the changes to the photos and their boxes, so that an answer about earlier ones can be dropped.
let inputVersion = 0;

// The card in which one photo is chosen and boxed. `field` is the photo's name in the form: "a" or "b".
class PhotoSlot {
  constructor(field) {
    this.field = field;
    this.file = null;
    this.card = $(".pair").appendChild(copyOf("#slot"));
    this.card.id = field;
    this.frame = $(".boxable", this.card);
    this.picture = $("img", this.card);
    this.prompt = $(".drop label", this.card);
    this.clearButton = $(".clear", this.card);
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
    form.set(this.field, this.file);
    form.set(`meta_${this.field}`, JSON.stringify({ bbox_fraction: this.boxable.box }));
  }

  #choose(file) {
    if (!file) return;
    this.file = file;
    $(".name", this.card).textContent = `${this.field}: ${file.name}`;
    URL.revokeObjectURL(this.picture.src);
    this.picture.src = URL.createObjectURL(file);
    this.#clearBox();
  }

  // The service reads formats that a browser may not, such as HEIC. Such a photo cannot be boxed, but is still sent.
  #showPicture(canShow) {
    this.frame.hidden = !canShow;
    say(this.prompt, canShow ? null : "This browser cannot show that file. It will be sent whole.");
  }

  #clearBox() {
    this.boxable.show(null);
    inputChanged();
  }
}

// Hides what was said about the earlier photos or boxes, and updates the buttons.
function inputChanged() {
  inputVersion += 1;
  $("#result").hidden = true;
  $("#error").hidden = true;
  $("#compare").disabled = !slots.every((slot) => slot.file);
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
