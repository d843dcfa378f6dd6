// Keeps what is typed into a form until that has been sent.

import { all, around, on, onContent } from "./dom.js";
import { forget, recall, remember } from "./storage.js";

/** @typedef {Record<string, string | boolean>} Draft */

/** @type {WeakSet<HTMLElement>} */
const restored = new WeakSet();

export function startDrafts() {
  restoreAll(document.body);
  onContent(restoreAll);
  on("input", "form[data-draft]", save);
  // Otherwise the next key typed here would save an older text over another tab's.
  window.addEventListener("storage", ({ key }) => {
    const form = all("form[data-draft]").find((it) => nameOf(it) === key);
    if (!(form instanceof HTMLFormElement)) return;
    form.reset();
    restore(form, recall(nameOf(form), {}));
  });
  on("click", "[data-forgets]", (button) => {
    const form = around("form", button);
    if (form) forget(nameOf(form));
    location.reload();
  });
}

/** @param {HTMLElement} form */
function nameOf(form) {
  return `draft ${form.dataset.draft || form.getAttribute("action")}`;
}

/**
 * Each with its name in a draft. The other hidden fields say what the page now shows.
 * @param {HTMLElement} form
 * @returns {[string, HTMLInputElement][]}
 */
function controlsOf(form) {
  const selector = "textarea[name], select, input[name]:not([type=hidden]), [data-drafted]";
  const controls = /** @type {HTMLInputElement[]} */ (all(selector, form));
  return controls.map((it) => [it.type === "checkbox" ? `${it.name} ${it.value}` : it.name, it]);
}

/** @param {HTMLElement} form */
function save(form) {
  /** @type {Draft} */
  const draft = {};
  for (const [name, control] of controlsOf(form)) {
    draft[name] = control.type === "checkbox" ? control.checked : control.value;
  }
  remember(nameOf(form), draft);
}

/** @param {HTMLElement} within */
function restoreAll(within) {
  for (const form of all("form[data-draft]", within)) {
    if (restored.has(form)) continue;
    restored.add(form);
    restore(form, recall(nameOf(form), {}));
    form.addEventListener("board:sent", () => {
      forget(nameOf(form));
      /** @type {HTMLFormElement} */ (form).reset();
    });
  }
}

/**
 * @param {HTMLElement} form
 * @param {Draft} draft
 */
function restore(form, draft) {
  for (const [name, control] of controlsOf(form)) {
    const value = draft[name];
    if (value === undefined) continue;
    if (control.matches("[data-drafted]") && value !== control.value) {
      for (const warning of all("[data-if-stale]", form)) warning.hidden = false;
    }
    if (typeof value === "boolean") control.checked = value;
    else control.value = value;
    // Nothing is sent that its sender cannot see.
    if (value) around("details", control)?.setAttribute("open", "");
  }
}
