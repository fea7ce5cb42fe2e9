// The inputs. They write to the state and call `changed`; only adding or removing a task rebuilds them.

import { find, html } from "./dom.js";
import { ALL_TASKS, withValidChoices } from "./state.js";

const PARAMETERS = {
  snr: { label: "snr: signal to noise", min: 0.05, max: 6, step: 0.05 },
  alpha: { label: "alpha: rows per dimension", min: 0, max: 5, step: 0.05 },
  eta: { label: "eta: labelled share", min: 0, max: 1, step: 0.01 },
  correlation: { label: "correlation of each pair", min: -1, max: 1, step: 0.01 },
};

export function buildControls(state, changed) {
  const rebuild = () => {
    buildControls(withValidChoices(state), changed);
    changed();
  };
  const writes = (owner, field) => (event) => {
    owner[field] = event.target.value === "" ? null : Number(event.target.value);
    changed();
  };
  const number = (owner, field, attributes) =>
    html("input", { type: "number", step: "any", value: owner[field] ?? "", oninput: writes(owner, field), ...attributes });

  function slider(owner, field, whose) {
    const { label, min, max, step } = PARAMETERS[field];
    const name = `${field} of ${whose}`;
    const box = number(owner, field, { "aria-label": name, step });
    const range = html("input", {
      type: "range", min, max, step, value: owner[field], "aria-label": `${name}, slider`, oninput: writes(owner, field),
    });
    range.addEventListener("input", () => (box.value = range.value));
    box.addEventListener("input", () => (range.value = box.value));
    return html("div", { class: "slider" }, html("span", {}, label), range, box);
  }

  const taskOption = (index, chosen) =>
    html("option", { value: index, selected: index === chosen, "data-task": index }, state.tasks[index].name);
  const taskOptions = (chosen) => state.tasks.map((_, index) => taskOption(index, chosen));

  function taskEditor(task, index) {
    const whose = `task ${index + 1}`;
    const rename = (event) => {
      task.name = event.target.value;
      document.querySelectorAll(`[data-task="${index}"]`).forEach((option) => (option.textContent = task.name));
      changed();
    };
    const remove = () => {
      state.tasks.splice(index, 1);
      if (state.focus > index) state.focus -= 1;
      for (const axis of [state.x, state.y]) if (axis.task >= index) axis.task = axis.task > index ? axis.task - 1 : ALL_TASKS;
      rebuild();
      find("#add-task").focus();
    };
    return html("fieldset", {}, html("legend", {}, `Task ${index + 1}`),
      html("div", { class: "naming" },
        html("input", { value: task.name, "aria-label": `name of ${whose}`, oninput: rename }),
        html("button", { type: "button", "aria-label": `Remove ${whose}`, disabled: state.tasks.length < 2, onclick: remove }, "Remove")),
      ...["snr", "alpha", "eta"].map((field) => slider(task, field, whose)));
  }

  function axisEditor(axis, label) {
    const [start, stop] = [number(axis, "start"), number(axis, "stop")];
    const choose = (event) => {
      const { min, max } = PARAMETERS[(axis.parameter = event.target.value)];
      [axis.start, axis.stop] = [start.value, stop.value] = [Math.max(min, 0), max];
      changed();
    };
    const parameters = Object.keys(PARAMETERS).map((name) => html("option", { selected: name === axis.parameter }, name));
    return [
      html("label", {}, `${label} `, html("select", { onchange: choose }, ...parameters)),
      html("label", {}, "of ", html("select", { onchange: writes(axis, "task") },
        html("option", { value: ALL_TASKS }, "all tasks"), ...taskOptions(axis.task))),
      html("span", {}, html("label", {}, "from ", start), " ", html("label", {}, "to ", stop)),
    ];
  }

  find("#tasks").replaceChildren(...state.tasks.map(taskEditor));
  find("#shared").replaceChildren(
    find("#shared legend"),
    ...(state.tasks.length > 1 ? [slider(state, "correlation", "all tasks")] : []),
    html("label", { class: "slider" }, "Dimension", number(state, "dimension", { step: 1 })));
  find("#x-axis").replaceChildren(...axisEditor(state.x, "Across"));
  find("#y-axis").replaceChildren(...axisEditor(state.y, "Up"));
  find("#focus").replaceChildren(...taskOptions(state.focus));
  find("#focus").onchange = writes(state, "focus");
  find("#target").value = state.target;
  find("#target").oninput = writes(state, "target");
  find("#add-task").onclick = () => {
    let count = state.tasks.length + 1;
    while (state.tasks.some((task) => task.name === `task ${count}`)) count += 1;
    state.tasks.push({ name: `task ${count}`, snr: 1, alpha: 1, eta: 0.1 });
    rebuild();
    find("#tasks fieldset:last-child input").focus();
  };
}
