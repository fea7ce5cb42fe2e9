// What every chart has: a frame with two axes, a read-out, and the keys of a legend.

import { html, svg } from "./dom.js";

export const [HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [290, 58, 22, 10, 42];
export const NOW = { stroke: "#1b2430", "stroke-width": 1.5, "stroke-dasharray": "3 3" };
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] };

export const key = (mark, text) => html("span", {}, svg("svg", { width: 26, height: 14 }, mark), text);
export const line = (style) => svg("path", { d: "M0 7H26", ...style });
export const ring = (cx, cy) => svg("circle", { class: "now", cx, cy, r: 5, fill: "#fff", stroke: "#1b2430", "stroke-width": 2.5 });
export const asPercent = (risk) => `${Number((100 * risk).toPrecision(3))}%`;
const nearest = (values, wanted) =>
  values.reduce((best, value, at) => (Math.abs(value - wanted) < Math.abs(values[best] - wanted) ? at : best), 0);

function ticks([low, high], most) {
  const unit = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = unit * [1, 2, 5, 10].find((multiple) => (high - low) / (unit * multiple) <= most + 1e-9);
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, at) => Number(((first + at) * step).toPrecision(6)) + 0);
}

// An axis has a `name`, its two `ends`, `tick(value)` for text, and maybe its own `ticks`.
export function frame(width, title, across, up) {
  const scale = ([from, to], start, stop) => (value) => start + ((value - from) / (to - from)) * (stop - start);
  const [x, y] = [scale(across.ends, LEFT, width - RIGHT), scale(up.ends, HEIGHT - BOTTOM, TOP)];
  const text = (content, attributes) => svg("text", { "text-anchor": "middle", ...attributes }, content);
  const label = `${title}. The arrow keys move the read-out.`;
  const root = svg("svg", { viewBox: `0 0 ${width} ${HEIGHT}`, class: "chart", role: "img", tabindex: 0, "aria-label": label },
    (across.ticks ?? ticks(across.ends, 5)).map((value) => text(across.tick(value), { x: x(value), y: HEIGHT - BOTTOM + 17 })),
    ticks(up.ends, 6).flatMap((value) => [
      svg("path", { d: `M${LEFT} ${y(value)}H${width - RIGHT}`, stroke: "#e6eaef" }),
      text(up.tick(value), { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }),
    ]),
    text(across.name, { x: (LEFT + width - RIGHT) / 2, y: HEIGHT - 5 }),
    text(up.name, { transform: `translate(12 ${(TOP + HEIGHT - BOTTOM) / 2}) rotate(-90)` }));
  return { root, x, y };
}

// A line of text for the point under the pointer, or reached with the arrow keys. A point is an index on each axis.
export function readOut({ root, x, y }, axes, describe) {
  const output = html("output", {}, "Point at the chart, or use the arrow keys on it, to read a value.");
  const cursor = svg("path", { class: "cursor" });
  const pixels = axes.map((axis, which) => axis.values.map([x, y][which]));
  let point = axes.map((axis) => nearest(axis.values, axis.now ?? axis.ends[0]));
  const show = (next) => {
    point = next.map((at, which) => Math.max(0, Math.min(at, pixels[which].length - 1)));
    const [across, up] = point.map((at, which) => pixels[which][at]);
    cursor.setAttribute("d", `M${across} ${TOP}V${HEIGHT - BOTTOM}${up ? `M${LEFT} ${up}H${pixels[0].at(-1)}` : ""}`);
    output.textContent = `${axes.map((axis, which) => `${axis.name} ${axis.format(axis.values[point[which]])}`).join(", ")}: ${describe(...point)}`;
  };
  const follow = (event) => {
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(root.getScreenCTM().inverse());
    show(pixels.map((positions, which) => nearest(positions, [at.x, at.y][which])));
  };
  root.addEventListener("pointermove", follow);
  root.addEventListener("pointerdown", follow);
  root.addEventListener("keydown", (event) => {
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    show(point.map((at, which) => at + ARROWS[event.key][which]));
  });
  root.append(cursor);
  return output;
}
