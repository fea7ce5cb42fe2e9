// Calls to the public API, with the key that the user has entered. Whatever goes wrong is a Failure in plain words.

import { find } from "./dom.js";

const KEY = "mtbayes-key";
const keyInput = find("#key");

keyInput.value = sessionStorage.getItem(KEY) ?? "";
find("#key-field").hidden = !keyInput.value;
keyInput.addEventListener("input", () => sessionStorage.setItem(KEY, keyInput.value));

export const whenTheKeyChanges = (action) => keyInput.addEventListener("input", action);

function markKey(message) {
  const [field, wasHidden] = [find("#key-field"), find("#key-field").hidden];
  find("#key-message").textContent = message;
  keyInput.setAttribute("aria-invalid", Boolean(message));
  field.classList.toggle("settled", !message);
  if (message && wasHidden) {
    field.hidden = false;
    keyInput.focus();
  }
}

// The server's own `detail` is there if it refused the request, and so asking again would not help.
export class Failure extends Error {
  constructor(message, detail) {
    super(message);
    this.detail = detail;
  }
}

const refusal = ({ detail }) => new Failure(`The server refused this: ${detail}`, detail);

// `body` is JSON text or a file. The reply is parsed JSON, or a Blob if `csv` is set.
export async function send(route, { body, query = [], method = body ? "POST" : "GET", csv = false, signal } = {}) {
  const key = keyInput.value.trim();
  const headers = {
    "Accept": csv ? "text/csv" : "application/json",
    ...(body && { "Content-Type": body instanceof Blob ? "application/octet-stream" : "application/json" }),
    ...(key && { Authorization: `Bearer ${key.replace(/[^!-~]/g, "?")}` }), // a header holds only ASCII, as every real key does
  };
  const address = query.length ? `${route}?${new URLSearchParams(query)}` : route;
  const response = await fetch(address, { method, headers, body, signal }).catch(() => {
    throw new Failure("The server does not answer.");
  });
  const reply = await (csv && response.ok ? response.blob() : response.json()).catch(() => null);
  if (response.status === 401 && reply) {
    markKey(key ? "The server does not know this key. Check it." : "This server needs a key. Enter yours here.");
    throw new Failure("Enter a valid API key at the top of the page.");
  }
  if (response.ok && (reply || response.status === 204)) {
    markKey("");
    return reply;
  }
  if (response.status < 500 && reply?.detail) throw refusal(reply);
  if (response.status === 413) throw new Failure("This is too large for the proxy in front of the server.");
  throw new Failure(`The server is down or busy (status ${response.status}).`);
}

export const post = (route, request, options) => send(route, { body: JSON.stringify(request), ...options });

// Runs a POST as a job, and tells `onProgress` of the job as it goes. The job is cancelled if the signal aborts.
export async function runJob(operation, request, signal, onProgress) {
  let job = await post("jobs", { operation, request }); // with no signal, as its id is needed to cancel it
  try {
    for (let pause = 100; ["queued", "running"].includes(job.status); pause = Math.min(1.3 * pause, 1000)) {
      signal.throwIfAborted();
      onProgress(job);
      await new Promise((resolve) => setTimeout(resolve, pause));
      job = await send(`jobs/${job.job_id}`, { signal });
    }
  } finally {
    send(`jobs/${job.job_id}`, { method: "DELETE" }).catch(() => {}); // else it expires
  }
  if (job.status === "done") return job.result;
  throw job.error ? refusal(job.error) : new Failure("It was cancelled on the server.");
}

export function curlLine(route, body) {
  const quote = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const key = keyInput.value ? ' -H "Authorization: Bearer $MTBAYES_KEY"' : "";
  return `curl -s ${quote(new URL(route, location.href).href)}${key} -d ${quote(body)}`;
}
