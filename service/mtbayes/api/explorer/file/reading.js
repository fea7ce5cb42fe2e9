// The first step: take a file, and upload it again whenever the user changes how it is to be read.

import { send } from "../api.js";
import { button, counted, fill, find, html, strong } from "../dom.js";
import { activity } from "./activity.js";
import { drawColumns, drawOptions, drawRoles, setOption, setType } from "./columns.js";
import { help, paragraph } from "./parts.js";
import { columnQuestions, optionQuestions } from "./refusals.js";
import { sample, SAMPLE_NAME, SAMPLE_ROLES } from "./sample.js";
import { columnOf, defaultReading, givenLabels, isRead, ROLES, state, update, uploadQuery, watch } from "./state.js";
import { acceptFiles, copyOf, saveCsv } from "./transfer.js";

const uploading = activity(find("#reading .activity"));
let bytes = state.source?.isSample ? sample().file : null; // or a promise of them

function open(file, isSample = false) {
  const source = { name: file.name, size: file.size, changed: file.lastModified, isSample };
  const [isNew, labelled] = [JSON.stringify(source) !== JSON.stringify(state.source), Object.keys(givenLabels()).length];
  const warning = `You have labelled ${counted(labelled, "row")} here, which will not carry over to a new or changed file. Go on?`;
  if (isNew && labelled > 0 && !state.source.isSample && !confirm(warning)) return;
  bytes = copyOf(file);
  update(() => {
    // A file of the same name is most likely the same one, corrected.
    if (source.name !== state.source?.name) Object.assign(state, { reading: defaultReading(), costs: [] });
    if (isNew) Object.assign(state, { read: null, fitted: null });
    if (isSample) state.reading.roles = { ...SAMPLE_ROLES };
    state.source = source;
  });
  upload();
}

function upload() {
  const reading = structuredClone(state.reading);
  draw();
  uploading.run("Reading the file…", async (signal) => {
    const dataset = await send("datasets", { body: await bytes, query: uploadQuery(reading), signal });
    const firstRows = await send(`datasets/${dataset.dataset_id}/rows`, { signal });
    // The columns keep their order, though the reply puts those with a role apart.
    const withRoles = firstRows.columns.filter(({ role }) => ROLES.includes(role));
    const now = new Set([...withRoles, ...dataset.column_types].map(({ name }) => name));
    const names = [...new Set([...(state.read?.names.filter((name) => now.has(name)) ?? []), ...now])];
    update(() => (state.read = { reading, dataset, firstRows, names }));
  }, { remedies });
}

export function reread(change) {
  update(() => change(state.reading));
  upload();
}

function remedies(detail) {
  const answer = (change) => (...choice) => {
    reread((reading) => change(reading, ...choice));
    find("#choose-file").focus({ preventScroll: true }); // the button that was pressed is gone
  };
  const accepted = state.read?.reading ?? defaultReading();
  const undo = answer((reading) => Object.assign(reading, structuredClone(accepted)));
  return [
    optionQuestions(detail, answer(setOption)),
    columnQuestions(detail, answer(setType)),
    JSON.stringify(accepted) !== JSON.stringify(state.reading) && paragraph(button("Undo my changes", undo)),
  ];
}

function describeTheFile() {
  if (!state.source) {
    return [html("p", { class: "invitation" }, "Drop a file here"),
      help("Excel, CSV, JSON or Parquet, with a row for each case. One column holds the answer, for at least some of the rows.")];
  }
  const { n_rows, n_features, ignored_columns, skipped_rows } = state.read?.dataset ?? {};
  const size = state.read && `${counted(n_rows, "row")} and ${counted(n_features + ignored_columns.length + ROLES.filter(columnOf).length, "column")}`;
  return [
    paragraph(strong(state.source.name), size && ` has ${size}.`),
    skipped_rows?.length > 0 && help(`Left out as units, notes or totals: ${skipped_rows.length > 1 ? "rows" : "row"} ${skipped_rows.join(", ")} of the file.`),
    state.source.isSample && help("These are made-up members of three sports clubs. Riverside is new, and only a few of its rows say who left. ",
      button("Download it", () => saveCsv(sample().file, SAMPLE_NAME), { class: "link" })),
    !bytes && help("The page was reloaded. To change how the file is read, choose it again."),
  ];
}

function draw() {
  fill(find("#chosen"), describeTheFile());
  find("#drop-zone").classList.toggle("empty", !state.source);
  Object.assign(find("#choose-file"), { className: state.source ? "" : "primary", textContent: state.source ? "Choose another file" : "Choose a file" });
  Object.assign(find("#as-read"), { hidden: !state.read, disabled: !bytes });
  find("#as-read").classList.toggle("pending", !isRead());
  if (state.read) [drawRoles, drawColumns, drawOptions].forEach((part) => part(reread));
}

export function startReading() {
  // After a reload, go back to what the server had accepted.
  update(() => Object.assign(state, state.read ? { reading: structuredClone(state.read.reading) } : { source: null }));
  acceptFiles(find("#file-input"), find("#file-view"), open);
  find("#choose-file").addEventListener("click", () => find("#file-input").click());
  find("#try-sample").addEventListener("click", () => open(sample().file, true));
  find("#column-search input").addEventListener("input", () => drawColumns(reread));
  watch(() => [state.read?.dataset.dataset_id, state.read?.reading], draw);
}
