// The dialogs: typing a name, picking an individual, and drawing a box.
import { Boxable } from "../box.js";
import { $, el } from "../common.js";
import { animalTile, pictureOf } from "./parts.js";
import { complain, read, save, session } from "./session.js";

// Resolves to the value of the button that closed the dialog, which is empty if it was cancelled.
function open(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}

// Resolves to the text, or to null.
export async function askForText(label, text = "") {
  $("#typing span").textContent = label;
  $("#typing input").value = text;
  const closed = open($("#typing"));
  $("#typing input").select();
  return (await closed) ? $("#typing input").value.trim() : null;
}

// Resolves to the id of a photo of the individual that is picked, or to 0. `suggested` are listed first.
export async function pickAnimal(title, suggested, ownName) {
  const [dialog, search] = [$("#picking"), $("#picking input")];

  async function list() {
    const find = search.value;
    const { animals } = await read("animals", { find });
    if (find !== search.value) return;
    const byName = new Map([...(find ? [] : suggested), ...animals].map((animal) => [animal.name, animal]));
    const offered = [...byName.values()].filter(({ name }) => name && name !== ownName);
    const tiles = offered.map((animal) => animalTile("button", { onclick: () => dialog.close(animal.cover.id) }, animal));
    $(".tiles", dialog).replaceChildren(...(tiles.length ? tiles : [el("p.muted", {}, "There is no such individual.")]));
  }

  $("h2", dialog).textContent = title;
  search.value = "";
  search.oninput = () => list().catch(complain);
  await search.oninput();
  return Number(await open(dialog));
}

const boxable = new Boxable($("#boxing .boxable"), () => ($("#keep-box").disabled = false));

export function redraw(photo, saving = () => {}) {
  const { revision } = session;
  $("#boxing img").removeAttribute("src"); // or the last photo would stay until this one has loaded
  $("#boxing img").src = pictureOf(photo, "photo");
  boxable.show(photo.box);
  $("#other-animal").checked = false;
  $("#keep-box").disabled = true;
  $("#keep-box").onclick = () => {
    saving();
    save("box", { revision, photo: photo.id, box: boxable.box, other_animal: $("#other-animal").checked });
  };
  $("#boxing").showModal();
}
