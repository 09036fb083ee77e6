// Keeps the reader's place while a run's progress is redrawn.

const opened = new Map();
const scrolled = new Map();

document.addEventListener("click", (event) => {
  const details = event.target.closest("summary")?.parentElement;
  if (details?.id) opened.set(details.id, !details.open);
});

document.addEventListener("htmx:beforeSwap", () => {
  for (const box of document.querySelectorAll("details[open] .log, #case-list")) scrolled.set(box.id, box.scrollTop);
});

document.addEventListener("htmx:afterSwap", () => {
  for (const [id, open] of opened) document.getElementById(id)?.toggleAttribute("open", open);
  for (const [id, top] of scrolled) document.getElementById(id)?.scrollTo(0, top);
});
