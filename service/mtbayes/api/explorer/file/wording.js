// The replies about a fitted task, as sentences and bars for someone who knows no statistics.

import { counted, html, noted, number, quoted, shortened, strong, table } from "../dom.js";
import { help, paragraph } from "./parts.js";

const ALIKE = 0.3; // a correlation of tasks that is worth naming
const MOST_DRIVERS = 8;
const MOST_CLASSES = 12;

// These are estimates, so they get no more digits than they deserve.
export function roughly(share) {
  if (share < 0.0005) return "under 0.1%";
  return `${(100 * share).toFixed(share < 0.0995 || (share > 0.99 && share < 0.9995) ? 1 : 0)}%`;
}

// Whether an error is lower by at least this share of the other, and visibly so.
const isLower = (error, other, share) => error <= (1 - share) * other && roughly(error) !== roughly(other);
const range = ([low, high]) => `between ${roughly(low)} and ${roughly(high)}`;

// Each row is a name, a length, the text beside it, and whether it is the one to notice.
function bars(rows) {
  const longest = Math.max(...rows.map(([, length]) => length));
  return html("div", { class: "bars" }, rows.map(([name, length, text, stressed]) => {
    const bar = html("span", { class: stressed ? "bar stressed" : "bar" });
    bar.style.width = `${(100 * length) / (longest || 1)}%`;
    return [html("span", {}, name), html("span", { class: "track" }, bar), html("span", {}, text)];
  }));
}

const errorBars = (...rows) => bars(rows.map(([name, error], at) => [name, error, roughly(error), at === 0]));

// With costs, a model makes more mistakes on purpose, so its error is not set against that of guessing.
function verdict(task, hasCosts) {
  if (!task.learnable) return "It has found nothing that tells the labels apart.";
  if (hasCosts) return `At your costs, its mistakes come to about ${task.expected_cost.toLocaleString("en", { maximumSignificantDigits: 2 })} a row.`;
  if (!isLower(task.expected_error, task.baseline_error, 0.1)) return "That is little or no better than guessing.";
  return task.expected_error_interval[1] < task.baseline_error ? "That is clearly better than guessing." : "That is probably better than guessing.";
}

export function headline(task, { isAlone, hasCosts, before }) {
  const added = before ? task.n_labeled - before.n_labeled : 0;
  return [
    isAlone ? "On new rows" : `On new rows of ${quoted(task.name)}`, ", expect the model to get about ", strong(`${roughly(task.expected_error)} wrong`), ". ",
    verdict(task, hasCosts),
    added > 0 && ` Before your ${counted(added, "new label")}, the estimate was ${roughly(before.expected_error)}.`,
    added > 0 && isLower(before.expected_error, task.expected_error, 0) && " New labels also test the model, so the estimate can rise.",
  ];
}

export function quality(task) {
  const share = (value) => (value === null ? "–" : roughly(value));
  const note = task.note?.replace(/The model barely beats.*/, "").trim(); // the headline says that
  return [
    paragraph(`The share of rows that it gets wrong is very likely ${range(task.expected_error_interval)}. Guessing means always giving the commonest label.`),
    errorBars(["This model", task.expected_error], ["Guessing", task.baseline_error]),
    note && html("p", { class: "notice" }, note),
    table(["Label", "Of such rows, it finds", "When it says so, it is right"], task.classes.slice(0, MOST_CLASSES).map((one) =>
      [shortened(one.label, 60), share(one.expected_recall), noted(share(one.expected_precision), one.expected_precision === null && "it never says so")])),
    task.classes.length > MOST_CLASSES && help(`And ${task.classes.length - MOST_CLASSES} more labels.`),
    task.n_unlabeled === 0 && help("This holds for new rows that are like those in your file."),
  ];
}

export function borrowing({ tasks, correlation_matrix: correlations }, at) {
  if (tasks.length < 2) {
    return paragraph("There is only one task. If your rows fall into groups, such as shops or years, choose that column as the task, and each group gets its own report.");
  }
  const { expected_error: together, expected_error_alone: alone } = tasks[at];
  const others = tasks.map(({ name }, other) => ({ name, likeness: correlations[at][other] })).filter((_, other) => other !== at);
  const closest = others.reduce((best, one) => (Math.abs(one.likeness) > Math.abs(best.likeness) ? one : best));
  return [
    isLower(together, alone, 0.05)
      ? paragraph("They spare it ", strong(`${Math.round(100 - (100 * together) / alone)}% of its mistakes`), `. From its own rows alone, it would get ${roughly(alone)} wrong.`)
      : paragraph(strong("Little or nothing."), ` It would do ${isLower(alone, together, 0.05) ? "at least" : "about"} as well from its own rows alone.`),
    errorBars(["With the others", together], ["Alone", alone]),
    closest.likeness >= ALIKE && others.length > 1 && paragraph(`It is most like ${quoted(closest.name)}.`),
    closest.likeness <= -ALIKE && paragraph(`It works the opposite way to ${quoted(closest.name)}.`),
  ];
}

const isClear = (column) => column.importance > 2 * column.standard_error;

// Where a task has too few labels to show what matters, the task with the most speaks for it.
export function drivers(measured, tasks, at) {
  const largest = tasks.reduce((best, task, other) => (task.n_labeled > tasks[best].n_labeled ? other : best), at);
  const shown = [at, largest].find((which) => measured[which].columns.some(isClear));
  if (shown === undefined) {
    return paragraph(strong("No column stands out."), " There may be too few labels to tell, or several columns may say the same thing.");
  }
  const { name, columns } = measured[shown];
  const listed = [...columns.filter(isClear), ...columns.filter((column) => !isClear(column))].slice(0, MOST_DRIVERS);
  return [
    paragraph(shown === at ? "It" : `This task’s own labels do not show that. In ${quoted(name)}, which has more, the model`,
      " leans most on ", strong(quoted(listed[0].name)), "."),
    bars(listed.map((column) => [shortened(column.name, 60), Math.max(column.importance, 0), "", isClear(column)])),
    help("A bar is how much worse the model gets when that column is shuffled. ", !listed.every(isClear) && "A grey one may be chance. ",
      "It shows what the model uses, not what causes the answer."),
  ];
}

export function moreLabels(curve, task) {
  if (!task.learnable) return paragraph("No gain can be promised before the model finds a first sign of a pattern. More labels may show one, or other columns.");
  const now = task.expected_error;
  const ahead = curve.points.find((point) => point.n_labels >= 4 * curve.n_labels && isLower(point.expected_error, now, 0.05));
  const floor = `With endless labels it would still get about ${roughly(curve.error_floor)} wrong; only better columns get past that.`;
  return ahead
    ? paragraph("Some ", strong(counted(ahead.n_labels - curve.n_labels, "more label")), ` would take it from ${roughly(now)} wrong to about `,
      strong(roughly(ahead.expected_error)), `. ${floor}`)
    : paragraph(strong("Little."), ` ${floor}`);
}

export function goalAnswer({ options, current_risk: now }, goal) {
  const needed = options.find((option) => option.action === "add_labeled");
  if (needed.n_rows === 0) return "None: it is there already.";
  if (needed.reachable) {
    const more = strong(`About ${number(needed.n_rows)} more`);
    return now <= goal ? ["It is probably there already. ", more, " would make that four chances in five."] : [more, ", for four chances in five of getting there."];
  }
  if (now <= goal) return "It is probably there already, but no number of labels makes that sure.";
  return needed.risk <= goal ? "It may get there, but that cannot be promised for any number." : "More labels alone are not expected to get there.";
}
