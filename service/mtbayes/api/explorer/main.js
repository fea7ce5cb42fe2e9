// The page. Each view has a folder, a <main> and a link of its own; they share api.js, chart.js and dom.js.

import { find } from "./dom.js";
import { startFile } from "./file/view.js";
import { startPlanner } from "./planner/view.js";

// Each starts its view, when that is first shown, and returns what to call whenever the address leads there.
const VIEWS = { planner: startPlanner, file: startFile };
const started = {};

function openAddress() {
  const wanted = Object.keys(VIEWS).find((name) => location.hash === `#${name}`) ?? "planner";
  for (const name of Object.keys(VIEWS)) {
    find(`#${name}-view`).hidden = name !== wanted;
    find(`#to-${name}`).setAttribute("aria-current", name === wanted && "page");
  }
  (started[wanted] ??= VIEWS[wanted]())();
}

addEventListener("popstate", openAddress);
openAddress();
