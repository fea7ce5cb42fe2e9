// The second step: what there is to learn from, the costs of mistakes, and the fit as a job.

import { post, runJob } from "../api.js";
import { button, counted, fill, find, html, number, quoted, strong } from "../dom.js";
import { activity } from "./activity.js";
import { setOption } from "./columns.js";
import { chips, paragraph, question } from "./parts.js";
import { reread } from "./reading.js";
import { namesIn } from "./refusals.js";
import { basis, classes, columnOf, costOf, givenLabels, isRead, missCosts, state, update, watch, withPair } from "./state.js";

const place = html("div", { class: "activity" });
const fitting = activity(place);

// Why there is nothing to fit yet, if so.
function obstacle() {
  const [{ n_rows, n_unlabeled }, name] = [state.read.dataset, columnOf("label")];
  if (!name) return "First choose the label above: the column that holds the answer.";
  if (n_unlabeled === n_rows) return `${quoted(name)} is empty. Fill it in for a few rows of each kind, and choose the file again.`;
  if (classes().length === 1) return `${quoted(name)} is always ${quoted(classes()[0])}. The model needs rows of at least two kinds.`;
  return classes().length ? null
    : `${quoted(name)} has too many different values for a label. The model picks among a few answers, such as yes and no; it does not predict amounts.`;
}

function drawSummary() {
  find("#fitting").hidden = !state.read;
  if (!state.read) return;
  const [{ n_rows, n_unlabeled, class_counts: counts, tasks }, problem] = [state.read.dataset, obstacle()];
  find("#costs").hidden = find("#fit").hidden = problem !== null;
  find("#fit").disabled = !isRead();
  if (problem) return fill(find("#to-fit"), html("p", { class: "notice" }, problem));
  fill(find("#to-fit"),
    paragraph("It will learn to predict ", strong(quoted(columnOf("label"))), ` from ${counted(n_rows - n_unlabeled, "labelled row")}`,
      n_unlabeled > 0 && ` and ${number(n_unlabeled)} without a label`, tasks.length > 1 && `, in ${tasks.length} tasks`, "."),
    chips(counts.map(({ label, count }) => [label, count])));
}

function drawCosts() {
  find("#costs").open ||= missCosts().length > 0;
  fill(find("#costs div"), classes().map((label, at) => {
    const fault = html("p", { class: "fault", id: `cost-${at}-fault` });
    const mark = () => {
      input.setAttribute("aria-invalid", !(costOf(label) > 0));
      fault.textContent = costOf(label) > 0 ? "" : "Enter a number above 0.";
    };
    const oninput = () => {
      update(() => (state.costs = withPair(state.costs, label, Number(input.value))));
      mark();
    };
    const input = html("input", { id: `cost-${at}`, type: "number", step: "any", value: costOf(label), "aria-describedby": fault.id, oninput });
    mark();
    return html("div", {}, html("label", { for: input.id }, `Missing a true ${quoted(label)}`), input, fault);
  }));
}

// A label such as NA may be a class, or mean that there is none.
function doubtfulLabel(detail, start) {
  if (!detail.includes("`unlabeled`")) return [];
  const label = namesIn(detail.split(" looks like")[0])[0] ?? detail.match(/-?\d+/)[0];
  const isNoLabel = () => {
    reread((reading) => setOption(reading, "unlabeled", label));
    find("#fitting h2").focus();
  };
  return question(`What does ${quoted(label)} mean?`,
    !state.reading.options.unlabeled && button("The label is not known", isNoLabel),
    button("It is an answer like the others", () => start({ classes: classes() })));
}

// The data set of the file, with the labels that were given on the page.
export function withLabels(given, signal) {
  const [{ dataset }, labels] = [state.read, Object.entries(given).map(([row, label]) => ({ row: Number(row), label }))];
  return labels.length ? post("datasets/merge", { dataset_ids: [dataset.dataset_id], labels }, { signal }) : dataset;
}

// Fits on the file and the labels given since. The progress is shown under `pressed`, the button that asked for it.
export function fit(pressed, confirmed = state.fitted?.basis === basis() ? state.fitted.confirmed : {}) {
  const wrongCost = find('#costs [aria-invalid="true"]');
  if (wrongCost) {
    find("#costs").open = true;
    return wrongCost.focus();
  }
  if (fitting.isRunning()) return;
  pressed.closest(".actions").after(place);
  const [labels, costs, fittedOn] = [{ ...givenLabels() }, missCosts(), basis()];

  fitting.run("Starting…", async (signal, report) => {
    const dataset = await withLabels(labels, signal);
    const request = { dataset_id: dataset.dataset_id, ...(costs.length > 0 && { miss_costs: costs }), ...confirmed };
    const reply = await runJob(dataset.n_unlabeled ? "fit-semi-supervised" : "fit-supervised", request, signal, ({ status, progress }) =>
      report(status === "queued" ? "Waiting for its turn…" : "Trying several kinds of model, and testing each…", progress));
    update(() => {
      const earlier = state.fitted?.basis === fittedOn ? state.fitted.reply.tasks : null;
      const sizes = reply.tasks.map((task) => task.n_labeled);
      if (!earlier) state.focus = sizes.indexOf(Math.min(...sizes));
      state.fitted = { reply, basis: fittedOn, datasetId: dataset.dataset_id, labels, confirmed, hasCosts: costs.length > 0, before: earlier };
    });
    fitting.stop(); // so that the page has its final height before it scrolls
    find("#findings h2").focus({ preventScroll: true });
    find("#findings").scrollIntoView();
  }, {
    remedies: (detail) => doubtfulLabel(detail, (answer) => (pressed.focus(), fit(pressed, answer))),
    onCancel: () => document.getElementById(pressed.id)?.focus(),
  });
}

export function startFitting() {
  find("#fit").addEventListener("click", (event) => fit(event.target));
  watch(() => [state.read?.dataset.dataset_id, isRead()], drawSummary);
  watch(() => [state.source, classes()], drawCosts);
  watch(basis, fitting.stop);
}
