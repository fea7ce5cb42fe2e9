// The last step: the rows that the model would learn most from, for the user to label, and the refit.

import { post, send } from "../api.js";
import { button, counted, fill, find, html, number, quoted, shortened } from "../dom.js";
import { activity } from "./activity.js";
import { fit, withLabels } from "./fitting.js";
import { cellText, paragraph, select } from "./parts.js";
import { sample, SAMPLE_ROLES } from "./sample.js";
import { currentModel, focusedTask, givenLabels, state, update, watch } from "./state.js";
import { saveCsv, stem } from "./transfer.js";

const BATCH = 10;
const MOST_CELLS = 30; // of a row
const MOST_RADIOS = 6;
const suggesting = activity(find("#suggesting"));
const saving = activity(find("#saving"));
let suggested = null; // the rows, with their cells

function give(row, label) {
  update(() => (label === undefined ? delete givenLabels()[row] : (givenLabels()[row] = label)));
}

function labelChooser(row, title) {
  const choices = [...state.fitted.reply.classes.map((label) => [label, shortened(label, 60)]), [undefined, "Not sure"]];
  const given = givenLabels()[row];
  if (choices.length > MOST_RADIOS) return select({ "aria-label": `Label of ${title}` }, choices, given, (label) => give(row, label));
  return choices.map(([label, words]) => html("label", {},
    html("input", { type: "radio", name: `row-${row}`, checked: label === given, onchange: () => give(row, label) }), words));
}

function rowCard(row, at) {
  const withRole = (role) => suggested.columns.filter((column) => column.role === role);
  const [id, task] = ["id", "task"].map((role) => withRole(role)[0]?.cells[at]);
  const [title, cells] = [id == null ? `Row ${number(row + 1)} of the data` : shortened(id, 60), [...withRole("ignored"), ...withRole("feature")]];
  return html("div", { class: "row", role: "group", "aria-label": title },
    html("h3", {}, title, task != null && html("small", {}, shortened(task, 60))),
    html("dl", {}, cells.slice(0, MOST_CELLS).map((column) =>
      html("div", {}, html("dt", {}, shortened(column.name, 60)), html("dd", {}, cellText(column.cells[at], 2000)))),
    cells.length > MOST_CELLS && html("div", {}, html("dt", {}, "Not shown"), html("dd", {}, counted(cells.length - MOST_CELLS, "column")))),
    html("div", { class: "answers" }, labelChooser(row, title)));
}

function drawRows() {
  const whose = state.fitted.reply.tasks.length < 2 ? "" : focusedTask().n_unlabeled ? ` of ${quoted(focusedTask().name)}` : " of other tasks";
  fill(find("#suggested"),
    paragraph(`Of the rows${whose} that have no label, the model would learn most from these. Label those that you can, and fit again.`),
    suggested.rows.map(rowCard));
}

function lookUpTheSample() {
  const { outcomes } = sample();
  suggested.rows.forEach((row) => give(row, outcomes[row]));
  drawRows();
}

function saveLabels() {
  saving.run("Preparing the file…", async (signal) => {
    const query = Object.keys(givenLabels()).map((row) => ["rows", row]);
    const { dataset_id } = await withLabels(givenLabels(), signal);
    saveCsv(await send(`datasets/${dataset_id}/rows`, { query, csv: true, signal }), `${stem(state.source.name)}-labels.csv`);
  });
}

function drawActions() {
  if (!currentModel()) return;
  const [given, used] = [givenLabels(), state.fitted.labels];
  const fresh = Object.keys({ ...given, ...used }).filter((row) => given[row] !== used[row]).length;
  const total = Object.keys(given).length;
  fill(find("#labelling > .actions"),
    (suggested || fresh > 0) && button(fresh ? `Fit again with ${counted(fresh, "new label")}` : "Fit again", (event) => fit(event.target),
      { id: "refit", class: "primary", disabled: !fresh }),
    suggested && state.source.isSample && state.reading.roles.label === SAMPLE_ROLES.label && button("Fill in the sample’s true answers", lookUpTheSample, { id: "look-up" }),
    total > 0 && button(`Download your ${counted(total, "label")}`, saveLabels, { id: "save-labels" }),
    total > 0 && html("span", { class: "help" }, "They are forgotten when you close this tab."));
}

function suggest() {
  find("#labelling").hidden = !currentModel();
  suggested = null;
  suggesting.stop();
  fill(find("#suggested"));
  if (!currentModel()) return;
  drawActions();
  if (state.fitted.reply.tasks.every((task) => task.n_unlabeled === 0)) {
    return fill(find("#suggested"), paragraph("Every row has a label. If your file also has rows with the label left empty, the most useful of them are listed here."));
  }
  suggesting.run("Picking rows…", async (signal) => {
    const request = { model_id: currentModel(), count: BATCH, ...(focusedTask().n_unlabeled > 0 && { task: focusedTask().name }) };
    const { rows } = await post("suggest-labels", request, { signal });
    suggested = await send(`datasets/${state.fitted.datasetId}/rows`, { query: rows.map((row) => ["rows", row]), signal });
    drawRows();
    drawActions();
  });
}

export function startLabelling() {
  watch(() => [currentModel(), state.focus], suggest);
  watch(givenLabels, drawActions);
}
