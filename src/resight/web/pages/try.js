import { Boxable } from "./box.js";
import { $, ask, copyOf, say } from "./common.js";

const TITLES = {
  positive: "The same animal",
  negative: "Different animals",
  incomparable: "These photos cannot be compared",
  review: "A person should check this pair",
};
let edition = 0; // of the two photos and their boxes, so that a late answer is dropped

function addSlot(field) {
  const card = $(".pair").appendChild(copyOf("#slot"));
  const [frame, picture, input, prompt] = [".boxable", "img", "input", ".drop label"].map((each) => $(each, card));
  const slot = { field, file: null, boxable: new Boxable(frame, changed), clear: $(".clear", card) };
  const take = (file) => {
    if (!file) return;
    slot.file = file;
    $(".name", card).textContent = `${field}: ${file.name}`;
    URL.revokeObjectURL(picture.src);
    picture.src = URL.createObjectURL(file);
    slot.clear.onclick();
  };
  card.id = field;
  input.id = prompt.htmlFor = `file-${field}`;
  input.onchange = () => take(input.files[0]);
  picture.onload = picture.onerror = ({ type }) => {
    frame.hidden = type === "error";
    say(prompt, frame.hidden && "This browser cannot show that file. It will be sent whole.");
  };
  slot.clear.onclick = () => {
    slot.boxable.show(null);
    changed();
  };
  card.ondragover = card.ondragleave = card.ondrop = (event) => {
    card.classList.toggle("over", event.type === "dragover");
    if (event.type === "drop") take(event.dataTransfer.files[0]);
  };
  return slot;
}

function changed() {
  edition += 1;
  $("#result").hidden = $("#error").hidden = true;
  $("#compare").disabled = !slots.every((slot) => slot.file);
  for (const slot of slots) slot.clear.hidden = !slot.boxable.box;
}

async function compare() {
  changed();
  const [asked, body] = [edition, new FormData()];
  for (const { field, file, boxable } of slots) {
    body.set(field, file);
    body.set(`meta_${field}`, JSON.stringify({ bbox_fraction: boxable.box }));
  }
  $("#compare").disabled = true;
  try {
    const verdict = await (await ask("verify", { method: "POST", body })).json();
    if (asked !== edition) return;
    show(verdict);
    const evidence = await (await ask("explain", { method: "POST", body })).blob();
    if (asked !== edition) return;
    URL.revokeObjectURL($("#evidence").src);
    $("#evidence").src = $("#enlarged").href = URL.createObjectURL(evidence);
    $("#evidence").hidden = false;
  } catch (error) {
    if (asked === edition) say($("#error"), error.message);
  }
  $("#compare").disabled = false;
}

function show(verdict) {
  $("#decision").textContent = TITLES[verdict.decision];
  $("#decision").className = verdict.decision;
  $("#reason").textContent = `${verdict.decision}: ${verdict.reason}`;
  for (const output of document.querySelectorAll("output")) {
    output.previousElementSibling.value = verdict[output.id];
    output.textContent = `${(100 * verdict[output.id]).toFixed(1)}%`;
  }
  [$("#result").hidden, $("#evidence").hidden] = [false, true];
  $("#result").scrollIntoView({ block: "nearest" });
}

const slots = ["a", "b"].map(addSlot);
$("#compare").onclick = compare;
window.ondragover = window.ondrop = (event) => event.preventDefault(); // or the browser would open the photo
$("#model").textContent = `Model ${(await (await ask("model")).json()).model_version}`;
