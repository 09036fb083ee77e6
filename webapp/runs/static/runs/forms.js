// What a form that htmx sends says when the server refuses it outright, or does not answer. What was typed stays.

export function showError(boxId, message) {
  const notice = Object.assign(document.createElement("p"), { className: "notice bad", textContent: message });
  document.getElementById(boxId).replaceChildren(notice);
}

export function showFailures(formId, boxId) {
  function show({ target, detail }) {
    if (target.id !== formId) return;
    const isJson = detail.xhr.getResponseHeader("Content-Type")?.startsWith("application/json");
    showError(boxId, isJson ? JSON.parse(detail.xhr.response).detail : target.dataset.unreachable);
  }
  document.addEventListener("htmx:responseError", show);
  document.addEventListener("htmx:sendError", show);
}

// A server that refuses a large body closes the connection, which a browser reports without the reason.
export function limitSize(form, boxId) {
  form.addEventListener("htmx:beforeRequest", (event) => {
    const bytes = [...new FormData(form).values()].reduce((sum, value) => sum + new Blob([value]).size, 0);
    if (bytes <= form.dataset.maxBytes) return;
    event.preventDefault();
    showError(boxId, form.dataset.tooLarge);
  });
}
