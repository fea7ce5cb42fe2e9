// Elements are built from nodes and attributes, never from markup, so a name, a label or a cell stays text.

const present = (children) => children.flat(Infinity).filter((child) => child !== false && child != null);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const find = (selector) => document.querySelector(selector);

// Replaces a node's children. The keyboard stays where it was, if that control has an id and comes back.
export function fill(node, ...children) {
  const focused = node.contains(document.activeElement) && document.activeElement.id;
  node.replaceChildren(...present(children));
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

export const button = (text, onclick, attributes = {}) => html("button", { type: "button", onclick, ...attributes }, text);
export const strong = (text) => html("strong", {}, text);
export const noted = (text, ...notes) => [text, ...notes.filter(Boolean).map((note) => html("small", {}, note))];

export const table = (header, rows) => html("table", {},
  html("thead", {}, html("tr", {}, header.map((title) => html("th", { scope: "col" }, title)))),
  html("tbody", {}, rows.map((cells) => html("tr", {}, cells.map((cell) => html("td", {}, cell))))));

export function percent(share) {
  if (share > 0 && share < 1e-5) return "under 0.001%";
  return `${share > 0 && share < 1e-3 ? (100 * share).toPrecision(2) : (100 * share).toFixed(1)}%`;
}

export const number = (value) => value.toLocaleString("en", { maximumFractionDigits: Math.abs(value) < 1 ? 4 : 2 });

export const counted = (count, thing) => `${number(count)} ${thing}${count === 1 ? "" : "s"}`;

export function shortened(value, most) {
  const characters = [...String(value)];
  return characters.length > most ? `${characters.slice(0, most - 1).join("")}…` : String(value);
}

// A name inside a sentence.
export const quoted = (name) => `“${shortened(name, 30)}”`;
