// The list of the individuals, a page at a time.
import { $ } from "../common.js";
import { animalTile, count } from "./parts.js";
import { complain, read } from "./session.js";

let page = 1;
let latest = 0; // counts the requests, so that a slow one cannot replace a later one's result

export async function loadAnimals() {
  const request = ++latest;
  const list = await read("animals", { find: $("#find").value, order: $("#order").value, page });
  return () => request === latest && show(list);
}

function show({ animals, found, pages, page: shownPage }) {
  page = shownPage;
  $("#animals .tiles").replaceChildren(...animals.map((animal) => animalTile("a", { href: `#animal/${animal.cover.id}` }, animal)));
  $("#found").textContent = $("#find").value.trim() ? `${found.toLocaleString("en")} found` : count(found, "individual");
  $("#page").textContent = `Page ${page} of ${pages.toLocaleString("en")}`;
  $("#earlier").disabled = page === 1;
  $("#later").disabled = page === pages;
  for (const part of ["#earlier", "#page", "#later"]) $(part).hidden = pages === 1;
}

function goTo(wanted) {
  page = wanted;
  loadAnimals().then((showList) => showList(), complain);
}

$("#find").oninput = $("#order").onchange = () => goTo(1);
$("#earlier").onclick = () => goTo(page - 1);
$("#later").onclick = () => goTo(page + 1);
