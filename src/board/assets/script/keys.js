// Keyboard shortcuts. A control names its own in `data-keys`.

import { all, around } from "./dom.js";

/** @type {Map<string, () => unknown>} */
const shortcuts = new Map([
  ["j", () => moveAmong(all("[data-stop]"), 1)],
  ["k", () => moveAmong(all("[data-stop]"), -1)],
]);

/**
 * @param {string} key
 * @param {() => unknown} action
 */
export function bind(key, action) {
  shortcuts.set(key, action);
}

export function startKeys() {
  let prefix = "";
  document.addEventListener("keydown", (event) => {
    const isTyping = around("textarea, select, input:not([type=checkbox]), dialog", event.target);
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    const keys = prefix + event.key;
    prefix = keys === "g" ? "g " : "";
    const control = all("[data-keys]").find(({ dataset }) => dataset.keys === keys);
    const action = shortcuts.get(keys);
    if (control || action) event.preventDefault();
    if (control?.matches("input")) control.focus();
    else if (control) control.click();
    else action?.();
  });
}

/**
 * Gives the focus to the stop after the element that has it, or to the one before.
 * @param {HTMLElement[]} stops in the order of the page
 * @param {1 | -1} direction
 */
export function moveAmong(stops, direction) {
  const from = document.activeElement ?? document.body;
  const side = direction > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const isBeyond = (/** @type {HTMLElement} */ stop) =>
    from.compareDocumentPosition(stop) & side && !stop.contains(from) && stop.checkVisibility();
  const next = direction > 0 ? stops.find(isBeyond) : stops.findLast(isBeyond);
  next?.focus();
  return next;
}
