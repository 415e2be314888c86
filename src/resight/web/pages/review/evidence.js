// The two pictures of a question, with the markings that correspond drawn on them, and aligned, if that is asked for.
// Both choices stay on from one pair to the next.
import { $, ask } from "../common.js";
import { pictureOf } from "./parts.js";
import { complain } from "./session.js";

export class Evidence {
  #viewers;
  #photos = [];
  #found = null; // for the last pair that it was fetched for

  constructor(viewers) {
    this.#viewers = viewers;
    for (const button of [$("#explain"), $("#align")]) {
      button.onclick = () => {
        button.ariaPressed = button.ariaPressed !== "true";
        this.show(...this.#photos);
      };
    }
  }

  async show(a, b) {
    const photos = (this.#photos = [a, b]);
    const [marking, aligning] = [$("#explain"), $("#align")].map((button) => Boolean(b) && button.ariaPressed === "true");
    const address = b && `evidence/${a.id}/${b.id}?content=${a.look}-${b.look}`;
    if ((marking || aligning) && this.#found?.address !== address) {
      this.#draw({});
      const found = await ask(address).then((response) => response.json(), complain);
      if (!found || photos !== this.#photos) return;
      this.#found = { address, ...found };
    }
    if (!marking && !aligning) return this.#draw({});
    const { kind, matches, second_to_first } = this.#found;
    this.#draw({ kind, matches: marking ? matches : [], alignment: aligning ? second_to_first : null });
    if (aligning ? !second_to_first : !matches.length) $("#apart").textContent = "Too few markings correspond";
  }

  #draw({ kind = "chip", matches = [], alignment = null }) {
    this.#photos.forEach((photo, side) => photo && this.#viewers.show(side, pictureOf(photo, kind)));
    this.#viewers.align(alignment);
    this.#viewers.mark(matches);
  }
}
