// Calls to the public API, with the key that the user has entered. Every failure is an Error in plain words.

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

export async function post(route, body, signal) {
  const key = keyInput.value.trim();
  // A header holds only ASCII, as every real key does.
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key.replace(/[^!-~]/g, "?")}` }) };
  const response = await fetch(route, { method: "POST", headers, body, signal }).catch(() => {
    throw new Error("The server does not answer.");
  });
  const reply = await response.json().catch(() => null);
  if (response.status === 401 && reply) {
    markKey(key ? "The server does not know this key. Check it." : "This server needs a key. Enter yours here.");
    throw new Error("Enter a valid API key at the top of the page.");
  }
  if (response.ok && reply) {
    markKey("");
    return reply;
  }
  if (response.status < 500 && reply?.detail) throw new Error(`The server refused this: ${reply.detail}`);
  throw new Error(`The server is down or busy (status ${response.status}).`);
}

export function curlLine(route, body) {
  const quote = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const key = keyInput.value ? ' -H "Authorization: Bearer $MTBAYES_KEY"' : "";
  return `curl -s ${quote(new URL(route, location.href).href)}${key} -d ${quote(body)}`;
}
