// A section of the page that shows the reply to one request. It keeps its last reply, marked as out of date,
// for as long as that does not answer what is on screen.

import { curlLine, send } from "../api.js";
import { button, find, html } from "../dom.js";

const PATIENCE_MS = 1000; // for a request that no longer matters
const TIME_LIMIT_MS = 60_000;

// `faults(state)` stop the request, `request(state)` is its body, and `draw(reply, state, width)` gives nodes.
// `onStatus(kind, reason)` is told whether it is "current", "waiting", "blocked" or "failed".
export function panel(name, { route, faults, request, draw, onStatus = () => {} }) {
  const [section, result] = [find(`#${name}`), find(`#${name} .result`)];
  const [status, curl] = [html("p", { class: "status" }), html("pre", { tabindex: 0 })];
  result.before(status);
  section.append(html("details", {}, html("summary", {}, "The same with curl"), curl));
  let wanted = null; // the state on screen, and its body
  let shown = null; // the last reply, and the body that it answers
  let inFlight = null;

  function mark(kind, ...message) {
    section.dataset.state = kind;
    section.setAttribute("aria-busy", kind === "waiting");
    status.replaceChildren(...message);
    onStatus(kind, message[0] ?? "");
  }

  function show(reply, { state, body }) {
    shown = { reply, body };
    result.replaceChildren(...draw(reply, state, Math.max(result.clientWidth, 240)));
    curl.textContent = curlLine(route, body);
  }

  // One request is in flight at a time, and what changes meanwhile is asked for next. So a slider stays smooth.
  async function settle() {
    if (wanted.body === null) return mark("blocked", "Correct the marked field.");
    if (wanted.body === shown?.body) {
      show(shown.reply, wanted);
      return mark("current");
    }
    mark("waiting", "Waiting for the server…");
    if (inFlight) return setTimeout((old) => old.abort(), PATIENCE_MS, inFlight);
    const asked = wanted;
    inFlight = new AbortController();
    const limit = setTimeout((own) => own.abort(), TIME_LIMIT_MS, inFlight);
    const outcome = await send(route, { body: asked.body, signal: inFlight.signal }).catch((error) => error);
    clearTimeout(limit);
    inFlight = null;
    if (!(outcome instanceof Error)) show(outcome, asked);
    if (asked !== wanted) return settle();
    if (outcome instanceof Error) return mark("failed", outcome.message, " ", button("Try again", retry));
    return mark("current");
  }

  const retry = () => section.dispatchEvent(new Event("retry", { bubbles: true }));

  return function refresh(state) {
    wanted = { state: structuredClone(state), body: faults(state).length ? null : JSON.stringify(request(state)) };
    settle();
  };
}
