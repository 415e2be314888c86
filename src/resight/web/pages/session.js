// What the review page's views share: the catalogue's progress, and saving an action.
import { Boxable } from "./box.js";
import { $, ask, say } from "./common.js";

export const session = { progress: null, busy: false, changed: () => {} };

export const read = async (path) => (await ask(path)).json();

export const pictureOf = (photo, kind) => `pictures/${kind}/${photo.id}?${photo.look}`;

export const count = (n, thing) => `${n.toLocaleString("en")} ${thing}${n === 1 ? "" : "s"}`;

// One at a time, so that a key pressed twice cannot answer a question that nobody saw.
export async function save(path, fields = {}) {
  if (session.busy) return;
  document.body.ariaBusy = session.busy = true;
  try {
    const body = JSON.stringify({ revision: session.progress.revision, ...fields });
    session.progress = await (await ask(path, { method: "POST", headers: { "Content-Type": "application/json" }, body })).json();
    say($("#error"));
  } catch (error) {
    say($("#error"), error.message);
    session.progress = await read("progress").catch(() => session.progress);
  }
  await session.changed();
  document.body.ariaBusy = session.busy = false;
}

const boxable = new Boxable($("#boxing .boxable"), () => ($("#keep-box").disabled = false));

export function redraw(photo) {
  $("#boxing img").src = pictureOf(photo, "photo");
  boxable.show(photo.box);
  $("#keep-box").disabled = true;
  $("#keep-box").onclick = () => save("box", { photo: photo.id, box: boxable.box });
  $("#boxing").showModal();
}
