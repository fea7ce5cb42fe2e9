// Files from the user's computer, and back to it.

import { Failure } from "../api.js";
import { html } from "../dom.js";

// `take(file)` is called for a file that is picked in `input`, or dropped on `zone`.
export function acceptFiles(input, zone, take) {
  input.addEventListener("change", () => {
    if (input.files[0]) take(input.files[0]);
    input.value = ""; // so that the same file can be picked again
  });
  for (const name of ["dragover", "dragleave", "drop"]) {
    zone.addEventListener(name, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      event.stopPropagation();
      zone.classList.toggle("dragged-over", name === "dragover");
      if (name === "drop") take(event.dataTransfer.files[0]);
    });
  }
}

// A browser no longer reads a file once it has been saved again, and it may well be open in a spreadsheet.
export const copyOf = (file) => new Response(file.stream()).blob().catch(() => {
  throw new Failure("", "This cannot be opened. Choose a file, not a folder.");
});

// Without the byte order mark, Excel garbles accents.
export function saveCsv(content, name) {
  const href = URL.createObjectURL(new Blob(["\ufeff", content], { type: "text/csv" }));
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const stem = (name) => name.replace(/(\.\w{2,7})?(\.gz|\.zip)?$/, "");
