// Selecting a whole page, and the editor's keys and its guard against leaving unsaved text.

for (const all of document.querySelectorAll("[data-select-all]")) {
  all.addEventListener("change", () => {
    for (const box of all.form.querySelectorAll("[type=checkbox]")) box.checked = all.checked;
  });
}

const editor = document.getElementById("editor");
if (editor) {
  const text = editor.elements.text;
  text.addEventListener("input", () => editor.toggleAttribute("data-unsaved", true));
  text.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) editor.requestSubmit();
  });
  editor.addEventListener("submit", () => editor.removeAttribute("data-unsaved"));
  addEventListener("beforeunload", (event) => editor.hasAttribute("data-unsaved") && event.preventDefault());

  const line = Number(location.hash.match(/^#L(\d+)$/)?.[1]);
  if (line) {
    const lines = text.value.split("\n").slice(0, line);
    const end = lines.join("\n").length;
    text.setSelectionRange(end, end);
    text.focus(); // which scrolls to a caret, but not to a selection
    text.setSelectionRange(end - lines.at(-1).length, end);
  }
}
