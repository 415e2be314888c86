// One animal's page: what it looks like, when and where it was seen, and putting it right.
import { $, el } from "../common.js";
import { askForText, pickAnimal, redraw } from "./dialogs.js";
import { caption, count, decisionRow, picture } from "./parts.js";
import { HOLD_MS, read, save, session } from "./session.js";
import { places, timeline } from "./sightings.js";

let shown = null; // the animal on the screen
const tickedIds = new Set(); // of its photos. They stay ticked when it is shown anew.
addEventListener("hashchange", () => {
  shown = null;
  tickedIds.clear();
});

export async function loadAnimal(id) {
  const { revision, ...animal } = await read(`animals/${id}`);
  return () => {
    session.revision = revision;
    if (JSON.stringify(animal) === JSON.stringify(shown)) return;
    const before = shown;
    shown = animal;
    showProfile(animal, Number(id));
    if (JSON.stringify(animal.traits) !== JSON.stringify(before?.traits)) showTraits(animal, Number(id));
    showPhotos(animal);
    showDecisions(animal, before && !session.busy);
  };
}

function showProfile({ name, former_names, count: photos, best, visits, lookalikes }, id) {
  const formerly = former_names.length && `also known as ${former_names.join(", ")}`;
  $("#animal h2").textContent = name ?? (photos ? "Not yet placed" : "Set aside");
  $("#summary").textContent = [count(photos, "photo"), formerly].filter(Boolean).join(" · ");
  $("#best").replaceChildren(...best.map((photo) => el("figure", {}, picture(photo, "chip"), el("figcaption.muted", {}, photo.side ?? ""))));
  $("#timeline").replaceChildren(...timeline(visits));
  $("#places").replaceChildren(...places(visits));
  $("#animal .profile").hidden = $("#rename").disabled = $("#merge").disabled = !photos;
  $("#traits").hidden = !name;

  $("#rename").onclick = async () => {
    const { revision } = session;
    const typed = await askForText("The animal's name", name ?? "");
    if (typed) save("rename", { revision, photo: id, name: typed });
  };
  $("#merge").onclick = async () => {
    const { revision } = session;
    const to = await pickAnimal(`Merge ${name ?? "this animal"} with`, lookalikes, name);
    if (to) save("merge", { revision, photo: id, to });
  };
}

function showTraits({ traits }, id) {
  const form = $("#traits");
  const edited = () => Object.entries(traits).filter(([trait, value]) => form[trait].value.trim() !== value);
  for (const [trait, value] of Object.entries(traits)) form[trait].value = value;
  form.oninput = () => ($("button", form).disabled = !edited().length);
  form.oninput();
  form.onsubmit = (event) => {
    event.preventDefault();
    save("traits", { photo: id, traits: Object.fromEntries(edited().map(([trait]) => [trait, form[trait].value])) });
  };
}

function showPhotos({ name, photos, lookalikes }) {
  const ticks = photos.map((photo) => el("input", { type: "checkbox", checked: tickedIds.has(photo.id) }));
  const ticked = () => photos.filter((_, k) => ticks[k].checked);
  const tiles = $("#animal .tiles");
  tiles.replaceChildren(...photos.map((photo, k) => photoTile(photo, ticks[k])));
  tiles.onchange = () => {
    tickedIds.clear();
    for (const photo of ticked()) tickedIds.add(photo.id);
    $("#split").disabled = [0, photos.length].includes(ticked().length);
    $("#move").disabled = $("#exclude").disabled = !ticked().length || ticked().some((photo) => photo.excluded);
    $("#redraw").disabled = ticked().length !== 1;
  };
  tiles.onchange();

  function untick() {
    for (const tick of tiles.querySelectorAll("input")) tick.checked = false;
    tiles.onchange();
  }

  function withTicked(action, fields = {}) {
    save(action, { photos: [...tickedIds], ...fields });
    untick();
  }

  $("#split").onclick = () => withTicked("split");
  $("#exclude").onclick = () => withTicked("exclude");
  $("#redraw").onclick = () => redraw(ticked()[0], untick);
  $("#move").onclick = async () => {
    const { revision } = session;
    const to = await pickAnimal(`Move ${count(tickedIds.size, "photo")} to`, lookalikes, name);
    if (to) withTicked("move", { revision, to });
  };
}

// A burst goes by the number of its first annotation, as it does in the listing.
function photoTile(photo, tick) {
  const remark = photo.excluded ? " (set aside)" : photo.burst.length ? ` · burst ${photo.burst[0]}` : "";
  const tile = el("label.tile.card", {}, picture(photo, "tile"), el("span.tick", {}, tick, el("span.muted", {}, caption(photo) + remark)));
  tile.classList.toggle("excluded", photo.excluded);
  return tile;
}

function showDecisions({ decisions }, isUnprompted) {
  const list = $("#animal .decisions");
  list.replaceChildren(...decisions.map((decision) => decisionRow(decision, () => save("revoke", { decision: decision.id }))));
  if (!isUnprompted) return;
  // A search has moved the rows, perhaps just as one was about to be clicked.
  for (const button of list.querySelectorAll("button")) {
    button.disabled = true;
    setTimeout(() => (button.disabled = false), HOLD_MS);
  }
}
