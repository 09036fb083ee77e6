// The header: the theme switch, and the shortcuts. A link or button there names its own in data-keys.

const themes = document.querySelectorAll("#preferences [name=theme]");
for (const chosen of themes) {
  chosen.addEventListener("click", () => {
    document.documentElement.dataset.theme = chosen.value;
    for (const button of themes) button.ariaPressed = button === chosen;
  });
}

const help = document.getElementById("shortcuts");
if (help) {
  const keyed = new Map([...document.querySelectorAll(".top [data-keys]")].map((link) => [link.dataset.keys, link]));
  const element = (tag, ...children) => {
    const made = document.createElement(tag);
    made.append(...children);
    return made;
  };
  for (const [keys, link] of keyed) {
    const caps = keys.split(" ").flatMap((key) => [element("kbd", key), " "]);
    help.querySelector("dl").append(element("dt", ...caps), element("dd", link.firstChild.textContent));
  }

  const menu = document.getElementById("menu");
  menu.addEventListener("focusout", (event) => {
    if (event.relatedTarget && !event.relatedTarget.closest("#menu, #menu-button")) menu.hidePopover();
  });
  document.getElementById("show-shortcuts").addEventListener("click", () => {
    menu.hidePopover(); // which hands the focus back, for the dialog to return it there
    help.showModal();
  });

  // Dictation and screen readers send letters of their own, so these have to be able to be turned off.
  const enabled = document.getElementById("use-shortcuts");
  enabled.checked = localStorage.shortcuts !== "false";
  enabled.addEventListener("change", () => (localStorage.shortcuts = enabled.checked));

  let previous = "";
  document.addEventListener("keydown", (event) => {
    const typing = event.target.matches("textarea, select, input:not([type=checkbox], [type=radio], [type=file])");
    if (typing || help.open || !enabled.checked || event.ctrlKey || event.metaKey || event.altKey) return;
    const search = event.key === "/" && (document.querySelector("main [type=search]") ?? keyed.get("g k"));
    const target = search || keyed.get(`${previous} ${event.key}`) || keyed.get(event.key);
    previous = target ? "" : event.key;
    if (!target) return;
    event.preventDefault();
    if (target.select) target.focus(), target.select();
    else target.click();
  });
}
