// The kernel editor works without this file. With it, files are tabs, and a failure's place leads to its line.

import { enhanceEditors, selectLine } from "./editor.js";
import { limitSize, showFailures } from "./forms.js";

const form = document.getElementById("kernel");
const tabs = document.getElementById("file-tabs");
const panes = new Map([...form.querySelectorAll("[data-file]")].map((pane) => [pane.dataset.file, pane]));
const texts = () => JSON.stringify([...form.querySelectorAll("textarea")].map((area) => area.value));
let sending, sent = "edited" in form.dataset ? null : texts();

function show(name) {
  for (const [each, pane] of panes) pane.hidden = each !== name;
  for (const tab of tabs.querySelectorAll("button")) tab.ariaPressed = tab.value === name;
}

tabs.addEventListener("click", ({ target }) => target.value && show(target.value));

document.addEventListener("click", (event) => {
  const [, name, line] = event.target.closest("[data-place]")?.dataset.place.match(/^(.*):(\d+)$/) ?? [];
  if (!panes.has(name)) return;
  event.preventDefault();
  show(name);
  selectLine(panes.get(name).querySelector("textarea"), Number(line));
});

// What the server has taken can be opened again. Anything else would be lost with the page.
form.addEventListener("htmx:beforeSend", () => (sending = texts()));
form.addEventListener("htmx:beforeOnLoad", ({ detail }) => {
  if (!detail.xhr.getResponseHeader("HX-Replace-Url")) return;
  sent = sending;
  form.elements.note.value = "";
});
window.addEventListener("beforeunload", (event) => texts() !== sent && event.preventDefault());

tabs.hidden = false;
show(panes.keys().next().value);
enhanceEditors(form);
limitSize(form, "errors");
showFailures("kernel", "errors");
