// What is on screen, as the link holds it and as the API takes it.

export const ALL_TASKS = -1;

const task = (name, snr, alpha, eta) => ({ name, snr, alpha, eta });
const axis = (parameter, task, start, stop) => ({ parameter, task, start, stop });
const common = { dimension: 1000, focus: 0 };

export const PRESETS = {
  "Figure 1: the phase transition": {
    ...common, tasks: [task("first", 0.95, 1, 0), task("second", 0.95, 1, 0)], correlation: 0.7, target: 0.3,
    x: axis("correlation", ALL_TASKS, 0, 1), y: axis("snr", ALL_TASKS, 0.6, 1.2),
  },
  "Figure 2: a labelled neighbour": {
    ...common, tasks: [task("new", 4, 0.1, 0), task("old", 4, 0.2, 1)], correlation: 0.7, target: 0.07,
    x: axis("correlation", ALL_TASKS, 0, 1), y: axis("alpha", 1, 0.05, 2),
  },
  "Figure 3: labels or more rows": {
    ...common, tasks: [task("target", 0.9, 1, 0), task("related", 0.9, 0.1, 1)], correlation: 0.8, target: 0.3,
    x: axis("alpha", 1, 0, 1), y: axis("alpha", 0, 1, 2),
  },
};

export const toHash = (state) => `#${encodeURIComponent(JSON.stringify(state))}`;

export function fromHash(hash) {
  const first = structuredClone(Object.values(PRESETS)[0]);
  try {
    const saved = JSON.parse(decodeURIComponent(hash.slice(1)));
    const tasks = saved.tasks.slice(0, 100).map((one) => task(String(one.name), one.snr, one.alpha, one.eta));
    const state = { ...first, ...saved, tasks, x: { ...saved.x }, y: { ...saved.y } };
    return tasks.length ? withValidChoices(state) : first;
  } catch {
    return first;
  }
}

// After tasks come or go, the choices among them must still exist.
export function withValidChoices(state) {
  if (!state.tasks[state.focus]) state.focus = 0;
  for (const [chosen, other] of [[state.x, state.y], [state.y, state.x]]) {
    if (!state.tasks[chosen.task]) chosen.task = ALL_TASKS;
    if (chosen.parameter === "correlation" && state.tasks.length < 2) {
      Object.assign(chosen, axis(other.parameter === "alpha" ? "snr" : "alpha", ALL_TASKS, 0.05, 3));
    }
  }
  return state;
}

export function requests(state) {
  const { tasks, correlation, dimension } = state;
  const specification = { tasks, ...(tasks.length > 1 && { correlation }), dimension };
  const swept = ({ parameter, task, start, stop }, steps) =>
    ({ parameter, ...(task !== ALL_TASKS && { tasks: [tasks[task].name] }), start, stop, steps });
  return {
    risks: ["bayes-risk", specification],
    plan: ["plan", { specification, task: tasks[state.focus].name, target_risk: state.target }],
    curve: ["sweep", { specification, axes: [swept(state.x, 121)] }],
    map: ["sweep", { specification, axes: [swept(state.x, 100), swept(state.y, 100)] }],
  };
}
