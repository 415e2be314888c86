// Dragging a box on a picture. A box is [x, y, width, height] in fractions of the picture, or null for all of it.

const SMALLEST = 0.02;

export class Boxable {
  constructor(frame, changed) {
    this.frame = frame;
    frame.onpointerdown = (down) => {
      if (down.pointerType !== "mouse" && !frame.classList.contains("drawing")) return; // the finger is scrolling
      const [before, from] = [this.box, this.#at(down)];
      frame.setPointerCapture(down.pointerId);
      frame.onpointermove = (move) => {
        const to = this.#at(move);
        this.show([0, 1].map((k) => Math.min(from[k], to[k])).concat([0, 1].map((k) => Math.abs(from[k] - to[k]))));
      };
      frame.onlostpointercapture = () => {
        frame.onpointermove = null;
        if (this.box === before || Math.min(this.box[2], this.box[3]) < SMALLEST) this.show(before);
        else changed();
      };
    };
    this.show(null);
  }

  show(box) {
    const outline = this.frame.querySelector(".box");
    this.box = box;
    outline.hidden = !box;
    box?.forEach((share, k) => (outline.style[["left", "top", "width", "height"][k]] = `${100 * share}%`));
  }

  #at(event) {
    const { left, top, width, height } = this.frame.getBoundingClientRect();
    return [(event.clientX - left) / width, (event.clientY - top) / height].map((v) => Math.min(Math.max(v, 0), 1));
  }
}
