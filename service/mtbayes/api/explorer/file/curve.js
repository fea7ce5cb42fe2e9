// The learning curve. Each step to the right doubles the labels.

import { asPercent, frame, key, line, NOW, readOut, ring } from "../chart.js";
import { html, number, svg } from "../dom.js";
import { roughly } from "./wording.js";

const EXPECTED = { stroke: "#0072b2", "stroke-width": 2.5, fill: "none" };
const BAND = "#cfe4f2";

// One is added to each count, so that no labels at all have a place too.
const position = (count) => Math.log2(count + 1);
const countAt = (value) => Math.round(2 ** value - 1);

export function curveChart({ points, n_labels: today, error_floor: floor }, width) {
  const values = points.map((point) => position(point.n_labels));
  const across = {
    name: "Labelled rows", values, now: position(today), ends: [values[0], values.at(-1)], ticks: values.filter((_, at) => at % 2 === 0),
    format: (value) => number(countAt(value)), tick: (value) => countAt(value).toLocaleString("en", { notation: "compact" }),
  };
  const highest = Math.max(0.001, ...points.map((point) => point.expected_error_interval[1]));
  const chart = frame(width, "The expected error against the number of labels", across, { name: "Rows wrong", ends: [0, 1.05 * highest], tick: asPercent });
  const { root, x, y } = chart;
  const corners = (error) => points.map((point, at) => `${x(values[at])} ${y(error(point))}`);
  const [low, high] = [0, 1].map((end) => corners((point) => point.expected_error_interval[end]));
  root.append(
    svg("path", { d: `M${[...low, ...high.reverse()].join("L")}Z`, fill: BAND, opacity: 0.7 }),
    svg("path", { d: `M${x(values[0])} ${y(floor)}H${x(values.at(-1))}`, ...NOW }),
    svg("path", { d: `M${corners((point) => point.expected_error).join("L")}`, ...EXPECTED }),
    ring(x(across.now), y(points.find((point) => point.n_labels === today).expected_error)));
  const describe = (at) => `about ${roughly(points[at].expected_error)} wrong, very likely ${points[at].expected_error_interval.map(roughly).join(" to ")}`;
  return [root, html("p", { class: "legend" },
    key(ring(13, 7), "Today"), key(line({ stroke: BAND, "stroke-width": 12 }), "Very likely range"), key(line(NOW), "With endless labels")),
  readOut(chart, [across], describe)];
}
