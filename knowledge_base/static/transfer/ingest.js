// Sends the ingest form, and shows how far the packing, the upload and the server have got.

import { zip } from "./zip.js";

const MAX_FILES = 65000;
const form = document.getElementById("ingest"), folder = document.getElementById("folder");
const panel = document.getElementById("progress"), report = document.getElementById("report");

function show(stage, done, total, unit = "") {
  const bar = panel.querySelector("progress");
  const name = panel.dataset[stage.toLowerCase()];
  document.getElementById("stage").textContent = total ? `${name} ${done.toLocaleString()} / ${total.toLocaleString()}${unit}` : name;
  if (total) bar.value = done / total; else bar.removeAttribute("value");
}

function checkSize(bytes, files = 0) {
  if (bytes > Number(form.dataset.maxBytes) || files > MAX_FILES) throw new RangeError(form.dataset.tooLarge);
}

// The server takes one wrapping folder off a zip: the chosen folder's own name, or the one given to loose files here.
async function archives() {
  const chosen = [...form.elements.files.files], isArchive = file => /\.(zip|tar|tgz|gz|bz2|xz|7z|rar)$/i.test(file.name);
  const groups = [
    chosen.filter(file => !isArchive(file)).map(file => [`files/${file.name}`, file]),
    [...folder.files].map(file => [file.webkitRelativePath, file]).filter(([path]) => !path.includes("/.")),
  ];
  const files = chosen.filter(isArchive);
  for (const entries of groups.filter(entries => entries.length)) {
    const packed = await zip(entries, (count, bytes) => {
      checkSize(bytes, entries.length);
      show("Packing", count, entries.length);
    });
    files.push(new File([packed], "upload.zip"));
  }
  checkSize(files.reduce((sum, file) => sum + file.size, 0));
  return files;
}

// Resolves to the report's HTML, or to nothing if the answer was not the stream or broke off.
function send(data) {
  const request = new XMLHttpRequest();
  const latest = () => request.status === 200 && JSON.parse(request.responseText.split("\n").findLast((line, place, lines) => place < lines.length - 1 && line[0] === "{") ?? "{}");
  request.open("POST", form.action);
  request.setRequestHeader("Accept", "application/x-ndjson");
  request.upload.onprogress = event => show("Uploading", event.loaded >> 10, event.total >> 10, " KiB");
  request.onprogress = () => {
    const { stage, done, total } = latest();
    if (stage) show(stage, done, total);
  };
  request.send(data);
  return new Promise(resolve => { request.onloadend = () => resolve(latest().html); });
}

function complain(message) {
  report.replaceChildren(Object.assign(document.createElement("p"), { className: "notice bad", role: "alert", textContent: message }));
}

form.addEventListener("submit", async event => {
  event.preventDefault();
  const data = new FormData(form, event.submitter);
  data.delete("files");
  form.inert = report.hidden = true;
  panel.hidden = false;
  try {
    for (const file of await archives()) data.append("files", file);
    const html = await send(data);
    if (html) report.innerHTML = html; else complain(form.dataset.interrupted);
  } catch (error) {
    complain(error instanceof RangeError ? error.message : form.dataset.unreadable);
  }
  form.inert = report.hidden = false;
  panel.hidden = true;
  event.submitter?.focus(); // which an inert form gave up
});

document.getElementById("folder-field").hidden = false;
