// The small parts that several views are built from.
import { el } from "../common.js";

const EARTH_RADIUS_KM = 6371;

export const count = (n, thing, things = `${thing}s`) => `${n.toLocaleString("en")} ${n === 1 ? thing : things}`;

export const pictureOf = (photo, kind) => `pictures/${kind}/${photo.id}?${photo.look}`;

export const picture = (photo, kind) => el("img", { src: pictureOf(photo, kind), alt: photo.label, loading: "lazy" });

export const whereText = ({ site, place }) => site ?? place?.map((degrees) => degrees.toFixed(4)).join(", ");

export const caption = (photo) => [photo.time?.slice(0, 16), whereText(photo), photo.side, photo.label].filter(Boolean).join(" · ");

export const milliseconds = (time) => Date.parse(`${time.replace(" ", "T")}${time.includes(" ") ? "Z" : ""}`);

export function kilometres(a, b) {
  const [latitudeA, longitudeA, latitudeB, longitudeB] = [...a, ...b].map((degrees) => (degrees * Math.PI) / 180);
  const haversine = (angle) => Math.sin(angle / 2) ** 2;
  const total = haversine(latitudeB - latitudeA) + Math.cos(latitudeA) * Math.cos(latitudeB) * haversine(longitudeB - longitudeA);
  return 2 * EARTH_RADIUS_KM * Math.asin(Math.sqrt(Math.min(total, 1)));
}

export const distanceText = (km) => (km < 1 ? `${Math.round(km * 1000)} m` : `${km.toFixed(km < 10 ? 1 : 0)} km`);

// An individual in a list, as a link or a button.
export function animalTile(tag, properties, { name, count: photos, last_seen, cover }) {
  const seen = [count(photos, "photo"), last_seen].filter(Boolean).join(" · ");
  return el(`${tag}.tile.card`, properties, picture(cover, "tile"), el("b", {}, name ?? "Not yet placed"), el("span.muted", {}, seen));
}

// Something that was said or done, with its pictures and a button that takes it back.
export function decisionRow({ said, photos, by, at }, undo) {
  const pictures = photos.map((photo) => el("a", { href: `#animal/${photo.id}`, title: caption(photo) }, picture(photo, "thumb")));
  const signed = el("small", {}, `${by}, ${new Date(at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}`);
  return el("li.card", {}, el("span.pictures", {}, ...pictures), el("span.grow", {}, said, signed), el("button", { onclick: undo }, "Undo"));
}
