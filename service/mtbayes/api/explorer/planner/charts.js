// The curve and the map, drawn from a sweep's JSON at the width that they have on screen.

import { asPercent, BOTTOM, frame, HEIGHT, key, LEFT, line, NOW, readOut, RIGHT, ring, TOP } from "../chart.js";
import { html, percent, quoted, svg } from "../dom.js";
import { fromApi, QUANTITIES, toApi, withUnit } from "./quantities.js";
import { ALL_TASKS, currentValue, isSwept } from "./state.js";

const COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"];
const DASHES = ["none", "7 5", "2 4", "9 4 2 4"];
const CIVIDIS = [[0, 34, 78], [67, 78, 108], [125, 124, 120], [188, 174, 108], [254, 232, 56]];
const BOUNDARY = { stroke: COLOURS[1], "stroke-width": 2.5, "stroke-linecap": "round", fill: "none" };
const FAST = { "stroke-width": 1, "stroke-dasharray": "none" };
const IMPOSSIBLE = [246, 214, 226];

const rgb = (channels) => `rgb(${channels.join(" ")})`;
const stroke = (index) =>
  ({ stroke: COLOURS[index % COLOURS.length], "stroke-dasharray": DASHES[index % DASHES.length], "stroke-width": 2.5, fill: "none" });
const swatch = (channels) => line({ stroke: rgb(channels), "stroke-width": 12 });

// An axis in the page's words and units.
function described(state, axis, swept) {
  const { parameter, task, start, stop } = axis;
  const now = currentValue(state, axis);
  return {
    parameter, now, ends: [start, stop], showsNow: now !== null && now >= start && now <= stop,
    name: QUANTITIES[parameter].label + (task === ALL_TASKS ? "" : ` of ${quoted(state.tasks[task].name)}`),
    values: swept.values.map((value) => fromApi(parameter, value)),
    format: (value) => withUnit(parameter, value),
    tick: (value) => (value >= 1e4 ? value.toLocaleString("en", { notation: "compact" }) : withUnit(parameter, value)),
  };
}

function whyNoMarker(axes) {
  const { name, now, format } = axes.find((axis) => !axis.showsNow);
  return html("span", {}, now === null
    ? `Your own case is not marked, as the chart gives every task the same ${name.toLowerCase()} and yours differ.`
    : `Your own case, at ${format(now)}, lies outside this range.`);
}

function whyImpossible(axes) {
  const reasons = { correlation: "the similarities would contradict each other", label_noise: "labels so often wrong say nothing" };
  return key(swatch(IMPOSSIBLE), `Impossible: ${axes.map((axis) => reasons[axis.parameter]).filter(Boolean).join(", or ")}`);
}

const hasHardPhase = (task) => task.risk_message_passing?.some((risk, at) => risk > task.risk[at] + 1e-4);

function reading(task, at) {
  const fast = task.risk_message_passing?.[at];
  return percent(task.risk[at]) + (fast > task.risk[at] + 1e-4 ? ` (${percent(fast)} by fast methods)` : "");
}

export function curveChart(sweep, state, width) {
  const axis = described(state, state.x, sweep.axes[0]);
  const highest = Math.max(0.001, ...sweep.tasks.flatMap((task) => task.risk_message_passing ?? task.risk));
  const chart = frame(width, `The lowest error against ${axis.name}`, axis,
    { name: "Lowest error", ends: [0, 1.05 * highest], tick: asPercent });
  const { root, x, y } = chart;
  const path = (risks, style) => svg("path", {
    d: risks.map((risk, at) => (risk === null ? "" : `${risks[at - 1] == null ? "M" : "L"}${x(axis.values[at])} ${y(risk)}`)).join(""),
    ...style,
  });
  const upright = (value) => `M${x(value)} ${TOP}V${HEIGHT - BOTTOM}`;
  const impossible = axis.values.filter((_, at) => sweep.tasks[0].risk[at] === null);
  const step = (width - LEFT - RIGHT) / (axis.values.length - 1);
  root.append(svg("path", { d: impossible.map(upright).join(""), stroke: rgb(IMPOSSIBLE), "stroke-width": step + 0.5 }));
  sweep.tasks.forEach((task, index) => {
    root.append(path(task.risk, stroke(index)));
    if (hasHardPhase(task)) root.append(path(task.risk_message_passing, { ...stroke(index), ...FAST }));
  });
  if (axis.showsNow) root.append(svg("path", { class: "now", d: upright(axis.now), ...NOW }));
  const describe = (at) => (sweep.tasks[0].risk[at] === null
    ? "impossible" : sweep.tasks.map((task) => `${quoted(task.name)} ${reading(task, at)}`).join(", "));
  return [root, readOut(chart, [axis], describe), html("p", { class: "legend" },
    sweep.tasks.map((task, index) => key(line(stroke(index)), task.name)),
    sweep.tasks.some(hasHardPhase) && key(line({ stroke: NOW.stroke, ...FAST }), "Thin: the best known fast method, where it falls short"),
    axis.showsNow ? key(line(NOW), `Your own case, at ${axis.format(axis.now)}`) : whyNoMarker([axis]),
    impossible.length > 0 && whyImpossible([axis]))];
}

