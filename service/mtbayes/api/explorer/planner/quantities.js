// Every number that the user sets, in the page's own words and units. Those of a sweep have the API's names.

import { number } from "../dom.js";

const rows = { least: 0, most: 1e9, whole: true, slider: [0, 2000, 10] };
const price = { least: 0, most: 1e9 };

export const QUANTITIES = {
  labeled: { ...rows, label: "Labelled rows", help: "Rows whose class you know.", slider: [0, 1000, 5] },
  unlabeled: { ...rows, label: "Unlabelled rows", help: "Rows whose class you do not know." },
  snr: {
    label: "Signal to noise", least: 0.001, most: 1000, slider: [0.05, 6, 0.05],
    help: "How far apart the classes lie. At 1, two even classes overlap by 16%; at 4, by 2%.",
  },
  label_noise: { label: "Wrong labels", unit: "%", least: 0, most: 99, slider: [0, 45, 1] },
  positive_share: { label: "Share of the positive class", unit: "%", least: 0.01, most: 99.99, slider: [1, 99, 1] },
  correlation: { label: "Similarity", unit: "%", least: -100, most: 100, slider: [-100, 100, 1] },
  dimension: { label: "Columns", help: "The numbers that describe a row.", least: 1, most: 1e9, whole: true },
  n_classes: { label: "Classes", help: "More than two are taken to be of equal size.", least: 2, most: 100, whole: true },
  target: { label: "Target error", unit: "%", least: 0.001, most: 99 },
  label_existing: { ...price, label: "Price to label a row" },
  add_labeled: { ...price, label: "Price, new labelled row" },
  add_unlabeled: { ...price, label: "Price, new unlabelled row" },
};

export const SWEPT = ["correlation", "labeled", "unlabeled", "snr", "label_noise", "positive_share"];
export const PRICES = ["label_existing", "add_labeled", "add_unlabeled"];

export const toApi = (name, value) => (QUANTITIES[name].unit ? Number((value / 100).toPrecision(12)) : value);
export const fromApi = (name, value) => (QUANTITIES[name].unit ? 100 * value : value);
export const withUnit = (name, value) => `${number(value)}${QUANTITIES[name].unit ?? ""}`;
