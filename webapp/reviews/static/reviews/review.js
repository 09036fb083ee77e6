// Ties the review to the code: a comment shows at its line, and a chosen line offers to take one.

import { showFailures } from "../runs/forms.js";

const fileOf = (line) => line.closest(".panel").querySelector("select").value;

function markLines() {
  for (const mark of document.querySelectorAll(".source .remark")) mark.remove();
  for (const comment of document.querySelectorAll("#review [data-line]")) {
    for (const side of ["left", "right"]) {
      const line = document.getElementById(`${side}-${comment.dataset.line}`);
      if (!line || fileOf(line) !== comment.dataset.file) continue;
      const text = `${comment.querySelector("b").textContent}: ${comment.querySelector(".prose")?.textContent ?? ""}`;
      line.append(Object.assign(document.createElement("a"), { className: "remark", href: `#${comment.id}`, textContent: text }));
    }
  }
}

const offer = Object.assign(document.createElement("button"), { type: "button", className: "offer" });
offer.addEventListener("click", () => {
  const { file, line, text } = document.getElementById("review-form").elements;
  file.value = fileOf(offer);
  line.value = offer.parentElement.id.split("-")[1];
  text.focus();
});

document.addEventListener("click", (event) => {
  if (!event.target.matches(".source li > a:first-child") || !document.getElementById("review-form")) return;
  offer.textContent = document.getElementById("review").dataset.commentHere;
  event.target.after(offer);
});

// Following a link to another of the run's files loads the page again, which must not lose a half-written comment.
const draftKey = `review ${location.pathname}`;
const draft = () => document.getElementById("review-text") ?? {};
draft().value ||= sessionStorage.getItem(draftKey) ?? "";
addEventListener("pagehide", () => sessionStorage.setItem(draftKey, draft().value ?? ""));

document.addEventListener("htmx:afterSwap", markLines);
showFailures("review-form", "review-errors");
markLines();
