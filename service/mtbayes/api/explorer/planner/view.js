// The planner: tasks that the user describes, and what the theory says of them.

import { whenTheKeyChanges } from "../api.js";
import { button, find } from "../dom.js";
import { planAnswer, riskTable, sentence } from "./answers.js";
import { curveChart, mapChart } from "./charts.js";
import { axisFaults, planFaults, taskFaults } from "./checks.js";
import { buildControls, markFaults } from "./controls.js";
import { panel } from "./panel.js";
import { firstExample, fromHash, planRequest, PRESETS, specification, sweepRequest, toHash } from "./state.js";

const PANELS = {
  risks: {
    route: "bayes-risk", faults: taskFaults, request: specification, onStatus: markTheAnswer,
    draw(reply, state) {
      find("#sentence").replaceChildren(...sentence(reply, state));
      return riskTable(reply);
    },
  },
  plan: { route: "plan", faults: (state) => [...taskFaults(state), ...planFaults(state)], request: planRequest, draw: planAnswer },
  curve: {
    route: "sweep", draw: curveChart,
    faults: (state) => [...taskFaults(state), ...axisFaults(state, "x")],
    request: (state) => sweepRequest(state, [state.x], 101),
  },
  map: {
    route: "sweep", draw: mapChart,
    faults: (state) => [...taskFaults(state), ...axisFaults(state, "x"), ...axisFaults(state, "y")],
    request: (state) => ({ ...sweepRequest(state, [state.x, state.y], 81), tasks: [state.tasks[state.focus].name] }),
  },
};

let state, panels, addressUpdate;

function markTheAnswer(kind, reason) {
  const showTheField = () => find('#controls [aria-invalid="true"]').focus();
  find("#answer").dataset.state = kind;
  find("#out-of-date").replaceChildren(reason, ...(kind === "blocked" ? [" ", button("Show it", showTheField)] : []));
}

function refresh() {
  if (find("#planner-view").hidden) return;
  find("#to-planner").hash = toHash(state); // so that the work is still here after a visit to another view
  markFaults(Object.values(PANELS).flatMap(({ faults }) => faults(state)));
  panels.forEach((update) => update(state));
}

function saveAddress() {
  clearTimeout(addressUpdate);
  if (!find("#planner-view").hidden) history.replaceState(null, "", toHash(state));
}

function edited() {
  clearTimeout(addressUpdate);
  addressUpdate = setTimeout(saveAddress, 200); // browsers limit how often
  find("#broken-link").hidden = true;
  find("#share span").textContent = "";
  refresh();
}

// A larger change, which Back undoes.
function replace(change) {
  saveAddress();
  change(state);
  history.pushState(null, "", toHash(state));
  buildControls(state, edited, replace);
  edited();
}

function openAddress() {
  clearTimeout(addressUpdate);
  const linked = location.hash ? fromHash(location.hash) : firstExample();
  find("#broken-link").hidden = linked !== null;
  state = linked ?? firstExample();
  buildControls(state, edited, replace);
  refresh();
}

// A page that comes over plain HTTP from another machine has no `navigator.clipboard`.
function copyTheOldWay(text) {
  const put = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", put);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", put);
  return copied;
}

async function copyLink() {
  saveAddress();
  const copied = await (navigator.clipboard?.writeText(location.href).then(() => true, () => false) ?? copyTheOldWay(location.href));
  find("#share span").textContent = copied ? "Copied." : "The browser does not allow that here. Copy the address from its address bar.";
}

export function startPlanner() {
  panels = Object.entries(PANELS).map(([name, options]) => panel(name, options));
  find("#presets").append(...Object.entries(PRESETS).map(([title, preset]) =>
    button(title, () => replace((next) => Object.assign(next, structuredClone(preset))))));
  find("#controls").addEventListener("submit", (event) => event.preventDefault());
  find("#link").addEventListener("click", copyLink);
  find("#planner-view").addEventListener("retry", refresh);
  addEventListener("click", (event) => event.target.closest("a") && saveAddress()); // so that Back finds the last edit
  whenTheKeyChanges(refresh);

  let width = find("#results").clientWidth;
  addEventListener("resize", () => width !== (width = find("#results").clientWidth) && refresh());
  // The answer stays at the top of the window, and nothing may be scrolled to a place behind it.
  new ResizeObserver(() =>
    document.documentElement.style.setProperty("--answer-height", `${find("#answer").offsetHeight}px`)).observe(find("#answer"));
  return openAddress;
}
