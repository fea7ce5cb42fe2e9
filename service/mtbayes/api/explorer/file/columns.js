// How the file was read, as controls that correct it. Each calls `reread(change)`, where `change` edits the reading.

import { button, counted, fill, find, html, noted, number, quoted, shortened, table } from "../dom.js";
import { cellText, help, paragraph, question, select } from "./parts.js";
import { QUESTIONS } from "./refusals.js";
import { columnOf, ROLES, state, withPair } from "./state.js";

const MOST_COLUMNS = 30;
const TYPES = { number: "Number", category: "Category", date: "Date", text: "Free text", ignored: "Left out" };
const ROLE_WORDS = {
  label: { title: "Label", meaning: "The answer to predict. Leave it empty in rows where you do not know it.", none: "Choose a column" },
  task: { title: "Task", meaning: "Groups that may differ, such as shops. Each gets its own model, and learns from the others.", none: "None: one group" },
  id: { title: "Row name", meaning: "Such as a customer number. It comes back with each prediction.", none: "None" },
};

export const setOption = (reading, option, value) => (reading.options[option] = value);
export const setType = (reading, name, type) => (reading.types = withPair(reading.types, name, type));

function setRole(reading, role, name) {
  reading.roles[role] = name;
  // A column that is called "task" has that role until it is given a type.
  const namesake = state.read.names.find((other) => other.toLowerCase() === role);
  if (!name && namesake) setType(reading, namesake, role === "id" ? "ignored" : "category");
}

export function drawRoles(reread) {
  const chosen = Object.fromEntries(ROLES.map((role) => [role, state.reading.roles[role] ?? columnOf(role)]));
  const choose = (role, name) => reread((reading) => setRole(reading, role, name));
  const likely = chosen.label ? [] : state.read.firstRows.likely_labels.slice(0, 3);
  fill(find("#roles"), ROLES.map((role) => {
    const { title, meaning, none } = ROLE_WORDS[role];
    const free = state.read.names.filter((name) => name === chosen[role] || !Object.values(chosen).includes(name));
    const attributes = { id: `${role}-column`, "aria-describedby": `${role}-help` };
    return html("div", {}, html("label", { for: attributes.id }, title),
      select(attributes, [["", none], ...free.map((name) => [name, shortened(name, 60)])], chosen[role], (name) => choose(role, name)),
      html("p", { class: "help", id: `${role}-help` }, meaning));
  }), likely.length > 0 && question("Is the label one of these?", likely.map((name) => button(quoted(name), () => {
    choose("label", name);
    find("#label-column").focus();
  }))));
}

export function drawColumns(reread) {
  const { dataset: { column_types: columns, n_features: width }, firstRows } = state.read;
  const [cells, byHand] = [new Map(firstRows.columns.map(({ name, cells }) => [name, cells])), new Map(state.reading.types)];
  find("#column-search").hidden = columns.length <= MOST_COLUMNS;
  const wanted = find("#column-search").hidden ? "" : find("#column-search input").value.toLowerCase();
  const found = [...columns.entries()].filter(([, { name }]) => name.toLowerCase().includes(wanted));
  const row = ([at, { name, type, reason, n_missing }]) => [
    noted(name, n_missing > 0 && counted(n_missing, "empty cell")),
    cells.get(name)?.slice(0, 3).map((cell) => html("span", { class: "cell" }, cellText(cell, 40))),
    select({ id: `type-${at}`, "aria-label": `Read ${name} as` }, Object.entries({ ...TYPES, ...(type === "vector" && { vector: "List of numbers" }) }),
      byHand.get(name) ?? type, (next) => reread((reading) => setType(reading, name, next))),
    byHand.has(name) ? "You chose this." : reason,
  ];
  fill(find("#column-types"),
    columns.length ? table(["Column", "First cells", "Read as", "Why"], found.slice(0, MOST_COLUMNS).map(row))
      : paragraph(`There are ${counted(width, "column")} of numbers.`),
    found.length > MOST_COLUMNS && help(`And ${number(found.length - MOST_COLUMNS)} more. Find one by its name.`));
}

export function drawOptions(reread) {
  fill(find("#reading-options"), Object.entries(QUESTIONS).map(([option, { ask, answers }]) => {
    const [id, value] = [`option-${option}`, state.reading.options[option] ?? ""];
    const choose = (next) => reread((reading) => setOption(reading, option, next));
    return html("div", {}, html("label", { for: id }, ask), answers
      ? select({ id }, [["", "Work it out"], ...Object.entries(answers)], value, choose)
      : html("input", { id, value, onchange: (event) => setTimeout(choose, 0, event.target.value) })); // once Tab has moved on
  }));
}
