
// Axes on which both coordinates run from 0 to SIDE. Python has already placed everything there.
const SIDE = 1000;
const CHARACTER = 6.8;

function shape(parent, tag, attributes = {}, words = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = words;
  return parent.appendChild(node);
}

class Stage {
  constructor(box) {
    this.box = box;
    this.svg = shape(box, "svg", { role: "img" });
  }

  // Drawn at the size that it is shown, so that its words are as large on a phone.
  reset(view) {
    const width = (this.drawnAt = this.box.clientWidth);
    const height = Math.max(270, Math.round(width * 0.62));
    const longest = Math.max(0, ...view.y.ticks.map(([, label]) => label.length));
    [this.left, this.top] = [longest * CHARACTER + 12, 30];
    [this.width, this.height] = [Math.max(width - this.left - 14, 1), height - this.top - 42];
    this.svg.replaceChildren();
    this.svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
    this.svg.setAttribute("aria-label", `${view.y.name} against ${view.x.name}`);
    this.drawAxes(view, height);
    const area = { x: this.left, y: this.top, width: this.width, height: this.height };
    const viewBox = Object.values(area).join(" ");
    this.inside = shape(this.svg, "svg", { ...area, viewBox });
    if (view.data) this.shadeBeyond(...view.data);
    this.drawPoints(...view.points);
  }

  x(place) {
    return this.left + (place / SIDE) * this.width;
  }

  y(place) {
    return this.top + (1 - place / SIDE) * this.height;
  }

  placeOf(event) {
    const corner = this.box.getBoundingClientRect();
    const across = (event.clientX - corner.left - this.left) / this.width;
    return [across * SIDE, (1 - (event.clientY - corner.top - this.top) / this.height) * SIDE];
  }

  // Each run is a list of [x, y]. A missing y leaves a gap.
  outline(runs) {
    const step = ([x, y], at, run) => {
      const move = at === 0 || run[at - 1][1] === null ? "M" : "L";
      return y === null ? "" : `${move}${this.x(x).toFixed(1)} ${this.y(y).toFixed(1)}`;
    };
    return runs.map((run) => run.map(step).join("")).join("");
  }

  // Returns a function that moves it.
  path(kind, runs = [], attributes = {}) {
    const node = shape(this.inside, "path", { class: kind, d: this.outline(runs), ...attributes });
    return (moved) => node.setAttribute("d", this.outline(moved));
  }

  curveWithBand(at, [middle, low, high]) {
    const along = (heights) => at.map((x, i) => [x, heights[i]]);
    const edge = [...along(low), ...along(high).reverse()].filter(([, y]) => y !== null);
    this.path("band", [edge]);
    this.path("curve", [along(middle)]);
  }

  // `start` is given where the pointer went down, and returns what to do as it moves.
  onDrag(start) {
    this.box.addEventListener("pointerdown", (down) => {
      const move = down.button === 0 && start(this.placeOf(down), down);
      if (!move) return;
      this.box.setPointerCapture(down.pointerId);
      this.box.onpointermove = (event) => move(this.placeOf(event));
    });
    this.box.onlostpointercapture = () => (this.box.onpointermove = null);
  }

  onResize(draw) {
    addEventListener("resize", () => ![0, this.drawnAt].includes(this.box.clientWidth) && draw());
  }

  drawAxes(view, height) {
    const write = (x, y, anchor, words, kind = "tick") =>
      shape(this.svg, "text", { x, y, "text-anchor": anchor, class: kind }, words);
    const rule = (kind, y) =>
      shape(this.svg, "path", { class: kind, d: `M${this.left} ${y}h${this.width}` });
    for (const [place, label] of view.y.ticks) {
      rule("grid", this.y(place));
      write(this.left - 7, this.y(place) + 4, "end", label);
    }
    rule("axis", this.y(0));
    for (const [place, label] of view.x.ticks) {
      const fits = this.x(place) + (label.length * CHARACTER) / 2 <= this.drawnAt;
      if (fits) write(this.x(place), this.y(0) + 17, "middle", label);
    }
    const names = [write(0, 14, "start", view.y.title, "name"), write(this.x(SIDE / 2), height - 5, "middle", view.x.title, "name")];
    // Measured, since some scripts' letters are twice as wide. Names often differ only at the end.
    for (const name of names) {
      const letters = [...name.textContent];
      for (let half = letters.length >> 1; half > 1 && name.getComputedTextLength() > this.width; half--) {
        name.textContent = [...letters.slice(0, half - 1), "…", ...letters.slice(1 - half)].join("");
      }
    }
  }

  shadeBeyond(low, high) {
    for (const [from, to] of [[0, low], [high, SIDE]]) {
      const width = Math.max(this.x(to) - this.x(from), 0);
      const area = { x: this.x(from), y: this.top, width, height: this.height };
      shape(this.inside, "rect", { class: "beyond", ...area });
      const at = { x: area.x + width / 2, y: this.top + 15, "text-anchor": "middle" };
      if (width > 46) shape(this.inside, "text", at, "no data");
    }
  }

  drawPoints(xs, ys) {
    const crowd = Math.min(Math.log10(xs.length + 1) / 3, 1);
    const group = shape(this.inside, "g", { "fill-opacity": 1 - 0.65 * crowd });
    const r = 5 - 2.8 * crowd;
    xs.forEach((x, i) => shape(group, "circle", { cx: this.x(x), cy: this.y(ys[i]), r }));
  }
}
