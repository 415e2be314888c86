// Many likely matches in a grid, to confirm at once.
import { $, el } from "../common.js";
import { caption, count, picture } from "./parts.js";
import { read, save, session } from "./session.js";

const MAX_SHOWN = 12;
const doubted = new Set(); // the questions that were unticked. They are not offered here again.

export async function loadEasyMatches() {
  const { matches, revision } = await read("easy");
  const offered = matches.filter((match) => !doubted.has(match.question)).slice(0, MAX_SHOWN);
  return () => {
    session.revision = revision;
    if (!offered.length) return location.replace("#asking");
    const ticks = offered.map(() => el("input", { type: "checkbox", checked: true }));
    const ticked = () => offered.filter((_, k) => ticks[k].checked);
    $("#easy .tiles").replaceChildren(...offered.map((match, k) => tile(match, ticks[k])));
    $("#easy .tiles").onchange = () => {
      $("#confirm span").textContent = ticked().length ? `Confirm ${count(ticked().length, "match", "matches")}` : "Confirm none";
    };
    $("#easy .tiles").onchange();
    $("#confirm").onclick = () => {
      for (const [k, { question }] of offered.entries()) if (!ticks[k].checked) doubted.add(question);
      if (!ticked().length) return location.replace("#asking");
      save("confirm", { questions: ticked().map(({ subject, question }) => ({ subject, question })) });
    };
  };
}

function tile({ name, photos }, tick) {
  const pictures = photos.map((photo) => Object.assign(picture(photo, "tile"), { title: caption(photo) }));
  return el("label.tile.card", {}, el("span.two", {}, ...pictures), el("span.tick", {}, tick, name ? `Both are ${name}` : "One animal"));
}
