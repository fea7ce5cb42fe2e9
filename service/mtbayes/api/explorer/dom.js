// Elements are built from nodes and attributes, never from markup, so a task's name stays text.

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false) node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const find = (selector) => document.querySelector(selector);

export const percent = (risk) => `${risk > 0 && risk < 1e-3 ? (100 * risk).toPrecision(2) : (100 * risk).toFixed(1)}%`;
