// The page. Each view has a folder and a <main> of its own; they share api.js and dom.js.

import { startPlanner } from "./planner/view.js";

startPlanner();
