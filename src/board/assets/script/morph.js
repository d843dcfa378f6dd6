// Brings part of a page up to date, and leaves alone what the reader has done to it: the focus,
// the scroll position, what is typed, and what is open.

/**
 * @param {Element} shown
 * @param {Element} fresh it is taken apart
 */
export function morph(shown, fresh) {
  if (shown.matches("textarea, [data-problem]")) return;
  copyAttributes(shown, fresh);
  const wanted = Array.from(fresh.childNodes);
  const spare = new Set(shown.childNodes);
  const matches = wanted.map((node) => takeMatch(spare, node));
  // These go first. A node that stays then need not move, which would close a dialog in it.
  for (const node of spare) node.remove();
  let next = shown.firstChild;
  for (const [position, node] of wanted.entries()) {
    const match = matches[position];
    if (match && match === next) next = match.nextSibling;
    else shown.insertBefore(match ?? node, next);
    if (match) update(match, node);
  }
}

/**
 * @param {Node} shown
 * @param {Node} fresh
 */
function update(shown, fresh) {
  if (shown instanceof Element && fresh instanceof Element) morph(shown, fresh);
  else if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
}

/**
 * The first of the same kind and id.
 * @param {Set<ChildNode>} spare
 * @param {Node} wanted
 */
function takeMatch(spare, wanted) {
  for (const node of spare) {
    if (node.nodeName === wanted.nodeName && idOf(node) === idOf(wanted)) {
      spare.delete(node);
      return node;
    }
  }
  return undefined;
}

/** @param {Node} node */
function idOf(node) {
  return node instanceof Element ? node.getAttribute("id") : null;
}

/**
 * @param {Element} shown
 * @param {Element} fresh
 */
function copyAttributes(shown, fresh) {
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "aria-busy" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
}
