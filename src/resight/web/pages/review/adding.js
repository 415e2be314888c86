// Adding photos: they are uploaded from here, and then the server goes on by itself, whether or not this page stays open.
import { $, ask, el, say } from "../common.js";
import { count } from "./parts.js";
import { complain, post, randomId, session } from "./session.js";

// Besides photos, a folder may be another program's export, with its tables.
const WANTED = /\.(jpe?g|jpe|jfif|png|tiff?|webp|hei[cf]|hif|bmp|xmp|csv|json)$/i;
const UPLOADS_AT_ONCE = 4;
// The server's steps, in plain words.
const STEPS = {
  "Reading photos": "Reading the photos",
  "Finding animals": "Finding the animals",
  "Describing photos": "Studying the markings",
  "Indexing photos": "Studying the markings",
  Ranking: "Looking for matches",
};

const form = $("#add form");
let photos = [];
let batch = null; // its id on the server, and the files that are there, as long as the choice of files stays the same
let upload = null; // its progress, while it lasts

export const loadAdding = async () => () => {};

export function showJob({ job, photos: known, questions }) {
  const isBusy = Boolean(upload || job.running);
  const { step, done, total } = upload ?? job;
  $("#job").hidden = !isBusy && !job.step;
  $("#job h2").textContent = isBusy ? (STEPS[step] ?? (upload ? step : "Comparing the photos")) : job.problem ? "That did not work" : "Done";
  $("#job-running").hidden = !isBusy;
  if (done < total) Object.assign($("#job progress"), { max: total, value: done });
  else $("#job progress").removeAttribute("value");
  $("#job-running p").textContent = upload ? "Keep this page open until the photos are in." : "This can take many minutes. You may close this page, or answer questions meanwhile.";
  say($("#job-outcome"), isBusy ? "" : job.problem || job.outcome);
  $("#job-outcome").classList.toggle("error", Boolean(job.problem));
  const warnings = upload ? [] : (job.warnings ?? []);
  $("#job details").hidden = !warnings.length;
  $("#job summary").textContent = `${count(warnings.length, "note")} on your files`;
  $("#job details div").replaceChildren(...warnings.map((line) => el("p", {}, line)));
  $("#job a").hidden = !known || Boolean(job.problem) || (isBusy && !questions);
  form.hidden = isBusy;
  if (batch?.isBeingAdded && !isBusy && job.outcome) reset();
}

function reset() {
  form.reset();
  choose([]);
}

function choose(files) {
  const isHidden = (file) => /(^|\/)\./.test(file.webkitRelativePath || file.name);
  photos = [...files].filter((file) => WANTED.test(file.name) && !isHidden(file));
  const others = files.length - photos.length;
  const leftOut = others ? `, and ${others.toLocaleString("en")} of other kinds left out` : "";
  $("#chosen").textContent = files.length ? count(photos.length, "file") + leftOut : "No photos chosen";
  batch = null;
}

async function uploadAll() {
  batch ??= { id: randomId(), sent: new Set() };
  const parts = { photos, sheet: [...$("#sheet").files], table: [...$("#table").files] };
  const waiting = Object.entries(parts).flatMap(([part, files]) => files.filter((file) => !batch.sent.has(file)).map((file) => ({ part, file })));
  upload = { step: "Copying the photos", done: 0, total: waiting.length };

  async function sendInTurn() {
    while (waiting.length && upload) {
      const { part, file } = waiting.pop();
      const name = encodeURIComponent(file.webkitRelativePath || file.name);
      await ask(`uploads/${batch.id}/${part}?name=${name}`, { method: "POST", headers: { "Content-Type": "application/octet-stream" }, body: file });
      batch.sent.add(file);
      if (upload) upload.done += 1;
      showJob(session.progress);
    }
  }

  await Promise.all(Array.from({ length: UPLOADS_AT_ONCE }, sendInTurn));
}

form.onsubmit = async (event) => {
  event.preventDefault();
  if (upload) return;
  say($("#error"));
  const choices = { folders: form.folders.value, find_animals: form.find_animals.checked, find_sides: form.find_sides.checked, dates: form.dates.value || null };
  try {
    await uploadAll();
    session.progress = await post(`add/${batch.id}`, choices);
    batch.isBeingAdded = true;
    history.replaceState(null, "", "#add");
  } catch (error) {
    complain(error);
  }
  upload = null;
  showJob(session.progress);
};
$("#folder").onchange = $("#files").onchange = ({ target }) => choose(target.files);
$("#sheet").onchange = $("#table").onchange = () => (batch = null);
addEventListener("beforeunload", (event) => upload && event.preventDefault());
