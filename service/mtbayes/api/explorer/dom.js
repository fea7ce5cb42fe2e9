// Elements are built from nodes and attributes, never from markup, so a task's name stays text.

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child !== false && child != null));
  return node;
}

export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const find = (selector) => document.querySelector(selector);

export function percent(share) {
  if (share > 0 && share < 1e-5) return "under 0.001%";
  return `${share > 0 && share < 1e-3 ? (100 * share).toPrecision(2) : (100 * share).toFixed(1)}%`;
}

export const number = (value) => value.toLocaleString("en", { maximumFractionDigits: Math.abs(value) < 1 ? 4 : 2 });

// A name inside a sentence.
export const quoted = (name) => `“${[...name].length > 30 ? `${[...name].slice(0, 29).join("")}…` : name}”`;
