// What the user has chosen and the server has answered. It is kept for the tab, so a reload loses only the file's bytes.
// What is keyed by a column or a label is a list of pairs, since those may be any text.

const STORED = "mtbayes-file";
export const ROLES = ["label", "task", "id"];
// The upload's option that gives a column each type.
const TYPE_OPTIONS = { number: "numeric", category: "categorical", date: "date", text: "text", ignored: "ignore" };

// How to read a file: the column of each role ("" for none), the types set by hand, and the upload's other options.
export const defaultReading = () => ({ roles: {}, types: [], options: {} });

export const state = {
  source: null, // the file's name, size and time of last change, and whether it is the sample
  reading: defaultReading(),
  read: null, // the last upload that was accepted: its `reading`, `dataset`, `firstRows`, and the columns' `names`
  costs: [],
  labels: {}, // those given on the page, by `labelsKey()` and then by row
  fitted: null, // the last fit: its `reply`, and what it was made from
  focus: 0, // the task whose findings are shown
  ...JSON.parse(sessionStorage.getItem(STORED)),
};

const listeners = [];

// Calls `draw` now, and after each update that changes what `watched` returns.
export function watch(watched, draw) {
  let last;
  const check = () => last !== (last = JSON.stringify(watched() ?? null)) && draw();
  listeners.push(check);
  check();
}

export function update(change) {
  change(state);
  try {
    sessionStorage.setItem(STORED, JSON.stringify(state));
  } catch {
    sessionStorage.setItem(STORED, JSON.stringify({ labels: state.labels })); // a very wide table does not fit
  }
  listeners.forEach((check) => check());
}

export const withPair = (pairs, key, value) => [...new Map(pairs).set(key, value)];

export function uploadQuery({ roles, types, options }) {
  const hasRole = (name) => Object.values(roles).includes(name);
  return [
    ...Object.entries({ ...options, ...roles }).filter(([, value]) => value !== ""),
    ...types.filter(([name]) => !hasRole(name)).map(([name, type]) => [TYPE_OPTIONS[type], name]),
  ];
}

export const columnOf = (role) => state.read.firstRows.columns.find((column) => column.role === role)?.name ?? "";

// A label holds for as long as its row's position and its column mean the same.
function labelsKey() {
  const { header, sheet, quotes } = state.read.reading.options;
  return JSON.stringify([state.source, columnOf("label"), header || "", sheet || "", quotes || ""]);
}

export const givenLabels = () => (state.read ? (state.labels[labelsKey()] ??= {}) : {});

export const classes = () => state.read?.dataset.class_counts.map(({ label }) => label) ?? [];
export const costOf = (label) => (new Map(state.costs).has(label) ? new Map(state.costs).get(label) : 1);
export const missCosts = () => classes().map((label) => ({ label, cost: costOf(label) })).filter(({ cost }) => cost !== 1);

// Whether the file has been read in the way that is on screen.
export const isRead = () => state.read !== null && JSON.stringify(state.read.reading) === JSON.stringify(state.reading);
// What a fit rests on, beside the labels given here.
export const basis = () => JSON.stringify([state.read?.dataset.dataset_id, missCosts()]);
export const currentModel = () => (isRead() && state.fitted?.basis === basis() ? state.fitted.reply.model_id : null);
export const focusedTask = () => state.fitted.reply.tasks[state.focus];
