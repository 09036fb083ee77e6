// The launch form works without this file. With it, an uploaded model shows in the editor and errors keep the chosen files.

const form = document.getElementById("launch");
const { source, model } = form.elements;
const gutter = document.getElementById("gutter");
const fileName = document.getElementById("file-name");
let edited = "edited" in form.dataset;

function numberLines() {
  gutter.textContent = source.value.split("\n").map((_, index) => index + 1).join("\n");
  gutter.scrollTop = source.scrollTop;
}

model.addEventListener("change", async () => {
  const [file] = model.files;
  if (!file) return;
  fileName.textContent = form.elements.file_name.value = file.name;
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

document.getElementById("examples").addEventListener("click", (event) => {
  if (event.target.closest("a") && edited && !confirm(form.dataset.replace)) event.preventDefault();
});

function showError(message) {
  const notice = Object.assign(document.createElement("p"), { className: "notice bad", textContent: message });
  document.getElementById("errors").replaceChildren(notice);
}

// A server that refuses a large body closes the connection, which a browser reports without the reason.
form.addEventListener("htmx:beforeRequest", (event) => {
  const bytes = [...new FormData(form).values()].reduce((sum, value) => sum + new Blob([value]).size, 0);
  if (bytes <= form.dataset.maxBytes) return;
  event.preventDefault();
  showError(form.dataset.tooLarge);
});
form.addEventListener("htmx:responseError", (event) => showError(JSON.parse(event.detail.xhr.response).detail));
form.addEventListener("htmx:sendError", () => showError(form.dataset.unreachable));

numberLines();
