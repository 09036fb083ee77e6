// The launch form works without this file. With it, an uploaded model shows in the editor and errors keep the chosen files.

import { enhanceEditors, numberLines } from "./editor.js";
import { limitSize, showFailures } from "./forms.js";

const form = document.getElementById("launch");
const { source, model } = form.elements;
const fileName = document.getElementById("file-name"); // absent in a rerun, whose model keeps its name
let edited = "edited" in form.dataset;

model.addEventListener("change", async () => {
  const [file] = model.files;
  if (!file) return;
  if (fileName) fileName.textContent = form.elements.file_name.value = file.name;
  source.value = await file.slice(0, form.dataset.maxBytes).text();
  edited = true;
  numberLines(source);
});

// An upload is sent as it is on disk. Once it has been edited, the text is sent under the same name.
source.addEventListener("input", () => {
  model.value = "";
  edited = true;
});

// Whoever gives a kernel is its author.
const ownKernel = document.getElementById("own-kernel");
ownKernel?.addEventListener("input", () => {
  form.elements.author.value = "outside";
  edited = true;
});
form.elements.author.addEventListener("change", ({ target }) => ownKernel && (ownKernel.open ||= target.value === "outside"));

document.getElementById("examples")?.addEventListener("click", (event) => {
  if (event.target.closest("a") && edited && !confirm(form.dataset.replace)) event.preventDefault();
});

limitSize(form, "errors");
showFailures("launch", "errors");
enhanceEditors(form);
