// The draft comments of a review, and the findings that they become.

import { all, around, fromTemplate, on, one } from "./dom.js";
import { recall, remember } from "./storage.js";

/**
 * @typedef {object} Comment
 * @property {string} id
 * @property {string} path
 * @property {string} text
 * @property {string} check
 * @property {Anchor} [anchor] absent if it is about the whole file
 *
 * @typedef {object} Anchor
 * @property {"old" | "new"} side
 * @property {number} line
 * @property {string} version the content that the line's number belongs to
 * @property {string} quote
 * @property {string} files the task's files at the time, if that was their content
 */

/** The service takes 8 KiB for a finding. */
const LONGEST_QUOTE = 300;

/** They are the chain's, so they are still there if the task is continued meanwhile. */
function name() {
  return `comments ${one("#changes").dataset.chain}`;
}

/** @returns {Comment[]} */
export function comments() {
  return recall(name(), []);
}

/** @param {Comment} comment it is dropped if it says nothing */
export function save(comment) {
  const kept = comments();
  const position = kept.findIndex(({ id }) => id === comment.id);
  const others = position < 0 ? [...kept, comment] : kept.with(position, comment);
  remember(
    name(),
    others.filter(({ text, check }) => (text + check).trim()),
  );
  showList();
}

/** @param {string | undefined} id */
function remove(id) {
  remember(
    name(),
    comments().filter((comment) => comment.id !== id),
  );
  for (const box of all(`.comment-box[data-comment="${id}"]`)) removeBox(box);
  showList();
}

/** @param {HTMLElement} box */
export function removeBox(box) {
  (around("tr", box) ?? box).remove();
}

/** @param {Comment} comment */
export function placeOf({ path, anchor }) {
  return anchor ? `${path}:${anchor.side === "old" ? "−" : ""}${anchor.line}` : path;
}

export function startReview() {
  const form = one("#review form");
  /** @type {Comment[]} */
  let sent = [];
  form.addEventListener("board:sending", (event) => {
    sent = comments();
    /** @type {CustomEvent} */ (event).detail.findings = sent.map(findingOf);
  });
  // Another tab may have written more meanwhile.
  form.addEventListener("board:sent", () => {
    const now = new Set(comments().map((comment) => JSON.stringify(comment)));
    for (const comment of sent) if (now.has(JSON.stringify(comment))) remove(comment.id);
  });
  on("click", "[data-removes]", (button) =>
    remove(around("[data-comment]", button)?.dataset.comment),
  );
  window.addEventListener("storage", showList);
  showList();
}

function showList() {
  const entries = comments().map((comment) => {
    const entry = one("li", fromTemplate("comment-entry"));
    entry.dataset.comment = comment.id;
    one("[data-place]", entry).textContent = placeOf(comment);
    one("[data-text]", entry).textContent = comment.text || comment.check;
    return entry;
  });
  one("#comment-list ol").replaceChildren(...entries);
  one("#comment-list").hidden = entries.length === 0;
  one("#comment-count").hidden = entries.length === 0;
  one("#comment-count").textContent = String(entries.length);
}

/**
 * A finding's line is one of the files as they now are. Any other is quoted instead.
 * @param {Comment} comment
 */
function findingOf(comment) {
  const { path, check, anchor } = comment;
  const text = comment.text.trim() || check;
  if (!anchor) return { path, text, check };
  if (isCurrent(path, anchor)) return { path, text, check, line: anchor.line };
  const lead = fromTemplate("line-is-gone").textContent?.replace("NUMBER", String(anchor.line));
  const quote = [...anchor.quote].slice(0, LONGEST_QUOTE).join("");
  return { path, text: `${text}\n${lead} ${quote}`, check };
}

/**
 * @param {string} path
 * @param {Anchor} anchor
 */
function isCurrent(path, anchor) {
  if (anchor.side === "old") return false;
  if (anchor.files && anchor.files === one("#changes").dataset.files) return true;
  const shown = all(".file:not([data-outdated])").find(({ dataset }) => dataset.path === path);
  return shown?.dataset.new === anchor.version;
}
