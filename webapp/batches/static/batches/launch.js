// The form takes a zip without this file. With it, a chosen folder becomes that zip.

import { limitSize, showError, showFailures } from "../runs/forms.js";
import { zipped } from "./zip.js";

const MAX_UNPACKED_BYTES = 2 ** 30;
const form = document.getElementById("launch");
const folder = document.getElementById("folder");
const button = document.getElementById("submit");
const isLitter = (name) => name.startsWith(".") || name === "__pycache__" || name === "node_modules";

async function pack(files) {
  const bytes = files.reduce((sum, file) => sum + file.size, 0);
  if (files.length > form.dataset.maxFiles || bytes > MAX_UNPACKED_BYTES) return showError("errors", form.dataset.tooLarge);
  const name = files[0].webkitRelativePath.split("/")[0];
  const transfer = new DataTransfer();
  transfer.items.add(await zipped(files, `${name}.zip`));
  form.elements.tasks.files = transfer.files;
}

folder.addEventListener("change", async () => {
  const files = [...folder.files].filter((file) => !file.webkitRelativePath.split("/").some(isLitter));
  form.elements.tasks.value = "";
  if (!files.length) return;
  button.disabled = true;
  await pack(files).catch(() => showError("errors", form.dataset.unreachable));
  button.disabled = false;
});
form.elements.tasks.addEventListener("change", () => (folder.value = ""));

folder.closest("label").hidden = false;
limitSize(form, "errors");
showFailures("launch", "errors");
