// Reading a diff: fetching its parts as they come near, and getting about in it.

import { all, announce, around, on, onContent, one, parse } from "./dom.js";
import { bind, moveAmong } from "./keys.js";
import { placeFindings } from "./lines.js";
import { alertOf, get, problemOf } from "./requests.js";
import { recall, remember } from "./storage.js";

const NEAR = { rootMargin: "1500px 0px" };
const RETRY_AFTER = 3000;

const nearParts = new IntersectionObserver(whenNear(load), NEAR);
// Thousands of files are watched by the group, until that comes near.
const nearGroups = new IntersectionObserver(whenNear(watchParts), NEAR);

export function startDiff() {
  for (const group of all("#files .group")) nearGroups.observe(group);
  onContent((element) => {
    if (!element.matches(".file")) return;
    watchParts(element);
    placeFindings(element);
    const box = element.querySelector("[data-viewed]");
    if (box instanceof HTMLInputElement) box.checked = element.classList.contains("viewed");
  });
  on("click", "[data-unfolds]", unfold);
  on("click", "[data-folds]", (button) => {
    const file = around(".file", button);
    if (file) collapse(file, !file.classList.contains("collapsed"));
  });
  on("change", "[data-viewed]", (box) => toggleViewed(around(".file", box)));
  on("input", "#filter", (field) => filter(/** @type {HTMLInputElement} */ (field).value));
  bindKeys();
  all(".file:has(> .entry)").forEach(placeFindings);
  showViewed();
}

/**
 * @param {(element: HTMLElement) => unknown} action
 * @returns {IntersectionObserverCallback}
 */
function whenNear(action) {
  return (entries, observer) => {
    for (const { target, isIntersecting } of entries) {
      if (!isIntersecting || !(target instanceof HTMLElement)) continue;
      observer.unobserve(target);
      action(target);
    }
  };
}

/** @param {HTMLElement} within */
function watchParts(within) {
  for (const part of all(".lazy", within)) nearParts.observe(part);
}

/** @param {HTMLElement} placeholder */
async function load(placeholder) {
  if (await replace(placeholder, placeholder.dataset.src)) return;
  setTimeout(() => nearParts.observe(placeholder), RETRY_AFTER);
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

/**
 * @param {HTMLElement} file
 * @param {boolean} isCollapsed
 */
function collapse(file, isCollapsed) {
  file.classList.toggle("collapsed", isCollapsed);
  file.querySelector("[data-folds]")?.setAttribute("aria-expanded", String(!isCollapsed));
  if (isCollapsed && file.getBoundingClientRect().top < 0) file.scrollIntoView();
}

/** A mark holds through the rounds of a chain, until the file's diff is another. */
function viewedName() {
  return `viewed ${one("#changes").dataset.chain}`;
}

/** @param {HTMLElement} file */
function markOf({ dataset }) {
  return `${dataset.old} ${dataset.new} ${"executable" in dataset} ${dataset.path}`;
}

/** @param {HTMLElement | undefined} file */
function toggleViewed(file) {
  if (!file) return;
  const marks = new Set(recall(viewedName(), /** @type {string[]} */ ([])));
  if (!marks.delete(markOf(file))) marks.add(markOf(file));
  remember(viewedName(), [...marks]);
  showViewed();
}

function showViewed() {
  const marks = new Set(recall(viewedName(), /** @type {string[]} */ ([])));
  for (const file of all(".file")) {
    const isViewed = marks.has(markOf(file));
    if (isViewed === file.classList.contains("viewed")) continue;
    file.classList.toggle("viewed", isViewed);
    one(`.tree a[href="#${file.id}"]`).classList.toggle("viewed", isViewed);
    collapse(file, isViewed);
    announce(file);
  }
  one("#viewed").textContent = String(all(".file.viewed").length);
}

/** @param {string} text */
function filter(text) {
  const wanted = text.trim().toLowerCase();
  const links = all(".tree a");
  for (const [position, file] of all(".file").entries()) {
    file.hidden = !file.dataset.path?.toLowerCase().includes(wanted);
    links[position].hidden = file.hidden;
  }
  for (const folder of all(".tree details, #files .group")) {
    folder.hidden = !folder.querySelector("a:not([hidden]), .file:not([hidden])");
  }
  const folders = all(".tree details:not([hidden])");
  if (wanted && folders.length < 50) for (const folder of folders) folder.setAttribute("open", "");
}

function bindKeys() {
  for (const [key, direction] of /** @type {const} */ ([["j", 1], ["k", -1]])) {
    bind(key, () => {
      const files = all(".file");
      for (const file of files) file.tabIndex = -1;
      moveAmong(files, direction)?.scrollIntoView();
    });
  }
  for (const [key, direction] of /** @type {const} */ ([["n", 1], ["p", -1]])) {
    bind(key, () => {
      const starts = all("tr.changed:not(.changed + .changed, .commented + .changed)");
      const buttons = starts.flatMap((row) => all("button[data-line]", row).slice(-1));
      moveAmong(buttons, direction)?.scrollIntoView({ block: "center" });
    });
  }
  bind("v", () => toggleViewed(around(".file", document.activeElement)));
  on("keydown", "button[data-line]", (button, event) => {
    if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
    event.preventDefault();
    const lines = all("button[data-line]", around("table", button));
    moveAmong(lines, event.key === "ArrowDown" ? 1 : -1);
  });
}
