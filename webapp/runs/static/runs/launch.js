// The launch form works without this file. With it, an uploaded model shows in the editor and errors keep the chosen files.

import { limitSize, showFailures } from "./forms.js";

const form = document.getElementById("launch");
const { source, model } = form.elements;
const gutter = document.getElementById("gutter");
const fileName = document.getElementById("file-name"); // absent in a rerun, whose model keeps its name
let edited = "edited" in form.dataset;

function numberLines() {
  gutter.textContent = source.value.split("\n").map((_, index) => index + 1).join("\n");
  gutter.scrollTop = source.scrollTop;
}

model.addEventListener("change", async () => {
  const [file] = model.files;
  if (!file) return;
  if (fileName) fileName.textContent = form.elements.file_name.value = file.name;
  source.value = await file.slice(0, form.dataset.maxBytes).text();
  edited = true;
  numberLines();
});

// An upload is sent as it is on disk. Once it has been edited, the text is sent under the same name.
source.addEventListener("input", () => {
  model.value = "";
  edited = true;
  numberLines();
});
source.addEventListener("scroll", () => (gutter.scrollTop = source.scrollTop));

form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});

document.getElementById("examples")?.addEventListener("click", (event) => {
  if (event.target.closest("a") && edited && !confirm(form.dataset.replace)) event.preventDefault();
});

limitSize(form, "errors");
showFailures("launch", "errors");
numberLines();
