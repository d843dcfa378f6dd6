// The boxes in a diff that comments are written in.

import { all, around, fromTemplate, on, onContent, one } from "./dom.js";
import { codeBeside, putBelow } from "./lines.js";
import { comments, placeOf, removeBox, save } from "./review.js";

/** @import { Comment } from "./review.js" */

export function startComments() {
  showAllComments();
  onContent((element) => element.matches(".file") && showComments(element));
  on("click", "button[data-line], .on-file", begin);
  window.addEventListener("storage", ({ key }) => key?.startsWith("comments") && followOtherTab());
}

/** Otherwise the next key typed here would save an older text over that tab's. */
function followOtherTab() {
  all(".comment-box").forEach(removeBox);
  showAllComments();
}

function showAllComments() {
  const paths = new Set(comments().map(({ path }) => path));
  for (const file of all(".file")) if (paths.has(file.dataset.path ?? "")) showComments(file);
}

/** @param {HTMLElement} button */
function begin(button) {
  const file = around(".file", button);
  if (!file) return;
  /** @type {Comment} */
  const comment = { id: crypto.randomUUID(), path: file.dataset.path ?? "", text: "", check: "" };
  if (button.dataset.line) {
    const side = button.dataset.side === "old" ? "old" : "new";
    const files = file.dataset.outdated === undefined ? one("#changes").dataset.files : "";
    const [line, version] = [Number(button.dataset.line), file.dataset[side] ?? ""];
    comment.anchor = { side, line, version, quote: codeBeside(button), files: files ?? "" };
  }
  if (file.classList.contains("collapsed")) one("[data-folds]", file).click();
  one("textarea", show(file, comment, button)).focus();
}

/**
 * Puts each of the file's drafts at its line, once that is there.
 * @param {HTMLElement} file
 */
function showComments(file) {
  if (!file.querySelector(".drafts")) return;
  for (const comment of comments().filter(({ path }) => path === file.dataset.path)) {
    const [box] = all(`[data-comment="${comment.id}"]`, file);
    const line = buttonOf(file, comment);
    if (box && (around("tr", box) || !line)) continue;
    box?.remove();
    show(file, comment, line);
  }
}

/**
 * @param {HTMLElement} file
 * @param {Comment} comment
 */
function buttonOf(file, { anchor }) {
  if (!anchor || anchor.version !== file.dataset[anchor.side]) return undefined;
  return all(`button[data-side=${anchor.side}][data-line="${anchor.line}"]`, file)[0];
}

/**
 * Below its line, or else at the top of the file, with the line as it was.
 * @param {HTMLElement} file
 * @param {Comment} comment
 * @param {HTMLElement | undefined} button that began it
 */
function show(file, comment, button) {
  const box = makeBox(comment, button);
  const row = around("tr", button ?? null);
  one("[data-quote]", box).hidden = Boolean(row) || !comment.anchor;
  if (row) putBelow(row, box);
  else one(".drafts", file).append(box);
  return box;
}

/**
 * @param {Comment} comment
 * @param {HTMLElement | undefined} button gets the focus back
 */
function makeBox(comment, button) {
  const box = one(".comment-box", fromTemplate("comment-box"));
  const text = /** @type {HTMLTextAreaElement} */ (one("textarea", box));
  const check = /** @type {HTMLInputElement} */ (one("input", box));
  box.dataset.comment = comment.id;
  one("[data-place]", box).textContent = placeOf(comment);
  one("[data-quote]", box).textContent = comment.anchor?.quote ?? "";
  [text.value, check.value] = [comment.text, comment.check];

  const finish = () => {
    if (!(text.value + check.value).trim()) removeBox(box);
    (button ?? text).focus();
    text.blur();
  };
  box.addEventListener("input", () => save({ ...comment, text: text.value, check: check.value }));
  box.addEventListener("keydown", ({ key, ctrlKey, metaKey, isComposing }) => {
    if (!isComposing && (key === "Escape" || (key === "Enter" && (ctrlKey || metaKey)))) finish();
  });
  one("[data-finishes]", box).addEventListener("click", finish);
  return box;
}