function colour(share) {
  const position = Math.min(share, 1) * (CIVIDIS.length - 1);
  const below = Math.min(Math.floor(position), CIVIDIS.length - 2);
  return CIVIDIS[below].map((value, channel) => value + (position - below) * (CIVIDIS[below + 1][channel] - value));
}

// The error of always naming the largest class, in the cell with these values.
function guessing(state, values) {
  const swept = [state.x, state.y].findIndex((axis) => axis.parameter === "positive_share" && isSwept(axis, state.focus));
  const share = toApi("positive_share", values[swept] ?? state.tasks[state.focus].positive_share);
  return state.n_classes > 2 ? 1 - 1 / state.n_classes : Math.min(share, 1 - share);
}

export function mapChart(sweep, state, width) {
  const axes = [state.x, state.y].map((axis, which) => described(state, axis, sweep.axes[which]));
  const [[across, up], [task]] = [axes, sweep.tasks];
  const [columns, rows] = axes.map((axis) => axis.values.length);
  const chart = frame(width, `A map of the lowest error of ${task.name}`, across, up);
  const area = { x: LEFT, y: TOP, width: width - LEFT - RIGHT, height: HEIGHT - TOP - BOTTOM };
  const [cellWidth, cellHeight] = [area.width / columns, area.height / rows];
  const highest = Math.max(0.001, ...task.risk);
  const isHopeless = task.risk.map((risk, cell) =>
    (risk === null ? null : risk > guessing(state, [across.values[Math.floor(cell / rows)], up.values[cell % rows]]) - 1e-9));

  const pixels = new ImageData(columns, rows);
  let boundary = "";
  task.risk.forEach((risk, cell) => {
    const [column, row] = [Math.floor(cell / rows), rows - 1 - (cell % rows)];
    pixels.data.set([...(risk === null ? IMPOSSIBLE : colour(risk / highest)), 255], 4 * (row * columns + column));
    const differs = (other) => risk !== null && isHopeless[other] === !isHopeless[cell];
    const corner = `M${LEFT + (column + 1) * cellWidth} ${TOP + row * cellHeight}`;
    if (row > 0 && differs(cell + 1)) boundary += `${corner}h${-cellWidth}`;
    if (differs(cell + rows)) boundary += `${corner}v${cellHeight}`;
  });
  const canvas = html("canvas", { width: columns, height: rows });
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  chart.root.append(svg("image", { ...area, href: canvas.toDataURL(), preserveAspectRatio: "none" }), svg("path", { d: boundary, ...BOUNDARY }));
  const showsNow = axes.every((axis) => axis.showsNow);
  if (showsNow) chart.root.append(ring(chart.x(across.now), chart.y(up.now)));

  const describe = (column, row) =>
    (task.risk[column * rows + row] === null ? "impossible" : `${quoted(task.name)} ${reading(task, column * rows + row)}`);
  const shades = [0, 1 / 3, 2 / 3, 1].map((share) => key(swatch(colour(share)), asPercent(share * highest)));
  return [chart.root, readOut(chart, axes, describe),
    html("p", { class: "legend" }, html("span", {}, `Lowest error of ${quoted(task.name)}:`), shades),
    html("p", { class: "legend" },
      showsNow ? key(ring(13, 7), "Your own case") : whyNoMarker(axes),
      boundary && key(line(BOUNDARY), "On one side of this line, no method beats guessing"),
      task.risk.includes(null) && whyImpossible(axes))];
}
