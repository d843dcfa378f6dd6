// The language, the theme and the layout. They are cookies, since the server draws the page.

import { on } from "./dom.js";

const YEAR = 365 * 24 * 3600;

export function startPreferences() {
  on("click", "[data-prefer]", (control) => {
    prefer(control.dataset.prefer ?? "");
    if (!control.matches("a")) location.reload();
  });
  on("click", "#theme", () => {
    const { dataset } = document.documentElement;
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    dataset.theme = (dataset.theme ?? system) === "dark" ? "light" : "dark";
    // To choose the system's own is to follow it again.
    prefer(`theme=${dataset.theme === system ? "system" : dataset.theme}`);
  });
}

/** @param {string} choice as `name=value` */
function prefer(choice) {
  document.cookie = `board-${choice}; Path=/; Max-Age=${YEAR}; SameSite=Strict`;
}
