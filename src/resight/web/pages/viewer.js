// A picture that zooms about the pointer, moves when dragged, and turns.

const MOST = 12;

export class Viewer {
  constructor(frame) {
    this.frame = frame;
    this.picture = frame.querySelector("img");
    frame.onwheel = (event) => {
      event.preventDefault();
      this.#zoom(event, Math.exp(-event.deltaY / 400));
    };
    frame.ondblclick = (event) => this.#zoom(event, this.scale > 1 ? 0 : 3);
    frame.onpointerdown = (event) => frame.setPointerCapture(event.pointerId);
    frame.onpointermove = (event) => {
      if (event.buttons && this.scale > 1) this.#place(this.scale, [this.at[0] + event.movementX, this.at[1] + event.movementY]);
    };
  }

  show(address) {
    if (this.picture.getAttribute("src") === address) return;
    this.picture.removeAttribute("src"); // or the last animal would stay until this one has loaded
    this.picture.src = address;
    this.turns = 0;
    this.#place(1, [0, 0]);
  }

  turn() {
    this.turns += 1;
    this.#place(1, [0, 0]);
  }

  #zoom(event, factor) {
    const { left, top, width, height } = this.frame.getBoundingClientRect();
    const scale = Math.min(Math.max(this.scale * factor, 1), MOST);
    const pointer = [event.clientX - left - width / 2, event.clientY - top - height / 2];
    this.#place(scale, pointer.map((v, k) => (scale > 1) * (v - ((v - this.at[k]) * scale) / this.scale)));
  }

  #place(scale, at) {
    const { clientWidth: width, clientHeight: height } = this.frame;
    const { naturalWidth: w, naturalHeight: h } = this.picture;
    const fit = this.turns % 2 ? Math.min(width / h, height / w) / Math.min(width / w, height / h) : 1;
    [this.scale, this.at] = [scale, at];
    this.picture.style.transform = `translate(${at[0]}px, ${at[1]}px) scale(${scale * fit}) rotate(${90 * this.turns}deg)`;
  }
}
