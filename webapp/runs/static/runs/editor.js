// Makes a textarea fit for code: line numbers, indentation, and a way to a line. Edits go through the undo history.

const INDENT = "    ";

const lineStart = (area, at) => (at ? area.value.lastIndexOf("\n", at - 1) + 1 : 0);
const type = (text) => document.execCommand(text ? "insertText" : "delete", false, text);

function indent(area, outwards) {
  const { selectionStart: from, selectionEnd: to, value } = area;
  if (from === to && !outwards) return type(INDENT);
  const start = lineStart(area, from), lineEnd = value.indexOf("\n", Math.max(from, to - 1));
  const end = lineEnd < 0 ? value.length : lineEnd, lines = value.slice(start, end);
  const moved = outwards ? lines.replace(/^ {1,4}/gm, "") : lines.replace(/^(?=.)/gm, INDENT);
  if (moved === lines) return;
  area.setSelectionRange(start, end);
  type(moved);
  const caret = Math.max(start, from + moved.length - lines.length);
  area.setSelectionRange(...(from === to ? [caret, caret] : [start, start + moved.length]));
}

function breakLine(area) {
  const before = area.value.slice(lineStart(area, area.selectionStart), area.selectionStart);
  type("\n" + before.match(/^[ \t]*/)[0] + (before.endsWith(":") ? INDENT : ""));
}

export function numberLines(area) {
  const gutter = area.previousElementSibling;
  gutter.textContent = area.value.split("\n").map((_, index) => index + 1).join("\n");
  gutter.scrollTop = area.scrollTop;
}

export function selectLine(area, number) {
  const lines = area.value.split("\n"), start = lines.slice(0, number - 1).reduce((sum, line) => sum + line.length + 1, 0);
  area.focus();
  area.setSelectionRange(start, start + (lines[number - 1]?.length ?? 0));
  area.scrollTo(0, (number - 1) * parseFloat(getComputedStyle(area).lineHeight) - area.clientHeight / 3);
}

function enhance(area) {
  let ownsTab = false; // not for somebody who is only tabbing through the page, nor after Esc
  area.addEventListener("keydown", (event) => {
    if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey || event.key === "Shift") return;
    if (event.key !== "Tab") ownsTab = event.key !== "Escape";
    if (!ownsTab || !["Tab", "Enter"].includes(event.key)) return;
    event.preventDefault();
    event.key === "Tab" ? indent(area, event.shiftKey) : breakLine(area);
  });
  area.addEventListener("pointerdown", () => (ownsTab = true));
  area.addEventListener("blur", () => (ownsTab = false));
  area.addEventListener("input", () => numberLines(area));
  area.addEventListener("scroll", () => (area.previousElementSibling.scrollTop = area.scrollTop));
  numberLines(area);
}

export function enhanceEditors(form) {
  form.querySelectorAll(".editor textarea").forEach(enhance);
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
}
