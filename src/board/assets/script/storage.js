// What the browser keeps for the board. Only pages of the same port can read it.

/**
 * @template Value
 * @param {string} name
 * @param {Value} usual
 * @returns {Value}
 */
export function recall(name, usual) {
  const json = localStorage.getItem(name);
  return json === null ? usual : JSON.parse(json);
}

/**
 * @param {string} name
 * @param {unknown} value
 */
export function remember(name, value) {
  localStorage.setItem(name, JSON.stringify(value));
}

/** @param {string} name */
export function forget(name) {
  localStorage.removeItem(name);
}
