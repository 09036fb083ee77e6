// An upload keeps no paths, so a chosen folder is sent as a zip.

import { zip } from "../transfer/zip.js";

const MAX_FILES = 65000;
const [form, zips, folder, packed, problem] = ["import", "zips", "folder", "packed", "problem"].map(id => document.getElementById(id));

function checkSize(bytes, files = 0) {
  const all = [...zips.files].reduce((sum, file) => sum + file.size, bytes);
  if (all > Number(form.dataset.maxBytes) || files > MAX_FILES) throw new RangeError(form.dataset.tooLarge);
}

async function packFolder() {
  const entries = [...folder.files].map(file => [file.webkitRelativePath, file]).filter(([path]) => !path.includes("/."));
  const chosen = new DataTransfer();
  if (entries.length) chosen.items.add(new File([await zip(entries, (_, bytes) => checkSize(bytes, entries.length))], "folder.zip"));
  packed.files = chosen.files;
}

form.addEventListener("submit", async event => {
  event.preventDefault();
  try {
    checkSize(0);
    await packFolder();
    form.submit();
  } catch (error) {
    problem.textContent = error instanceof RangeError ? error.message : form.dataset.unreadable;
    problem.hidden = false;
  }
});

document.getElementById("folder-field").hidden = false;
