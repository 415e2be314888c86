// Two pictures that zoom and move together, by wheel, double click, dragging, pinching or keys.
//
// In each frame, the `stage` is the picture's shape fitted to the frame, and it is what zooms. On it lie the picture
// and the marks of the evidence. To align the two, the second's are mapped onto a stage like the first's.
import { el } from "../common.js";

const MAX_ZOOM = 16;
const ZOOM_STEP = 1.5;
const GOLDEN_ANGLE = 137.5; // degrees of hue between marks, so that no two neighbours look alike

export class LinkedViewers {
  #zoom = 1;
  #offset = [0, 0]; // pixels, from the frame's centre
  #turns = [0, 0];
  #alignment = null; // the affine map from the second picture to the first, in fractions of each
  #pointers = new Map();

  zoomKeys = { "+": () => this.zoomBy(ZOOM_STEP), "=": () => this.zoomBy(ZOOM_STEP), "-": () => this.zoomBy(1 / ZOOM_STEP) };

  constructor(frames) {
    this.frames = frames;
    for (const frame of frames) {
      frame.querySelector("img").onload = () => this.#lay();
      new ResizeObserver(() => this.#lay()).observe(frame);
      frame.onwheel = (event) => {
        event.preventDefault();
        this.zoomBy(Math.exp(-event.deltaY / 400), this.#fromCentre(frame, event));
      };
      frame.ondblclick = (event) => this.zoomBy(this.#zoom > 1 ? 0 : 3, this.#fromCentre(frame, event));
      frame.onpointerdown = (event) => {
        frame.setPointerCapture(event.pointerId);
        this.#pointers.set(event.pointerId, this.#fromCentre(frame, event));
      };
      frame.onpointermove = (event) => this.#drag(event.pointerId, this.#fromCentre(frame, event));
      frame.onlostpointercapture = (event) => this.#pointers.delete(event.pointerId);
    }
  }

  show(side, address) {
    const picture = this.frames[side].querySelector("img");
    if (picture.getAttribute("src") === address) return;
    picture.removeAttribute("src"); // or the last animal would stay until this one has loaded
    picture.src = address;
    this.#turns[side] = 0;
    this.zoomBy(0);
  }

  turn(side) {
    this.#turns[this.#alignment ? 0 : side] += 1;
    this.zoomBy(0);
  }

  align(alignment) {
    this.#alignment = alignment;
    this.#lay();
  }

  // Each match is a point on each picture. Both get the same colour and number.
  mark(matches) {
    this.frames.forEach((frame, side) => {
      const [[a, c, x], [b, d, y]] = this.#mapOf(side);
      const marks = matches.map((ends, rank) => {
        const [across, down] = ends[side];
        const mark = el("i", {}, rank + 1);
        Object.assign(mark.style, { left: `${100 * (a * across + c * down + x)}%`, top: `${100 * (b * across + d * down + y)}%` });
        mark.style.setProperty("--hue", rank * GOLDEN_ANGLE);
        return mark;
      });
      frame.querySelector(".marks").replaceChildren(...marks);
    });
  }

  zoomBy(factor, about = [0, 0]) {
    const zoom = Math.min(Math.max(this.#zoom * factor, 1), MAX_ZOOM);
    this.#offset = about.map((value, axis) => (zoom > 1 ? value - ((value - this.#offset[axis]) * zoom) / this.#zoom : 0));
    this.#zoom = zoom;
    this.#lay();
  }

  #drag(pointer, to) {
    const from = this.#pointers.get(pointer);
    if (!from) return;
    this.#pointers.set(pointer, to);
    const other = [...this.#pointers].find(([id]) => id !== pointer)?.[1];
    if (other) {
      const apart = (point) => Math.hypot(point[0] - other[0], point[1] - other[1]);
      this.zoomBy(apart(to) / Math.max(apart(from), 1), other);
    } else if (this.#zoom > 1) {
      this.#offset = this.#offset.map((value, axis) => value + to[axis] - from[axis]);
      this.#lay();
    }
  }

  #fromCentre(frame, { clientX, clientY }) {
    const { left, top, width, height } = frame.getBoundingClientRect();
    return [clientX - left - width / 2, clientY - top - height / 2];
  }

  #mapOf(side) {
    return (side && this.#alignment) || [[1, 0, 0], [0, 1, 0]];
  }

  #lay() {
    this.frames.forEach((frame, side) => {
      const shapeOf = this.#alignment ? 0 : side;
      const { naturalWidth, naturalHeight } = this.frames[shapeOf].querySelector("img");
      const turns = this.#turns[shapeOf];
      const room = turns % 2 ? [frame.clientHeight, frame.clientWidth] : [frame.clientWidth, frame.clientHeight];
      const fit = Math.min(room[0] / naturalWidth, room[1] / naturalHeight);
      const [width, height] = [naturalWidth * fit, naturalHeight * fit];

      const stage = frame.querySelector(".stage");
      const transform = `translate(${this.#offset[0]}px, ${this.#offset[1]}px) scale(${this.#zoom}) rotate(${90 * turns}deg)`;
      Object.assign(stage.style, { width: `${width}px`, height: `${height}px`, transform });
      stage.style.setProperty("--zoom", this.#zoom);
      const [[a, c, x], [b, d, y]] = this.#mapOf(side);
      const inPixels = [a, (b * height) / width, (c * width) / height, d, x * width, y * height];
      frame.querySelector("img").style.transform = `matrix(${inPixels})`;
    });
  }
}
