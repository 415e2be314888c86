// What was set aside: empty frames, and animals that could not be identified.
import { $, copyOf } from "./common.js";
import { pictureOf, read, redraw, save, session } from "./session.js";

// Returns the function that shows what it has fetched.
export async function loadSetAside() {
  const { groups, revision } = await read("set-aside");
  return () => {
    session.revision = revision;
    $("#aside .groups").replaceChildren(...groups.map(group));
  };
}

function group({ reason, photos }) {
  const details = copyOf("#reason");
  $("summary", details).textContent = `${reason}: ${photos.length.toLocaleString("en")}`;
  for (const photo of photos) $(".tiles", details).append(tile(photo));
  return details;
}

function tile(photo) {
  const card = copyOf("#unused");
  $("img", card).src = pictureOf(photo, "chip");
  $(".muted", card).textContent = photo.label;
  $(".redraw", card).onclick = () => redraw(photo);
  $(".restore", card).onclick = () => save("restore", { photos: [photo.id] });
  return card;
}
