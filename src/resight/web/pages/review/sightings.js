// When and where an animal was seen. Each function returns the elements of its card.
import { el } from "../common.js";
import { count, distanceText, kilometres, milliseconds, whereText } from "./parts.js";

function dot(x, y, title) {
  const mark = el("i", { title });
  Object.assign(mark.style, { left: `${100 * x}%`, top: `${100 * y}%` });
  return mark;
}

const list = (rows) => el("ul.rows", {}, ...rows.map(([first, second]) => el("li", {}, el("span", {}, first), el("span.muted", {}, second))));

export function timeline(visits) {
  const dated = visits.filter((visit) => visit.time);
  const rows = visits.map((visit) => [visit.time?.slice(0, 16) ?? "No date", [whereText(visit), count(visit.count, "photo")].filter(Boolean).join(" · ")]);
  const [first, last] = [dated[0], dated.at(-1)].map((visit) => visit && milliseconds(visit.time));
  const dots = last > first && dated.map(({ time }) => dot((milliseconds(time) - first) / (last - first), 0.5, time));
  return [el("h3", {}, "When"), dots && el("div.plot.line", {}, ...dots), list(rows)].filter(Boolean);
}

export function places(visits) {
  const counts = new Map();
  for (const visit of visits.filter(whereText)) counts.set(whereText(visit), (counts.get(whereText(visit)) ?? 0) + visit.count);
  const rows = [...counts].sort((a, b) => b[1] - a[1]).map(([where, photos]) => [where, count(photos, "photo")]);
  return [el("h3", {}, "Where"), ...map(visits.filter((visit) => visit.place)), rows.length ? list(rows) : el("p.muted", {}, "No photo has a place.")];
}

// The places as dots, with north at the top, if they are not all one.
function map(visits) {
  const east = visits.map(({ place }) => place[1] * Math.cos((visits[0].place[0] * Math.PI) / 180));
  const south = visits.map(({ place }) => -place[0]);
  const size = Math.max(...[east, south].map((values) => Math.max(...values) - Math.min(...values)));
  if (!(size > 0)) return [];
  const share = (values, k) => 0.5 + (values[k] - (Math.max(...values) + Math.min(...values)) / 2) / size;
  const dots = visits.map((visit, k) => dot(share(east, k), share(south, k), whereText(visit)));
  return [el("div.plot.map", {}, ...dots), el("p.muted", {}, `The square is ${distanceText(kilometres([0, 0], [size, 0]))} wide.`)];
}
