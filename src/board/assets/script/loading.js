// Fetches the parts of a diff as they come near, and the lines behind a fold on request.

import { all, announce, around, on, onContent, one, parse } from "./dom.js";
import { alertOf, get, problemOf } from "./requests.js";

const NEAR = { rootMargin: "1500px 0px" };
const RETRY_AFTER = 3000;

/** @type {Set<HTMLElement>} */
const near = new Set();
let isLoading = false;

const parts = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (isIntersecting) near.add(/** @type {HTMLElement} */ (target));
    else near.delete(/** @type {HTMLElement} */ (target));
  }
  void loadNear();
}, NEAR);

// Thousands of files are watched by the group, until that comes near.
const groups = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) if (isIntersecting) watchParts(target);
}, NEAR);

export function startLoading() {
  for (const group of all("#files .group")) groups.observe(group);
  onContent((element) => element.matches(".file") && watchParts(element));
  on("click", "[data-unfolds]", unfold);
  // After what the reader is waiting for.
  setTimeout(() => replace(one("#lines"), one("#lines").dataset.src), 300);
}

/** @param {Element} within */
function watchParts(within) {
  for (const part of all(".lazy", within)) parts.observe(part);
}

/** One at a time and the nearest first, since each that arrives may push the others away. */
async function loadNear() {
  if (isLoading) return;
  isLoading = true;
  while (near.size > 0) {
    const [part] = [...near].sort((a, b) => distanceOf(a) - distanceOf(b));
    near.delete(part);
    parts.unobserve(part);
    if (!(await replace(part, part.dataset.src)))
      setTimeout(() => parts.observe(part), RETRY_AFTER);
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  }
  isLoading = false;
}

/**
 * The file that was jumped to comes first, and then those in sight from the top.
 * @param {HTMLElement} part
 */
function distanceOf(part) {
  const { top, bottom } = part.getBoundingClientRect();
  if (part.parentElement?.matches(":target")) return -Infinity;
  return bottom > 60 ? top : innerHeight - bottom;
}

/** @param {HTMLElement} button */
async function unfold(button) {
  const row = around("tr", button);
  const [before, table] = [row?.previousElementSibling, row?.parentElement];
  if (!row || !(await replace(row, button.dataset.unfolds))) return;
  const first = before ? before.nextElementSibling : table?.firstElementChild;
  if (first) all("button", first)[0]?.focus({ preventScroll: true });
}

/**
 * @param {HTMLElement} element
 * @param {string} address of what takes its place
 */
async function replace(element, address = "") {
  const response = await get(address);
  const html = response?.ok ? await response.text().catch(() => undefined) : undefined;
  if (html === undefined) {
    alertOf(await problemOf(response?.ok ? undefined : response));
    return false;
  }
  const file = around(".file", element);
  element.replaceWith(parse(html));
  if (file) announce(file);
  return true;
}
