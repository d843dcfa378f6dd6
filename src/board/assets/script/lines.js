// The lines of a diff, and what is put between them.

import { all, around } from "./dom.js";

/** @param {HTMLElement} button a line's number */
export function codeBeside(button) {
  let cell = button.parentElement?.nextElementSibling;
  while (cell && !cell.matches(".code")) cell = cell.nextElementSibling;
  const parts = [...(cell?.childNodes ?? [])];
  const code = parts.filter((part) => !(part instanceof Element && part.matches(".aside")));
  return code.map((part) => part.textContent).join("");
}

/**
 * @param {HTMLElement} row
 * @param {HTMLElement} content
 */
export function putBelow(row, content) {
  const holder = document.createElement("tr");
  holder.className = "commented";
  Object.assign(holder.insertCell(), { colSpan: row.children.length }).append(content);
  row.after(holder);
}

/**
 * Moves each finding from the foot of its file to its line, if that still reads as it did.
 * @param {HTMLElement} file
 */
export function placeFindings(file) {
  for (const finding of all(":scope > .entry[data-line]", file)) {
    const quote = finding.querySelector(".quote")?.textContent;
    const numbered = all(`button[data-line="${finding.dataset.line}"]`, file);
    const row = around("tr", numbered.find((button) => codeBeside(button) === quote) ?? null);
    if (row) putBelow(row, finding);
  }
}
