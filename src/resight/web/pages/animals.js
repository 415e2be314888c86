// All the animals, and one animal's photos and decisions.
import { $, copyOf } from "./common.js";
import { count, pictureOf, read, redraw, save } from "./session.js";

const SAID = {
  positive: ({ a, b }) => `${a} and ${b} are the same`,
  negative: ({ a, b }) => `${a} and ${b} are different`,
  incomparable: ({ a, b }) => `${a} and ${b} cannot be compared`,
  photobomb: ({ a, b }) => `${a} and ${b} match on a second animal`,
  name: ({ a, value }) => `${a} is ${value}`,
  new: ({ a, value }) => `${a} is a new animal, ${value}`,
  box: ({ a }) => `${a} has a new box`,
  exclude: ({ a }) => `${a} is excluded`,
};

export async function showAnimals() {
  const { animals, excluded } = await read("animals");
  const tile = (photo, text) => {
    const link = Object.assign(copyOf("#tile"), { href: `#animal/${photo.id}` });
    link.classList.toggle("excluded", photo.excluded);
    $("img", link).src = pictureOf(photo, "thumb");
    $("span", link).textContent = text;
    return link;
  };
  $("#animals .tiles").replaceChildren(
    ...animals.map((each) => tile(each.cover, `${each.name ?? "In review"}: ${count(each.count, "photo")}`)),
    ...excluded.map((photo) => tile(photo, "Excluded")),
  );
  $("#find").oninput();
}

export async function showAnimal(id) {
  const { name, photos, decisions } = await read(`animals/${id}`);
  const tiles = photos.map((photo) => {
    const tile = copyOf("#member");
    tile.classList.toggle("excluded", photo.excluded);
    $("img", tile).src = pictureOf(photo, "chip");
    $(".muted", tile).textContent = photo.label + (photo.excluded ? " (excluded)" : "");
    return tile;
  });
  const ticked = () => photos.filter((_, k) => $("input", tiles[k]).checked);
  $("#animal h2").textContent = `${name ?? "In review"}: ${count(photos.length, "photo")}`;
  $("#animal .tiles").replaceChildren(...tiles);
  $("#animal tbody").replaceChildren(...decisions.map(decisionRow));
  $("#animal .tiles").onchange = () => {
    $("#split").disabled = [0, photos.length].includes(ticked().length);
    $("#exclude").disabled = !ticked().length || ticked().some((photo) => photo.excluded);
    $("#redraw").disabled = ticked().length !== 1;
  };
  $("#animal .tiles").onchange();
  for (const action of ["split", "exclude"]) {
    $(`#${action}`).onclick = () => save(action, { photos: ticked().map((photo) => photo.id) });
  }
  $("#redraw").onclick = () => redraw(ticked()[0]);
}

function decisionRow(decision) {
  const row = copyOf("#decision");
  row.cells[0].textContent = SAID[decision.kind](decision);
  row.cells[1].textContent = `${decision.source}: ${decision.by}, ${new Date(decision.at).toLocaleString()}`;
  $("button", row).onclick = () => save("revoke", { decision: decision.id });
  return row;
}

$("#find").oninput = () => {
  const sought = $("#find").value.toLowerCase();
  for (const tile of $("#animals .tiles").children) tile.hidden = !tile.textContent.toLowerCase().includes(sought);
};
