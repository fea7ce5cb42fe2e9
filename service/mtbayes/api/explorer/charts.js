// The curve and the map, drawn from a sweep's JSON at the width that they have on screen.

import { html, svg } from "./dom.js";

const COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"];
const DASHES = ["none", "7 5", "2 4", "9 4 2 4"];
const CIVIDIS = [[0, 34, 78], [67, 78, 108], [125, 124, 120], [188, 174, 108], [254, 232, 56]];
const BOUNDARY = { stroke: COLOURS[1], "stroke-width": 2.5, "stroke-linecap": "round", fill: "none" };
const [HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [290, 56, 14, 10, 42];

const ends = (axis) => [axis.values[0], axis.values.at(-1)];
const stroke = (index) =>
  ({ stroke: COLOURS[index % COLOURS.length], "stroke-dasharray": DASHES[index % DASHES.length], "stroke-width": 2.5, fill: "none" });
const key = (style, text) =>
  html("span", {}, svg("svg", { width: 26, height: 10 }, svg("path", { d: "M0 5H26", ...style })), text);

function ticks(from, to) {
  const [low, high] = [Math.min(from, to), Math.max(from, to)];
  if (low === high) return [low];
  const unit = 10 ** Math.floor(Math.log10((high - low) / 6));
  const step = unit * [1, 2, 5, 10].find((multiple) => (high - low) / (unit * multiple) <= 6);
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, at) => Number(((first + at) * step).toPrecision(6)));
}

function frame(width, title, across, up) {
  const scale = ([from, to], start, stop) => (value) => start + ((value - from) / (to - from || 1)) * (stop - start);
  const [x, y] = [scale(across.ends, LEFT, width - RIGHT), scale(up.ends, HEIGHT - BOTTOM, TOP)];
  const text = (content, attributes) => svg("text", { "text-anchor": "middle", ...attributes }, content);
  const root = svg("svg", { viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": title },
    ...ticks(...across.ends).map((value) => text(value, { x: x(value), y: HEIGHT - BOTTOM + 17 })),
    ...ticks(...up.ends).flatMap((value) => [
      svg("path", { d: `M${LEFT} ${y(value)}H${width - RIGHT}`, stroke: "#e6eaef" }),
      text((up.format ?? String)(value), { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }),
    ]),
    text(across.name, { x: (LEFT + width - RIGHT) / 2, y: HEIGHT - 5 }),
    text(up.name, { transform: `translate(12 ${(TOP + HEIGHT - BOTTOM) / 2}) rotate(-90)` }));
  return { root, x, y };
}

export function curveChart(sweep, width) {
  const [axis] = sweep.axes;
  const highest = Math.max(0.001, ...sweep.tasks.flatMap((task) => task.risk));
  const { root, x, y } = frame(width, `Bayes risk against ${axis.title}`,
    { name: axis.title, ends: ends(axis) },
    { name: "Bayes risk", ends: [0, 1.05 * highest], format: (risk) => `${Number((100 * risk).toPrecision(4))}%` });
  sweep.tasks.forEach(({ risk }, index) => {
    const steps = risk.map((value, at) => (value === null ? "" : `${risk[at - 1] == null ? "M" : "L"}${x(axis.values[at])} ${y(value)}`));
    root.append(svg("path", { d: steps.join(""), ...stroke(index) }));
  });
  return [root, html("p", { class: "legend" }, ...sweep.tasks.map((task, index) => key(stroke(index), task.name)))];
}

function colour(risk) {
  const position = risk * 2 * (CIVIDIS.length - 1);
  const below = Math.min(Math.floor(position), CIVIDIS.length - 2);
  return CIVIDIS[below].map((value, channel) => value + (position - below) * (CIVIDIS[below + 1][channel] - value));
}

export function mapChart(sweep, width, focus) {
  const [across, up] = sweep.axes;
  const [columns, rows, task] = [across.values.length, up.values.length, sweep.tasks[focus]];
  const { root } = frame(width, `Map of the Bayes risk of ${task.name}`,
    { name: across.title, ends: ends(across) }, { name: up.title, ends: ends(up) });
  const area = { x: LEFT, y: TOP, width: width - LEFT - RIGHT, height: HEIGHT - TOP - BOTTOM };
  const [cellWidth, cellHeight] = [area.width / columns, area.height / rows];

  const pixels = new ImageData(columns, rows);
  let boundary = "";
  task.risk.forEach((risk, cell) => {
    if (risk === null) return;
    const [column, row] = [Math.floor(cell / rows), rows - 1 - (cell % rows)];
    pixels.data.set([...colour(risk), 255], 4 * (row * columns + column));
    const differs = (other) => other != null && (other === 0.5) !== (risk === 0.5);
    const corner = `M${LEFT + (column + 1) * cellWidth} ${TOP + row * cellHeight}`;
    if (row > 0 && differs(task.risk[cell + 1])) boundary += `${corner}h${-cellWidth}`;
    if (differs(task.risk[cell + rows])) boundary += `${corner}v${cellHeight}`;
  });
  const canvas = html("canvas", { width: columns, height: rows });
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  root.append(svg("image", { ...area, href: canvas.toDataURL(), preserveAspectRatio: "none" }), svg("path", { d: boundary, ...BOUNDARY }));

  const shades = [0, 0.1, 0.2, 0.3, 0.4, 0.5].map((risk) =>
    key({ stroke: `rgb(${colour(risk).join(" ")})`, "stroke-width": 10 }, `${100 * risk}%`));
  return [root,
    html("p", { class: "legend" }, html("span", {}, `Risk of ${task.name}:`), ...shades),
    html("p", { class: "legend" }, boundary ? key(BOUNDARY, "Phase boundary: on its yellow side, no method beats guessing") : "No phase boundary in this range.")];
}
