// What people have done lately. Any of it can be undone.
import { $, el } from "../common.js";
import { decisionRow } from "./parts.js";
import { read, save, session } from "./session.js";

export async function loadRecent() {
  const { actions, revision } = await read("recent");
  return () => {
    session.revision = revision;
    const rows = actions.map((action) => decisionRow(action, () => save("undo", { transaction: action.transaction })));
    $("#recent .decisions").replaceChildren(...(rows.length ? rows : [el("li.muted", {}, "Nobody has answered anything yet.")]));
  };
}
