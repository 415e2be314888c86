// All the animals, and one animal's photos and decisions.
import { $, copyOf } from "./common.js";
import { HOLD_MS, count, pictureOf, read, redraw, save, session } from "./session.js";

const SAID = {
  positive: ({ a, b }) => `${a} and ${b} are the same`,
  negative: ({ a, b }) => `${a} and ${b} are different`,
  incomparable: ({ a, b }) => `${a} and ${b} cannot be compared`,
  photobomb: ({ a, b }) => `${a} and ${b} match on a second animal`,
  name: ({ a, value }) => `${a} is ${value}`,
  new: ({ a, value }) => `${a} is a new animal, ${value}`,
  rename: ({ value }) => `It was renamed ${value}`,
  copy: ({ a, b }) => `${a} is a copy of ${b}`,
  box: ({ a }) => `${a} has a new box`,
  burst: ({ a, b, value }) => `The ${value} frames from ${a} to ${b} are a burst of one animal`,
  exclude: ({ a, value }) => (value ? `${a} is set aside: ${value}` : `${a} is excluded`),
};

let shown = null; // the animal on the screen
const tickedIds = new Set(); // of its photos. They stay ticked when it is shown anew.
addEventListener("hashchange", () => {
  shown = null;
  tickedIds.clear();
});

// Each of these two returns the function that shows what it has fetched.
export async function loadAnimals() {
  const gallery = await read("animals");
  return () => showAnimals(gallery);
}

export async function loadAnimal(id) {
  const { revision, ...animal } = await read(`animals/${id}`);
  return () => {
    session.revision = revision;
    if (JSON.stringify(animal) !== JSON.stringify(shown)) showAnimal(animal);
  };
}

function showAnimals({ animals, excluded, revision }) {
  session.revision = revision;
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

function showAnimal(animal) {
  const { name, photos, decisions } = animal;
  const unprompted = shown && !session.busy;
  shown = animal;
  const tiles = photos.map((photo) => {
    const tile = copyOf("#member");
    tile.classList.toggle("excluded", photo.excluded);
    $("img", tile).src = pictureOf(photo, "chip");
    $(".muted", tile).textContent = caption(photo);
    $("input", tile).checked = tickedIds.has(photo.id);
    return tile;
  });
  const ticked = () => photos.filter((_, k) => $("input", tiles[k]).checked);
  $("#animal h2").textContent = `${name ?? "In review"}: ${count(photos.length, "photo")}`;
  $("#animal .tiles").replaceChildren(...tiles);
  $("#animal tbody").replaceChildren(...decisions.map(decisionRow));
  if (unprompted) {
    // A search has moved the rows, perhaps just as one was about to be clicked.
    for (const button of document.querySelectorAll("#animal td button")) {
      button.disabled = true;
      setTimeout(() => (button.disabled = false), HOLD_MS);
    }
  }
  const untick = () => {
    for (const box of document.querySelectorAll("#animal .tiles input")) box.checked = false;
    $("#animal .tiles").onchange();
  };
  $("#animal .tiles").onchange = () => {
    tickedIds.clear();
    for (const photo of ticked()) tickedIds.add(photo.id);
    $("#split").disabled = [0, photos.length].includes(ticked().length);
    $("#exclude").disabled = !ticked().length || ticked().some((photo) => photo.excluded);
    $("#redraw").disabled = ticked().length !== 1;
  };
  $("#animal .tiles").onchange();
  for (const action of ["split", "exclude"]) {
    $(`#${action}`).onclick = () => {
      save(action, { photos: [...tickedIds] });
      untick();
    };
  }
  $("#redraw").onclick = () => redraw(ticked()[0], untick);
}

// A burst goes by the number of its first annotation, as it does in the listing.
function caption({ label, excluded, burst }) {
  if (excluded) return `${label} (excluded)`;
  return burst.length ? `${label} · burst ${burst[0]}` : label;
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
