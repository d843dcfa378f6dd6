// Sends forms, and opens the dialogs that hold them.

import { all, around, on, one } from "./dom.js";
import { refresh } from "./live.js";
import { alertOf, post, problemOf } from "./requests.js";

/** @typedef {Record<string, unknown>} Fields */

export function startForms() {
  on("submit", "form[method=post]", (form, event) => {
    event.preventDefault();
    void send(/** @type {HTMLFormElement} */ (form), event.submitter);
  });
  on("click", "[data-opens]", ({ dataset }) => open(one(`#${dataset.opens}`)));
  on("click", "[data-closes]", close);
  on("keydown", "form[method=post]", (form, event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    all("button:not([type=button], [name], [hidden])", form)[0]?.click();
  });
}

/** @param {HTMLElement} dialog */
function open(dialog) {
  /** @type {HTMLDialogElement} */ (dialog).showModal();
  all("textarea", dialog)
    .find((field) => field.checkVisibility())
    ?.focus();
}

/** @param {HTMLElement} inner */
function close(inner) {
  /** @type {HTMLDialogElement | undefined} */ (around("dialog", inner))?.close();
}

/**
 * Other modules add to the fields at `board:sending`, and drop their drafts at `board:sent`.
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function send(form, button) {
  if (form.hasAttribute("aria-busy")) return;
  form.setAttribute("aria-busy", "true");
  const place = form.querySelector("[data-problem]");
  place?.replaceChildren();
  one("#alert").replaceChildren();
  const fields = fieldsOf(form, button);
  form.dispatchEvent(new CustomEvent("board:sending", { detail: fields }));

  // A field that is named `action` hides the property.
  const response = await post(form.getAttribute("action") ?? "", fields);
  if (response?.ok || response?.headers.has("Board-Recorded")) {
    form.dispatchEvent(new Event("board:sent"));
    close(form);
  }
  const next = response?.headers.get("Board-Next");
  if (next) return location.assign(next);
  await refresh();
  form.removeAttribute("aria-busy");
  if (response?.ok) return;
  const problem = await problemOf(response);
  nameByLabels(problem, form);
  if (place?.isConnected && form.checkVisibility()) {
    place.replaceChildren(problem);
    place.scrollIntoView({ block: "nearest" });
  } else if (!isShownAlready(problem)) {
    alertOf(problem);
  }
}

/**
 * The service names an argument, and the reader knows it by its field's label.
 * @param {DocumentFragment} problem
 * @param {HTMLFormElement} form
 */
function nameByLabels(problem, form) {
  for (const code of all("code", problem)) {
    const control = form.querySelector(`[name="${CSS.escape(code.textContent ?? "")}"]`);
    const label = around(".field", control)?.querySelector(".label")?.textContent;
    if (label) code.replaceWith(`“${label}”`);
  }
}

/**
 * A failed delivery is part of the record, and so of the page.
 * @param {DocumentFragment} problem
 */
function isShownAlready(problem) {
  return all("main .notice").some((notice) => notice.textContent === problem.textContent);
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 * @returns {Fields}
 */
function fieldsOf(form, button) {
  const data = new FormData(form, button);
  /** @type {Fields} */
  const fields = Object.fromEntries([...data, ...new URLSearchParams(button?.dataset.also)]);
  for (const control of all("[data-listed]", form)) {
    const name = control.getAttribute("name") ?? "";
    fields[name] = data.getAll(name);
  }
  for (const control of all("textarea[data-lines]", form)) {
    const { name, value } = /** @type {HTMLTextAreaElement} */ (control);
    fields[name] = value.split("\n").filter((line) => line.trim());
  }
  return fields;
}
