// The page on which people label the pairs that a service has kept.
import { $, copyOf } from "../common.js";
import { onKeys } from "./keys.js";
import { count } from "./parts.js";
import "./presses.js";
import { complain, me, read, save, session } from "./session.js";
import { LinkedViewers } from "./viewer.js";

const cards = [0, 1].map(() => $(".pair").appendChild(copyOf("#side")));
const viewers = new LinkedViewers(cards.map((card) => $(".viewer", card)));
let shown = null; // the id of the pair on the screen

function show({ pair, labelled, unlabelled, undo, by }) {
  if (shown !== pair?.id) $("#photobomb").checked = false;
  shown = pair?.id;
  $("#left").textContent = `${count(unlabelled, "pair")} left · ${labelled.toLocaleString("en")} answered`;
  $("#me").value = by;
  $("#undo").disabled = !undo;
  $("#done").hidden = Boolean(pair);
  $("#question").hidden = !pair;
  pair?.captions.forEach((caption, side) => {
    $(".label", cards[side]).textContent = caption;
    viewers.show(side, `pictures/${pair.id}/${"ab"[side]}`);
  });
}

async function refresh() {
  session.progress = await read("progress");
  show(session.progress);
}

session.loadView = async () => () => show(session.progress);
for (const button of document.querySelectorAll("[data-label]")) {
  button.onclick = () => save("answer", { pair: shown, label: button.dataset.label, photobomb: $("#photobomb").checked }, shown);
}
cards.forEach((card, side) => ($(".turn", card).onclick = () => viewers.turn(side)));
$("#skip").onclick = () => save("skip", { pair: shown });
$("#undo").onclick = () => save("undo");
$("#me").onchange = ({ target }) => {
  localStorage.by = me.by = target.value.trim();
  target.blur();
  refresh().catch(complain);
};
onKeys(viewers.zoomKeys);
refresh().catch(complain);
