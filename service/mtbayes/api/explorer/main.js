// Each panel is one request to the public API, and shows its reply or its error.

import { curveChart, mapChart } from "./charts.js";
import { buildControls } from "./controls.js";
import { find, html, percent } from "./dom.js";
import { fromHash, PRESETS, requests, toHash } from "./state.js";

const ACTIONS = { label_existing: "Label rows it has", add_labeled: "Add labelled rows", add_unlabeled: "Add unlabelled rows" };

const row = (...cells) => html("tr", {}, ...cells.map((cell) => html("td", {}, ...[cell].flat())));
const noted = (text, note) => (note ? [text, html("small", {}, note)] : text);
const swapNote = (result) => result.up_to_label_swap && "up to a swap";

const VIEWS = {
  risks: (reply) => reply.tasks.map((task) =>
    row(task.name, noted(percent(task.risk), task.feasible ? swapNote(task) : "cannot be learnt"), percent(task.risk_alone), percent(task.risk_oracle))),
  plan: (reply) => reply.options.map((option) =>
    row(ACTIONS[option.action], option.task,
      option.reachable ? (option.n_rows?.toLocaleString("en") ?? `alpha ${option.amount.toPrecision(3)}`) : "out of reach",
      noted(percent(option.risk), option.reachable ? swapNote(option) : "at best"))),
  curve: curveChart,
  map: mapChart,
};

let state;

function curlLine(url, body) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const key = find("#key").value ? ' -H "Authorization: Bearer $MTBAYES_KEY"' : "";
  return `curl -s ${quoted(url)}${key} -d ${quoted(body)}`;
}

async function post(url, body) {
  const key = find("#key").value.trim();
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(url, { method: "POST", headers, body }).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (response.status === 401) find("#key-field").hidden = false;
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.detail);
  return reply;
}

// A panel has one request in flight. Whatever changes meanwhile is asked for next, so a slider stays smooth.
function panel(name) {
  const section = find(`#${name}`);
  const [error, curl] = [html("p", { class: "error", role: "alert", hidden: true }), html("pre", { tabindex: 0 })];
  section.append(error, html("details", { open: name === "risks" }, html("summary", {}, "The same with curl"), curl));
  let [busy, stale] = [false, false];

  return async function refresh() {
    stale = true;
    if (busy) return;
    for (busy = true; stale; ) {
      stale = false;
      const [[route, request], focus] = [requests(state)[name], state.focus];
      const [url, body] = [new URL(route, location.href).href, JSON.stringify(request)];
      try {
        const view = VIEWS[name](await post(url, body), section.clientWidth - 28, focus);
        section.querySelector("tbody, .chart").replaceChildren(...view);
        error.textContent = "";
      } catch (failure) {
        error.textContent = failure.message;
      }
      curl.textContent = curlLine(url, body);
      error.hidden = !section.classList.toggle("failed", Boolean(error.textContent));
    }
    busy = false;
  };
}

const panels = Object.keys(VIEWS).map(panel);
let addressUpdate;

function changed() {
  const hash = toHash(state);
  find("#link").href = hash;
  clearTimeout(addressUpdate);
  addressUpdate = setTimeout(() => history.replaceState(null, "", hash), 100); // browsers limit how often
  panels.forEach((refresh) => refresh());
}

function show(next) {
  state = next;
  buildControls(state, changed);
  changed();
}

find("#presets").append(...Object.entries(PRESETS).map(([title, preset]) =>
  html("button", { type: "button", onclick: () => show(structuredClone(preset)) }, title)));
find("#controls").addEventListener("submit", (event) => event.preventDefault());
find("#key").addEventListener("input", changed);
addEventListener("hashchange", () => show(fromHash(location.hash)));
addEventListener("resize", changed);
show(fromHash(location.hash));
