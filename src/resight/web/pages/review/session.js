// What the views share: who is reviewing, the catalogue's progress, and saving an action.
import { $, ask, say } from "../common.js";

// What was acted on stays on the screen this long, so the second half of a double press finds it still there and is
// dropped. Once the next item shows, every press counts.
export const HOLD_MS = 400;
// And this long after each dropped press, for a key that is pressed many times.
const QUIET_MS = 250;

export const session = {
  catalogue: null, // the key of the catalogue that this page was opened on
  progress: null, // the latest
  revision: null, // of what is on the screen, which may be older
  busy: false,
  loadView: null, // fetches what the address asks for, and returns the function that shows it
};

export const randomId = () => [...crypto.getRandomValues(new Uint8Array(12))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

export const me = { by: localStorage.by ?? "", browser: (localStorage.browser ??= randomId()) };

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// The server's answer. If it is about another catalogue, the page is emptied until it is reloaded.
async function fetchJson(path, options) {
  const content = await (await ask(path, options)).json();
  session.catalogue ??= content.catalogue;
  if (content.catalogue === session.catalogue) return content;
  $("main").hidden = $("#undo").hidden = true;
  throw new Error("Another catalogue is now served at this address. Reload the page to review it.");
}

export const read = (path, fields = {}) => fetchJson(`${path}?${new URLSearchParams({ ...me, ...fields })}`);

export function post(path, fields) {
  const body = JSON.stringify({ ...me, ...fields });
  return fetchJson(path, { method: "POST", headers: { "Content-Type": "application/json" }, body });
}

export const complain = (error) => say($("#error"), error.message);

const waiting = []; // actions that are not yet sent, oldest first
const taken = new Set(); // what has been acted on since the screen last changed
let showAt = 0;

// Saves an action after any that came before it. Of those with one `target`, only the first on a screen counts.
export function save(path, fields = {}, target = JSON.stringify(fields)) {
  if (taken.has(path + target)) return holdScreen();
  taken.add(path + target);
  waiting.push({ path, fields: { revision: session.revision, ...fields } });
  showAt = performance.now() + HOLD_MS;
  if (!session.busy) saveAll();
}

export function holdScreen() {
  showAt = Math.max(showAt, performance.now() + QUIET_MS);
}

async function saveAll() {
  document.body.ariaBusy = session.busy = true;
  say($("#error"));
  let show, address;
  do {
    while (waiting.length) await send(waiting.shift());
    address = location.hash;
    show = await session.loadView().catch(complain);
    while (!waiting.length && performance.now() < showAt) await pause(20);
  } while (waiting.length || address !== location.hash);
  show?.();
  taken.clear();
  document.body.ariaBusy = session.busy = false;
}

async function send({ path, fields }) {
  if (path === "undo" && taken.size > 1) {
    // It means the action just before it. If that one failed, there is nothing to take back.
    if (!$("#error").hidden) return;
    fields.revision = session.progress.revision;
  }
  try {
    session.progress = await post(path, { catalogue: session.catalogue, background: true, ...fields });
  } catch (error) {
    complain(error);
    session.progress = await read("progress").catch(() => session.progress);
  }
}
