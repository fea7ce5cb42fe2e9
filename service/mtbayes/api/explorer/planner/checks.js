// What is wrong with the state, field by field, before anything is sent.
// A field is named by its path, such as `tasks.0.snr`, and each check returns [path, what to change] pairs.

import { PRICES, QUANTITIES, withUnit } from "./quantities.js";
import { ALL_TASKS, similarityMatrix, TASK_FIELDS } from "./state.js";

function outOfRange(path, name, value) {
  const { least, most, whole } = QUANTITIES[name];
  if (value !== null && value >= least && value <= most && (!whole || Number.isInteger(value))) return [];
  return [[path, `Enter a ${whole ? "whole " : ""}number from ${withUnit(name, least)} to ${withUnit(name, most)}.`]];
}

export function taskFaults(state) {
  const names = state.tasks.map(({ name }) => name.normalize("NFKC").trim().toLowerCase());
  const faults = [
    ...state.tasks.flatMap((task, at) => [
      ...(names[at] ? [] : [[`tasks.${at}.name`, "Give this task a name."]]),
      ...(names[at] && names.indexOf(names[at]) < at ? [[`tasks.${at}.name`, "Another task has this name. Choose a new one."]] : []),
      ...TASK_FIELDS.flatMap((field) => outOfRange(`tasks.${at}.${field}`, field, task[field])),
      ...task.similarities.flatMap((value, other) => outOfRange(`tasks.${at}.similarities.${other}`, "correlation", value)),
    ]),
    ...["dimension", "n_classes"].flatMap((field) => outOfRange(field, field, state[field])),
  ];
  return faults.length ? faults : [...classFaults(state), ...similarityFaults(state)];
}

function classFaults({ tasks, n_classes }) {
  const useless = 100 - 100 / n_classes;
  const tooNoisy = `Enter less than ${withUnit("label_noise", useless)}, at which a label says nothing.`;
  const uneven = "More than two classes must be of equal size. Enter 50%, or go back to two classes.";
  return tasks.flatMap((task, at) => [
    ...(task.label_noise >= useless ? [[`tasks.${at}.label_noise`, tooNoisy]] : []),
    ...(n_classes > 2 && task.positive_share !== 50 ? [[`tasks.${at}.positive_share`, uneven]] : []),
  ]);
}

// Whether the matrix is positive semidefinite, by Cholesky's method.
function isPossible(matrix) {
  const factor = matrix.map(() => []);
  return matrix.every((cells, row) => cells.slice(0, row + 1).every((cell, column) => {
    const rest = factor[row].reduce((sum, value, at) => sum - value * factor[column][at], cell);
    factor[row].push(row === column ? Math.sqrt(rest + 1e-10) : rest / factor[column][column]);
    return !Number.isNaN(factor[row][column]);
  }));
}

// Each pair that could mend the contradiction by itself is told how. If none can, all are marked.
function similarityFaults(state) {
  if (isPossible(similarityMatrix(state))) return [];
  const pairs = state.tasks.flatMap((task, row) => task.similarities.map((_, column) => {
    const matrix = similarityMatrix(state);
    const allowed = Array.from({ length: 201 }, (_, at) => at - 100).filter((value) => {
      matrix[row][column] = matrix[column][row] = value / 100;
      return isPossible(matrix);
    });
    return { path: `tasks.${row}.similarities.${column}`, allowed };
  }));
  const menders = pairs.filter(({ allowed }) => allowed.length);
  return (menders.length ? menders : pairs).map(({ path, allowed }) => [path, allowed.length
    ? `This contradicts the other pairs. Beside them, it can be from ${allowed[0]}% to ${allowed.at(-1)}%.`
    : "These similarities contradict each other. Bring them closer to 0%."]);
}

export const planFaults = (state) => ["target", ...PRICES].flatMap((field) => outOfRange(field, field, state[field]));

export function axisFaults(state, name) {
  const { parameter, task, start, stop } = state[name];
  const shareATask = [task, state.x.task].includes(ALL_TASKS) || task === state.x.task || parameter === "correlation";
  const [, choiceFault] = [
    [parameter === "correlation" && state.tasks.length < 2, "Similarity needs two tasks. Add one, or vary something else."],
    [parameter === "positive_share" && state.n_classes > 2, "This is for two classes. Vary something else."],
    [name === "y" && parameter === state.x.parameter && shareATask, "The first chart varies this already. Choose something else."],
  ].find(([applies]) => applies) ?? [];
  return [
    ...(choiceFault ? [[`${name}.parameter`, choiceFault]] : []),
    ...outOfRange(`${name}.start`, parameter, start),
    ...outOfRange(`${name}.stop`, parameter, stop),
    ...(start !== null && stop !== null && stop <= start ? [[`${name}.stop`, `Enter more than ${withUnit(parameter, start)}.`]] : []),
  ];
}
