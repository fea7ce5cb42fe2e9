// The inputs. Each writes to its path in the state and calls `edited`. `replace` makes a step in the history.

import { button, find, html } from "../dom.js";
import { PRICES, QUANTITIES, SWEPT } from "./quantities.js";
import { addTask, ALL_TASKS, MOST_TASKS, removeTask, sweepOver } from "./state.js";

export function buildControls(state, edited, replace) {
  const ownerOf = (path) => path.split(".").slice(0, -1).reduce((owner, step) => owner[step], state);
  const read = (path) => ownerOf(path)[path.split(".").at(-1)];
  const writes = (path, parse = (text) => (text === "" ? null : Number(text))) => (event) => {
    ownerOf(path)[path.split(".").at(-1)] = parse(event.target.value);
    edited();
  };
  const nameOf = (index) => html("span", { "data-task": index }, state.tasks[index].name);

  // An input with its label, and the place for what is wrong with it.
  function field(path, label, input, { before, after, help, title } = {}) {
    Object.assign(input, { id: path, name: path });
    input.setAttribute("aria-describedby", `${path}-fault`);
    if (title) input.setAttribute("aria-label", title);
    return html("div", { class: "field" }, html("label", { for: path }, label),
      html("div", { class: "entry" }, before, input, after),
      html("p", { class: "fault", id: `${path}-fault` }), help && html("p", { class: "help" }, help));
  }

  function quantity(path, name, { label = QUANTITIES[name].label, title, slides = false, explained = true } = {}) {
    const { slider: [min, max, step] = [], unit = "", help } = QUANTITIES[name];
    const box = html("input", { type: "number", step: "any", value: read(path) ?? "", oninput: writes(path) });
    const range = slides && html("input", {
      type: "range", min, max, step, value: read(path), "aria-label": `${title}, slider`, oninput: writes(path),
    });
    if (range) {
      range.addEventListener("input", () => (box.value = range.value));
      box.addEventListener("input", () => (range.value = box.value));
    }
    return field(path, label, box, { before: range, after: html("span", { class: "unit" }, unit), help: explained && help, title });
  }

  const taskOptions = (chosen) => state.tasks.map(({ name }, index) =>
    html("option", { value: index, selected: index === chosen, "data-task": index }, name));

  function taskEditor(task, index) {
    const [path, whose] = [`tasks.${index}`, `task ${index + 1}`];
    const slider = (name) =>
      quantity(`${path}.${name}`, name, { title: `${QUANTITIES[name].label} of ${whose}`, slides: true, explained: index === 0 });
    const name = html("input", { value: task.name, maxlength: 200, oninput: writes(`${path}.name`, String) });
    name.addEventListener("input", () =>
      document.querySelectorAll(`[data-task="${index}"]`).forEach((mention) => (mention.textContent = task.name)));
    const remove = (event) => {
      if (event.detail > 1) return; // the next task's button has moved under a double click
      replace((next) => removeTask(next, index));
      find("#add-task").focus({ preventScroll: event.detail > 0 });
    };
    const remover = button("Remove", remove, { "aria-label": `Remove ${whose}`, disabled: state.tasks.length < 2 });
    return html("fieldset", {}, html("legend", {}, `Task ${index + 1}`),
      field(`${path}.name`, "Name", name, { after: remover, title: `Name of ${whose}` }),
      ["labeled", "unlabeled", "snr"].map(slider),
      html("details", { open: task.label_noise !== 0 || task.positive_share !== 50 },
        html("summary", {}, "Wrong labels and uneven classes"), ["label_noise", "positive_share"].map(slider)));
  }

  const similarities = state.tasks.flatMap((task, row) => task.similarities.map((_, column) =>
    quantity(`tasks.${row}.similarities.${column}`, "correlation", {
      label: [nameOf(column), " and ", nameOf(row)], title: `Similarity of tasks ${column + 1} and ${row + 1}`, slides: true,
    })));

  function axisEditor(name, section) {
    const choose = (event) => {
      sweepOver(state[name], event.target.value);
      axisEditor(name, section);
      document.getElementById(`${name}.parameter`).focus();
      edited();
    };
    const { parameter, task } = state[name];
    const parameters = SWEPT.map((value) => html("option", { value, selected: value === parameter }, QUANTITIES[value].label));
    const tasks = [html("option", { value: ALL_TASKS }, "all tasks"), ...taskOptions(task)];
    find(`#${section} .choices`).replaceChildren(
      field(`${name}.parameter`, "Vary", html("select", { onchange: choose }, parameters), { title: `Vary in the ${section}` }),
      field(`${name}.task`, "of", html("select", { onchange: writes(`${name}.task`) }, tasks), { title: `Tasks of the ${section}` }),
      quantity(`${name}.start`, parameter, { label: "from", title: `The ${section} runs from`, explained: false }),
      quantity(`${name}.stop`, parameter, { label: "to", title: `The ${section} runs to`, explained: false }));
  }

  const center = html("input", { type: "checkbox", checked: state.center_known, onchange: writes("center_known", () => center.checked) });

  find("#tasks").replaceChildren(...state.tasks.map(taskEditor));
  find("#similarities").hidden = state.tasks.length < 2;
  find("#similarities").replaceChildren(find("#similarities legend"), ...similarities, html("p", { class: "help" },
    "At 100% the classes of two tasks differ in the same way. At 0% they are unrelated, and at -100% opposite."));
  find("#shared").replaceChildren(find("#shared legend"), quantity("dimension", "dimension"), quantity("n_classes", "n_classes"),
    html("details", { open: state.center_known }, html("summary", {}, "A known midpoint"),
      html("label", {}, center, " The midpoint of the classes is known"),
      html("p", { class: "help" }, "Tick this only if zero lies halfway between the classes in every column, which is rare.")));
  find("#plan .choices").replaceChildren(
    field("focus", "For task", html("select", { onchange: writes("focus") }, taskOptions(state.focus))),
    ...["target", ...PRICES].map((name) => quantity(name, name)));
  axisEditor("x", "curve");
  axisEditor("y", "map");
  find("#add-task").disabled = state.tasks.length >= MOST_TASKS;
  find("#add-task").onclick = () => {
    replace(addTask);
    find("#tasks fieldset:last-child input").focus();
  };
}

// Marks these fields, and no others.
export function markFaults(faults) {
  const messages = new Map(faults);
  for (const input of document.querySelectorAll("#planner-view .field [name]")) {
    const message = messages.get(input.name) ?? "";
    input.setAttribute("aria-invalid", Boolean(message));
    document.getElementById(`${input.name}-fault`).textContent = message;
    if (message) input.closest("details")?.setAttribute("open", "");
  }
}
