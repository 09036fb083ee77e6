// What a person at the keyboard, or with a screen reader, needs when htmx redraws part of a page.

const FOCUSABLE = "a[href], button, input, select, textarea, summary, [tabindex]";

// Only a box that overflows is a stop for Tab.
function letKeysScroll() {
  for (const box of document.querySelectorAll("main :is(.scrolls, pre, .prose table):not([tabindex], [aria-hidden])")) {
    if (getComputedStyle(box).overflow === "visible") continue;
    if (box.scrollWidth > box.clientWidth || box.scrollHeight > box.clientHeight) box.tabIndex = 0;
  }
}
new ResizeObserver(letKeysScroll).observe(document.body);

// htmx puts the focus back only on an element with an id. Any other is found again among its like, under the nearest id.
const likeness = (element) => [element.tagName, element.getAttribute("href"), element.name, element.value].join();
const alike = (id, wanted) => [...(document.getElementById(id)?.querySelectorAll(FOCUSABLE) ?? [])].filter((each) => likeness(each) === wanted);

function rememberFocus(region) {
  const focused = document.activeElement;
  if (!region.contains(focused)) return null;
  const id = focused.parentElement.closest("[id]")?.id, wanted = likeness(focused);
  const place = alike(id, wanted).indexOf(focused);
  return () => alike(id, wanted)[place] ?? document.getElementById(id) ?? document.getElementById(region.id);
}

function restoreFocus(element) {
  if (!element || document.activeElement !== document.body) return;
  if (!element.matches(FOCUSABLE)) element.tabIndex = -1; // the control is gone, and Tab goes on from where it was
  element.focus({ preventScroll: true });
}

// A live region that is itself replaced is not read out, so one that stays speaks for them.
const statuses = () => [...document.querySelectorAll("[data-announce]")].map((line) => line.innerText.trim());
let known = statuses(), findFocus = null;

function announceChanges() {
  const now = statuses(), news = now.filter((text) => !known.includes(text));
  if (news.length) document.getElementById("announcer").textContent = news.join(" ");
  known = now;
}

document.addEventListener("htmx:beforeSwap", (event) => (findFocus = rememberFocus(event.detail.target)));
document.addEventListener("htmx:afterSwap", () => queueMicrotask(() => { // after a page's own script has reopened its boxes
  letKeysScroll();
  restoreFocus(findFocus?.());
  announceChanges();
}));

// A run's page reloads itself when the run ends.
document.addEventListener("htmx:beforeOnLoad", (event) => {
  if (event.detail.xhr.getResponseHeader("HX-Refresh")) sessionStorage.focused = document.activeElement.closest("[id]")?.id ?? "";
});
if ("focused" in sessionStorage) {
  restoreFocus(document.getElementById(sessionStorage.focused));
  delete sessionStorage.focused;
  known = [];
  announceChanges();
}

// Pinyin that is still being composed is not yet a search.
document.addEventListener("input", (event) => {
  if (event.isComposing && event.target.type === "search") event.stopPropagation();
}, { capture: true });
document.addEventListener("compositionend", ({ target }) => {
  if (target.type === "search") target.dispatchEvent(new Event("input", { bubbles: true }));
});
