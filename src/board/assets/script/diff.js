// Reading a diff: which files are shown, and the keys that lead through them.

import { all, announce, around, on, onContent, one } from "./dom.js";
import { bind, moveAmong } from "./keys.js";
import { placeFindings } from "./lines.js";
import { bringFocusHere } from "./place.js";
import { recall, remember } from "./storage.js";

export function startDiff() {
  onContent((element) => {
    if (!element.matches(".file")) return;
    placeFindings(element);
    const box = element.querySelector("[data-viewed]");
    if (box instanceof HTMLInputElement) box.checked = element.classList.contains("viewed");
  });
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
  for (const [key, direction] of /** @type {const} */ ([
    ["j", 1],
    ["k", -1],
  ])) {
    bind(key, () => {
      bringFocusHere();
      const files = all(".file");
      for (const file of files) file.tabIndex = -1;
      moveAmong(files, direction)?.scrollIntoView();
    });
  }
  for (const [key, direction] of /** @type {const} */ ([
    ["n", 1],
    ["p", -1],
  ])) {
    bind(key, () => {
      bringFocusHere();
      const starts = all("tr.changed:not(.changed + .changed, .commented + .changed)");
      const buttons = starts.flatMap((row) => all("button[data-line]", row).slice(-1));
      moveAmong(buttons, direction)?.scrollIntoView({ block: "center" });
    });
  }
  bind("v", () => {
    bringFocusHere();
    toggleViewed(around(".file", document.activeElement));
  });
  on("keydown", "button[data-line]", (button, event) => {
    if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
    event.preventDefault();
    const lines = all("button[data-line]", around("table", button));
    moveAmong(lines, event.key === "ArrowDown" ? 1 : -1);
  });
}
