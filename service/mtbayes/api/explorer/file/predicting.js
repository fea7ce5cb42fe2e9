// The fourth step: predictions for the file's own rows or for another file, to look at and to download.

import { post, send } from "../api.js";
import { button, counted, fill, find, html, noted, number, quoted, shortened, strong, table } from "../dom.js";
import { activity } from "./activity.js";
import { chips, help, paragraph, select } from "./parts.js";
import { optionQuestions } from "./refusals.js";
import { columnOf, currentModel, state, watch } from "./state.js";
import { acceptFiles, copyOf, saveCsv, stem } from "./transfer.js";
import { roughly } from "./wording.js";

const PREVIEWED = 8;
const FILE_OPTIONS = ["header", "decimal", "date_order", "encoding", "quotes", "sheet"];
const IN_ORDER = "The download has a line for each row that is not empty, in the same order, to paste beside them.";
const predicting = activity(find("#predicting .activity"));

function drawPredictions({ labels, classes, probabilities, ids, rows, warnings }, note, download) {
  const counts = new Map(classes.map((label) => [label, 0]));
  labels.forEach((label) => counts.set(label, counts.get(label) + 1));
  const name = (at) => (ids?.[at] != null ? shortened(ids[at], 60) : noted(number((rows?.[at] ?? at) + 1), !ids && rows && `${rows[at]} in the download`));
  const line = (label, at) => [name(at), shortened(label, 60), roughly(Math.min(probabilities[at][classes.indexOf(label)], 0.999))];
  fill(find("#predictions"),
    warnings.map((warning) => html("p", { class: "notice" }, warning)),
    paragraph("For ", strong(counted(labels.length, "row")), ", it predicts:"), chips([...counts]),
    table([ids ? "Row name" : "Row of the data", "Prediction", "Chance that it is right"], labels.slice(0, PREVIEWED).map(line)),
    help(labels.length > PREVIEWED && `These are the first ${PREVIEWED}. `, note),
    html("p", { class: "actions" }, button("Download the predictions", download, { class: "primary" })));
}

// `ask(options)` calls a route that gives predictions, as JSON or as CSV.
function predict(name, note, ask, remedies) {
  fill(find("#predictions"));
  const download = () => predicting.run("Preparing the file…", async (signal) =>
    saveCsv(await ask({ signal, csv: true }), `${stem(name)}-predictions.csv`));
  predicting.run("Predicting…", async (signal) => drawPredictions(await ask({ signal }), note, download), { remedies });
}

function predictUnlabelled() {
  fill(find("#new-task"));
  predict(state.source.name, "In the download, “row” counts the rows of data from 0.", (options) => send(`models/${currentModel()}/labels`, options));
}

function predictEveryRow() {
  fill(find("#new-task"));
  predict(state.source.name, `${IN_ORDER} The model has seen the labelled rows, so it does better on them than it will on new ones.`,
    (options) => post("predict", { model_id: currentModel(), dataset_id: state.fitted.datasetId }, options));
}

function predictFile(file) {
  const [bytes, chosen, { tasks }] = [copyOf(file), {}, state.fitted.reply];
  const query = () => Object.entries({ model_id: currentModel(), unknown_task: "borrow", ...chosen }).filter(([, value]) => value !== "");
  const run = () => predict(file.name, IN_ORDER, async (options) => send("predict/file", { body: await bytes, query: query(), ...options }),
    (detail) => optionQuestions(detail, (...choice) => (choose(...choice), find("#predict-file").focus()), FILE_OPTIONS));
  const choose = (option, value) => {
    chosen[option] = value;
    run();
  };
  const choices = [["", `As in its column ${quoted(columnOf("task"))}`], ...tasks.map(({ name }) => [name, shortened(name, 60)])];
  fill(find("#new-task"), paragraph(strong(file.name)),
    tasks.length > 1 && html("label", {}, "The task of its rows ", select({}, choices, "", (name) => choose("task", name))));
  run();
}

function showModel() {
  find("#predicting").hidden = !currentModel();
  predicting.stop();
  ["#new-task", "#predictions"].forEach((place) => fill(find(place)));
  if (!currentModel()) return;
  const unlabelled = state.fitted.reply.tasks.reduce((sum, task) => sum + task.n_unlabeled, 0);
  fill(find("#predicting > .actions"),
    unlabelled > 0 && button(`For the ${counted(unlabelled, "row")} without a label`, predictUnlabelled),
    button("For every row of this file", predictEveryRow),
    button("For another file…", () => find("#new-file-input").click(), { id: "predict-file" }));
}

export function startPredicting() {
  acceptFiles(find("#new-file-input"), find("#predicting"), predictFile);
  watch(currentModel, showModel);
}
