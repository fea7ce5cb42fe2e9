// The third step: what the fitted model can do, for one task at a time.

import { post, send } from "../api.js";
import { fill, find, html, noted, number, table } from "../dom.js";
import { activity } from "./activity.js";
import { curveChart } from "./curve.js";
import { currentModel, focusedTask, state, update, watch } from "./state.js";
import { borrowing, drivers, goalAnswer, headline, moreLabels, quality, roughly } from "./wording.js";

const [measuring, extrapolating, planning] = ["#drivers", "#more-labels", "#goal"].map((place) => activity(find(`${place} > .activity`)));
const goalInput = find("#goal input");
let importance = null; // of every task, since it takes a while
let curve = null;

const aboutTheTask = () => ({ model_id: state.fitted.reply.model_id, task: focusedTask().name });

function drawTasks() {
  const { tasks } = state.fitted.reply;
  const chooser = (task, at) => html("label", {},
    html("input", { type: "radio", name: "task", checked: at === state.focus, onchange: () => update(() => (state.focus = at)) }), task.name);
  fill(find("#task-list"), tasks.length > 1 && table(["Choose a task", "Labelled rows", "Model wrong", "Guess wrong"], tasks.map((task, at) => [
    chooser(task, at), noted(number(task.n_labeled), task.n_unlabeled > 0 && `of ${number(task.n_labeled + task.n_unlabeled)}`),
    roughly(task.expected_error), roughly(task.baseline_error),
  ])));
}

function drawDrivers() {
  fill(find("#drivers .result"), importance && drivers(importance.tasks, state.fitted.reply.tasks, state.focus));
}

function drawCurve() {
  const place = find("#more-labels .result");
  fill(place, curve && [moreLabels(curve, focusedTask()), focusedTask().learnable && curveChart(curve, Math.max(place.clientWidth, 240))]);
}

function askForTheGoal() {
  const [goal, answer] = [goalInput.valueAsNumber / 100, find("#goal-answer")];
  const isWrong = goalInput.value !== "" && !(goal > 0 && goal < 1);
  planning.stop();
  goalInput.setAttribute("aria-invalid", isWrong);
  fill(answer, isWrong && html("span", { class: "fault" }, "Enter a number above 0 and below 100."));
  if (isWrong || !goal) return;
  planning.run("Working it out…", async (signal) =>
    fill(answer, goalAnswer(await post("plan", { ...aboutTheTask(), target_risk: goal }, { signal }), goal)));
}

function showModel() {
  find("#findings").hidden = !state.fitted;
  importance = null;
  measuring.stop();
  if (!state.fitted) return;
  drawTasks();
  measuring.run("Testing each column. This takes about as long as three fits…", async (signal) => {
    importance = await send(`models/${state.fitted.reply.model_id}/importance`, { signal });
    drawDrivers();
  });
}

function showTask() {
  curve = null;
  [extrapolating, planning].forEach((one) => one.stop());
  if (!state.fitted) return;
  const [{ reply, before, hasCosts }, task] = [state.fitted, focusedTask()];
  fill(find("#headline"), headline(task, { isAlone: reply.tasks.length < 2, hasCosts, before: before?.[state.focus] }));
  fill(find("#quality .result"), quality(task));
  fill(find("#borrowing .result"), borrowing(reply, state.focus));
  find("#goal").hidden = !task.learnable;
  drawDrivers();
  drawCurve();
  askForTheGoal();
  extrapolating.run("Working it out…", async (signal) => {
    curve = await post("learning-curve", aboutTheTask(), { signal });
    drawCurve();
  });
}

export function startFindings() {
  watch(() => state.fitted?.reply.model_id, showModel);
  watch(() => [state.fitted?.reply.model_id, state.focus], showTask);
  watch(currentModel, () => (find("#stale").hidden = currentModel() !== null));
  goalInput.addEventListener("input", askForTheGoal);
  let width;
  new ResizeObserver(([{ contentRect }]) => width !== (width = contentRect.width) && requestAnimationFrame(drawCurve)).observe(find("#findings"));
}
