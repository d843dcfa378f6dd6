// Finding elements, and listening to them.

/**
 * An element that the server always sends.
 * @param {string} selector
 * @param {ParentNode} within
 * @returns {HTMLElement}
 */
export function one(selector, within = document) {
  const found = within.querySelector(selector);
  if (!(found instanceof HTMLElement)) throw new Error(`the page has no ${selector}`);
  return found;
}

/**
 * @param {string} selector
 * @param {ParentNode} within
 * @returns {HTMLElement[]}
 */
export function all(selector, within = document) {
  return [...within.querySelectorAll(selector)].filter((found) => found instanceof HTMLElement);
}

/**
 * @param {string} selector
 * @param {EventTarget | null} inner
 * @returns {HTMLElement | undefined}
 */
export function around(selector, inner) {
  const found = inner instanceof Element ? inner.closest(selector) : null;
  return found instanceof HTMLElement ? found : undefined;
}

/**
 * Listens on the document, so that it holds for elements that come later too.
 * @template {keyof DocumentEventMap} Type
 * @param {Type} type
 * @param {string} selector
 * @param {(element: HTMLElement, event: DocumentEventMap[Type]) => unknown} listener
 */
export function on(type, selector, listener) {
  document.addEventListener(type, (event) => {
    const element = around(selector, event.target);
    if (element) listener(element, event);
  });
}

/**
 * A copy of what the `template` with this id holds.
 * @param {string} id
 * @returns {DocumentFragment}
 */
export function fromTemplate(id) {
  return document.importNode(/** @type {HTMLTemplateElement} */ (one(`#${id}`)).content, true);
}

/**
 * @param {string} html from our own server
 * @returns {DocumentFragment}
 */
export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

/**
 * Tells the other modules that new content has come into this element.
 * @param {Element} element
 */
export function announce(element) {
  element.dispatchEvent(new Event("board:content", { bubbles: true }));
}

/** @param {(element: HTMLElement) => void} listener */
export function onContent(listener) {
  document.addEventListener("board:content", ({ target }) => {
    if (target instanceof HTMLElement) listener(target);
  });
}
