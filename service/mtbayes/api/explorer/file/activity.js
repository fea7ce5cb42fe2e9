// A place on the page for one piece of work at a time: what is being waited for, and why it failed.

import { Failure, whenTheKeyChanges } from "../api.js";
import { button, fill, html } from "../dom.js";
import { inPlainWords } from "./refusals.js";

const TYPING_MS = 300;

export function activity(place) {
  let running = null;
  let retry = null;
  let typing;
  place.setAttribute("aria-live", "polite");
  whenTheKeyChanges(() => {
    clearTimeout(typing);
    typing = setTimeout(() => retry?.(), TYPING_MS);
  });

  function stop() {
    running?.abort();
    running = retry = null;
    fill(place);
  }

  // `work(signal, report)` is given up if another starts. `report(words, share)` says how far it is.
  // `remedies(detail)` gives the nodes that let the user answer a refusal. With `onCancel` there is a button to cancel.
  async function run(words, work, { remedies = () => [], onCancel } = {}) {
    stop();
    const { signal } = (running = new AbortController());
    const [bar, text] = [html("progress", { "aria-label": words }), html("span", {}, words)];
    fill(place, html("p", { class: "waiting" }, bar, text, onCancel && button("Cancel", () => (stop(), onCancel()))));
    const report = (now, share) => {
      if (text.textContent !== now) text.textContent = now;
      if (share > 0) bar.value = share;
    };
    try {
      await work(signal, report);
      if (!signal.aborted) stop();
    } catch (error) {
      if (signal.aborted) return;
      stop();
      if (!(error instanceof Failure)) throw error;
      if (!error.detail) retry = () => run(words, work, { remedies, onCancel });
      fill(place, html("div", { class: "notice" }, error.detail
        ? [html("p", {}, inPlainWords(error.detail)), remedies(error.detail)]
        : html("p", {}, error.message, " ", button("Try again", retry))));
    }
  }

  return { run, stop, isRunning: () => running !== null };
}
