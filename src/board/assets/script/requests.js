// Asking the board for things, and showing what goes wrong.

import { around, fromTemplate, on, one, parse } from "./dom.js";
import { recall, remember } from "./storage.js";

/**
 * The half of the pass that lets this browser act. The other half is a cookie.
 * @param {string} key
 */
export function keepKey(key) {
  remember("key", key);
}

/**
 * @param {string} address
 * @param {unknown} form
 * @returns {Promise<Response | undefined>} nothing, if the board does not answer
 */
export function post(address, form) {
  const headers = { "Board-Key": recall("key", ""), "Content-Type": "application/json" };
  return get(address, { method: "POST", headers, body: JSON.stringify(form) });
}

/**
 * @param {string} address
 * @param {RequestInit} options
 * @returns {Promise<Response | undefined>} nothing, if the board does not answer
 */
export function get(address, options = {}) {
  return fetch(address, options).catch(() => undefined);
}

/**
 * What to tell the reader of a request that has failed.
 * @param {Response | undefined} response
 * @returns {Promise<DocumentFragment>}
 */
export async function problemOf(response) {
  if (response?.status === 401) return fromTemplate("no-pass");
  const problem = parse((await response?.text()) ?? "");
  return problem.firstElementChild?.matches(".notice") ? problem : fromTemplate("no-answer");
}

/**
 * Shows a problem that has no place of its own.
 * @param {DocumentFragment} problem
 */
export function alertOf(problem) {
  one("#alert").replaceChildren(problem, fromTemplate("close-alert"));
}

on("click", "[data-dismiss]", (button) => around("#alert", button)?.replaceChildren());
