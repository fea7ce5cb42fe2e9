// The replies of /bayes-risk and /plan, as sentences and tables.

import { html, noted, number, percent, quoted, strong, table } from "../dom.js";
import { toApi, withUnit } from "./quantities.js";

const NAMING = "once a few labels say which class is which";
const MOST_OPTIONS = 6;
const ACTIONS = {
  label_existing: (rows, task) => `label ${number(rows)} of the unlabelled rows of ${task}`,
  add_labeled: (rows, task) => `add ${number(rows)} labelled ${rows === 1 ? "row" : "rows"} to ${task}`,
  add_unlabeled: (rows, task) => `add ${number(rows)} unlabelled ${rows === 1 ? "row" : "rows"} to ${task}`,
};

export function sentence(reply, state) {
  const task = reply.tasks[state.focus];
  const [name, risk, alone] = [quoted(task.name), percent(task.risk), percent(task.risk_alone)];
  if (!task.feasible) return [`With this data no method beats guessing on ${name}, which gets `, strong(risk), " of future rows wrong."];
  const others = reply.tasks.length === 2 ? "the other task" : "the other tasks";
  return [
    `On ${name}, the best possible classifier gets `, strong(risk), ` of future rows wrong${task.up_to_label_swap ? `, ${NAMING}` : ""}.`,
    reply.tasks.length < 2 ? "" : risk === alone ? ` It gains nothing from ${others}.` : ` Without ${others} it would be ${alone}.`,
    task.hard_phase ? ` But no fast method is known to get below ${percent(task.risk_message_passing)}.` : "",
  ];
}

export function riskTable(reply) {
  return [table(["Task", "Together", "Alone", "Endless labels", "Guessing"], reply.tasks.map((task) => [
    task.name,
    noted(percent(task.risk), task.feasible ? task.up_to_label_swap && NAMING : "no better than guessing",
      task.hard_phase && `${percent(task.risk_message_passing)} by any known fast method`),
    ...[task.risk_alone, task.risk_oracle, task.risk_guessing].map(percent),
  ]))];
}

export function planAnswer(reply, state) {
  const [name, target] = [quoted(reply.task), withUnit("target", state.target)];
  const say = (...parts) => html("p", { class: "verdict" }, parts);
  if (reply.current_risk <= toApi("target", state.target)) {
    return [say(`${name} meets the target of ${target} already, at ${percent(reply.current_risk)}. It needs no more data.`)];
  }
  const reaching = reply.options.filter((option) => option.reachable);
  if (!reaching.length) {
    const floor = Math.min(...reply.options.map((option) => option.risk));
    return [say(`No amount of rows or labels gets ${name} to ${target}. Its floor is `, strong(percent(floor)),
      ". To go lower, find columns that tell the classes apart better.")];
  }
  const step = (option) => ACTIONS[option.action](option.n_rows, quoted(option.task));
  const rest = reaching.length > MOST_OPTIONS ? "The other ways cost more." : reaching.length < reply.options.length && "No other single step gets there.";
  return [
    say(`To get ${name} to ${target}, `, strong(step(reaching[0])), `. That costs ${number(reaching[0].cost)}.`,
      reaching[0].up_to_label_swap && " A few labels must then still say which class is which."),
    table(["Each of these is enough", "Cost", "Error"], reaching.slice(0, MOST_OPTIONS).map((option) =>
      [step(option), number(option.cost), noted(percent(option.risk), option.up_to_label_swap && NAMING)])),
    ...(rest ? [html("p", { class: "help" }, rest)] : []),
  ];
}
