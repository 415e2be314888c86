// What is not used: empty frames, animals that could not be identified, and photos that a person excluded.
import { $, el } from "../common.js";
import { redraw } from "./dialogs.js";
import { caption, picture } from "./parts.js";
import { read, save, session } from "./session.js";

export async function loadSetAside() {
  const { groups, revision } = await read("set-aside");
  return () => {
    session.revision = revision;
    $("#aside .groups").replaceChildren(...groups.map(group));
  };
}

function group({ reason, count, photos }) {
  const partly = count > photos.length ? `, of which the last ${photos.length} are shown` : "";
  const title = el("summary", {}, `${reason}: ${count.toLocaleString("en")}${partly}`);
  return el("details", { open: true }, title, el("div.tiles.medium", {}, ...photos.map(tile)));
}

function tile(photo) {
  const buttons = [
    el("button.redraw", { onclick: () => redraw(photo) }, "Box"),
    el("button.restore", { onclick: () => save("restore", { photos: [photo.id] }) }, "Restore"),
  ];
  return el("div.tile.card", {}, picture(photo, "tile"), el("span.muted", {}, caption(photo)), el("div.row", {}, ...buttons));
}
