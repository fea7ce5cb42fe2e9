// Small pieces that several steps show.

import { counted, html, shortened, strong } from "../dom.js";

const MOST_CHIPS = 12;

export const paragraph = (...parts) => html("p", {}, parts);
export const help = (...parts) => html("p", { class: "help" }, parts);
export const question = (words, ...buttons) => html("p", { class: "actions" }, strong(words), buttons);

// `choices` are pairs of a value and its words.
export const select = (attributes, choices, chosen, choose) =>
  html("select", { ...attributes, onchange: (event) => choose(choices[event.target.selectedIndex][0]) },
    choices.map(([value, words]) => html("option", { selected: value === chosen }, words)));

// `counts` are pairs of a label and its number of rows.
export const chips = (counts) => html("p", { class: "chips" },
  counts.toSorted((one, other) => other[1] - one[1]).slice(0, MOST_CHIPS).map(([label, count]) =>
    html("span", {}, strong(shortened(label, 40)), ` ${counted(count, "row")}`)),
  counts.length > MOST_CHIPS && `and ${counts.length - MOST_CHIPS} more`);

export const cellText = (cell, most) => (cell === null || cell === "" ? "(empty)"
  : shortened(typeof cell === "number" && !Number.isInteger(cell) ? Number(cell.toPrecision(12)) : cell, most));
