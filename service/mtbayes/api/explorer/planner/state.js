// What is on screen, as the link holds it and as the API takes it.

import { PRICES, QUANTITIES, SWEPT, toApi } from "./quantities.js";

export const ALL_TASKS = -1;
export const MOST_TASKS = 10;
export const TASK_FIELDS = ["labeled", "unlabeled", "snr", "label_noise", "positive_share"];

// `similarities` has a task's similarity to each of those before it.
const task = (name, snr, labeled, unlabeled, similarities = [], more = {}) =>
  ({ name, snr, labeled, unlabeled, label_noise: 0, positive_share: 50, similarities, ...more });
const axis = (parameter, task, start, stop) => ({ parameter, task, start, stop });
const common = {
  dimension: 1000, n_classes: 2, center_known: false, focus: 0, label_existing: 4, add_labeled: 5, add_unlabeled: 1,
};

export const PRESETS = {
  "A new task beside a labelled one": {
    ...common, tasks: [task("new", 4, 0, 100), task("old", 4, 200, 0, [70])], target: 7,
    x: axis("correlation", ALL_TASKS, 0, 100), y: axis("labeled", 1, 0, 1000),
  },
  "No labels at all": {
    ...common, tasks: [task("first", 0.95, 0, 1000), task("second", 0.95, 0, 1000, [70])], target: 30,
    x: axis("correlation", ALL_TASKS, 0, 100), y: axis("snr", ALL_TASKS, 0.6, 1.2),
  },
  "Labels elsewhere, or more rows?": {
    ...common, tasks: [task("target", 0.9, 0, 1000), task("related", 0.9, 100, 0, [80])], target: 30,
    x: axis("labeled", 1, 0, 1000), y: axis("unlabeled", 0, 500, 2000),
  },
  "A rare class, and some wrong labels": {
    ...common, tasks: [task("fraud", 3, 300, 1000, [], { positive_share: 10, label_noise: 5 })], target: 3,
    x: axis("label_noise", ALL_TASKS, 0, 40), y: axis("labeled", ALL_TASKS, 0, 1000),
  },
};

export const firstExample = () => structuredClone(Object.values(PRESETS)[0]);

export const toHash = (state) => `#planner=${encodeURIComponent(JSON.stringify(state))}`;

// Null if the link is broken. Its numbers may be wrong, as a user's may be: checks.js sees to them.
export function fromHash(hash) {
  const isNumber = (value) => value === null || typeof value === "number";
  try {
    const state = JSON.parse(decodeURIComponent(hash.replace(/^#planner=/, "")));
    const isTask = (one, at) => typeof one.name === "string" && one.similarities.length === at
      && [...TASK_FIELDS.map((field) => one[field]), ...one.similarities].every(isNumber);
    const isIndex = (at) => Number.isInteger(at) && at in state.tasks;
    const isAxis = (one) => SWEPT.includes(one.parameter) && (one.task === ALL_TASKS || isIndex(one.task))
      && [one.start, one.stop].every(isNumber);
    const isWhole = state.tasks.length <= MOST_TASKS && state.tasks.every(isTask) && isIndex(state.focus)
      && [state.x, state.y].every(isAxis) && typeof state.center_known === "boolean"
      && ["dimension", "n_classes", "target", ...PRICES].every((field) => isNumber(state[field]));
    return isWhole ? state : null;
  } catch {
    return null;
  }
}

export function addTask(state) {
  let count = state.tasks.length + 1;
  while (state.tasks.some(({ name }) => name === `task ${count}`)) count += 1;
  // Half as similar to each task as the first one is, which never contradicts the other pairs.
  const similarities = state.tasks.map((other, at) => Math.trunc((at ? other.similarities[0] : 100) / 2));
  state.tasks.push(task(`task ${count}`, state.tasks[0].snr, 100, 0, similarities));
}

export function removeTask(state, index) {
  state.tasks.splice(index, 1);
  for (const later of state.tasks.slice(index)) later.similarities.splice(index, 1);
  const moved = (at, ifRemoved) => (at === index ? ifRemoved : at - (at > index));
  state.focus = moved(state.focus, 0);
  for (const [one, other] of [[state.x, state.y], [state.y, state.x]]) {
    one.task = moved(one.task, ALL_TASKS);
    if (one.parameter === "correlation" && state.tasks.length < 2) {
      sweepOver(one, other.parameter === "unlabeled" ? "labeled" : "unlabeled");
    }
  }
}

export function sweepOver(axis, parameter) {
  const [start, stop] = QUANTITIES[parameter].slider;
  Object.assign(axis, { parameter, start, stop });
}

export const similarityMatrix = ({ tasks }) =>
  tasks.map((one, row) => tasks.map((other, column) =>
    toApi("correlation", row === column ? 100 : row > column ? one.similarities[column] : other.similarities[row])));

export const isSwept = (axis, taskIndex) => axis.task === ALL_TASKS || axis.task === taskIndex;

// Where the present state lies on an axis. Null if the tasks that it sets differ in that.
export function currentValue(state, axis) {
  const values = new Set(state.tasks.flatMap((one, at) => (axis.parameter === "correlation"
    ? one.similarities.filter((_, other) => isSwept(axis, at) || isSwept(axis, other))
    : isSwept(axis, at) ? [one[axis.parameter]] : [])));
  return values.size === 1 ? [...values][0] : null;
}

// Defaults are left out, so that the curl line stays short.
export function specification(state) {
  const tasks = state.tasks.map(({ name, snr, labeled, unlabeled, label_noise, positive_share }) => ({
    name, snr, labeled, unlabeled,
    ...(label_noise > 0 && { label_noise: toApi("label_noise", label_noise) }),
    ...(positive_share !== 50 && { positive_share: toApi("positive_share", positive_share) }),
  }));
  const matrix = similarityMatrix(state);
  return {
    dimension: state.dimension,
    ...(state.n_classes > 2 && { n_classes: state.n_classes }),
    ...(state.center_known && { center_known: true }),
    ...(tasks.length === 2 && { correlation: matrix[1][0] }),
    ...(tasks.length > 2 && { correlation_matrix: matrix }),
    tasks,
  };
}

export function planRequest(state) {
  const costs = Object.fromEntries(PRICES.map((action) => [action, state[action]]));
  const task = state.tasks[state.focus].name;
  return { specification: specification(state), task, target_risk: toApi("target", state.target), costs };
}

export function sweepRequest(state, axes, steps) {
  const swept = ({ parameter, task, start, stop }) => ({
    parameter, ...(task !== ALL_TASKS && { tasks: [state.tasks[task].name] }),
    start: toApi(parameter, start), stop: toApi(parameter, stop), steps,
  });
  return { specification: specification(state), axes: axes.map(swept) };
}
