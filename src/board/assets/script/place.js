// Where in a diff the reader is.

import { all, around, on, one } from "./dom.js";

export function startPlace() {
  holdTarget();
  let isWaiting = false;
  window.addEventListener("scroll", () => {
    if (isWaiting) return;
    isWaiting = true;
    setTimeout(() => {
      isWaiting = false;
      markInTree(currentFile());
    }, 150);
  });
  // The other layout opens at the same file, and the back button comes back to it.
  on("click", "a[data-prefer]", (link) => {
    const file = currentFile();
    if (!file) return;
    /** @type {HTMLAnchorElement} */ (link).hash = file.id;
    history.replaceState(null, "", `#${file.id}`);
  });
}

/** The files around one that was jumped to grow as they load, which would push it out of sight. */
function holdTarget() {
  let target = document.getElementById(location.hash.slice(1));
  on("click", ".tree a", (link) => (target = one(link.getAttribute("href") ?? "")));
  for (const type of ["wheel", "touchmove", "pointerdown", "keydown"]) {
    window.addEventListener(type, () => (target = null), { passive: true, capture: true });
  }
  new ResizeObserver(() => target?.scrollIntoView()).observe(one("#files"));
}

/** The one just below the toolbar, if the page has scrolled that far. */
function currentFile() {
  const { left, width } = one("#files").getBoundingClientRect();
  const top = Math.max(0, one(".toolbar").getBoundingClientRect().bottom);
  const [first, second] = [20, 40].map((depth) =>
    document.elementFromPoint(left + width / 2, top + depth),
  );
  return scrollY > 0 ? (around(".file", first) ?? around(".file", second)) : undefined;
}

/** The keys go on from the focus, so that has to follow a reader who has scrolled or jumped. */
export function bringFocusHere() {
  const { top = 0, bottom = 0 } = document.activeElement?.getBoundingClientRect() ?? {};
  const isInSight =
    bottom > one(".toolbar").getBoundingClientRect().bottom + 1 && top < innerHeight;
  if (isInSight && around(".file", document.activeElement)) return;
  const file = currentFile();
  if (!file) return;
  file.tabIndex = -1;
  file.focus({ preventScroll: true });
}

/** @param {HTMLElement | undefined} file */
function markInTree(file) {
  for (const link of all(".tree [aria-current]")) link.removeAttribute("aria-current");
  if (file) one(`.tree a[href="#${file.id}"]`).setAttribute("aria-current", "location");
}
