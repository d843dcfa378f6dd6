// Keeps the page's live parts up to date, through restarts of the board too.

import { all, announce, on, one } from "./dom.js";
import { morph } from "./morph.js";
import { get } from "./requests.js";

/** Between two refreshes, however much happens. */
const PAUSE = 500;
const PAUSE_WHEN_LOST = 1000;

let latestRefresh = 0;

export function startLive() {
  on("input", "#search", search);
  on("click", "[data-reloads]", () => location.reload());
  // The back button may bring a page back as it was left, in the middle of an action.
  window.addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
  void follow();
}

async function follow() {
  let isConnected = true;
  for (;;) {
    if (isConnected) await news();
    await untilVisible();
    isConnected = await refresh();
    await pause(isConnected ? PAUSE : PAUSE_WHEN_LOST);
  }
}

/** A hidden page gives up its wait, since a browser has only six connections for all its tabs. */
async function news() {
  if (document.hidden) return;
  const { bookmark = "", task = "" } = document.body.dataset;
  const waiting = new AbortController();
  const { signal } = waiting;
  document.addEventListener("visibilitychange", () => waiting.abort(), { signal });
  // The reader may have been editing the files meanwhile.
  window.addEventListener("focus", () => waiting.abort(), { signal });
  await get(`/news?${new URLSearchParams({ after: bookmark, task })}`, { signal });
  waiting.abort();
}

async function untilVisible() {
  while (document.hidden) {
    await new Promise((resolve) => {
      document.addEventListener("visibilitychange", resolve, { once: true });
    });
  }
}

/** @param {number} milliseconds */
function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** @returns {Promise<boolean>} false if the page could not be brought up to date */
export async function refresh() {
  const number = ++latestRefresh;
  const response = await get(location.href, { headers: { "Board-Refresh": "true" } });
  const html = await response?.text().catch(() => undefined);
  if (number !== latestRefresh) return true;
  if (!response || html === undefined) return showConnection("offline");
  if (response.status === 401) return showConnection("shut-out");
  const live = all("[data-live]");
  if (!response.ok && live.length > 0) return showConnection("unreadable");

  const fresh = new DOMParser().parseFromString(html, "text/html");
  // A new version's pages may not fit this script.
  if (fresh.body.dataset.assets !== document.body.dataset.assets) location.reload();
  document.body.dataset.bookmark = fresh.body.dataset.bookmark ?? "";
  for (const shown of live) {
    const update = fresh.getElementById(shown.id);
    if (update) morph(shown, update);
    announce(shown);
  }
  compareFiles();
  return showConnection("fine");
}

/** @param {"fine" | "offline" | "shut-out" | "unreadable"} state */
function showConnection(state) {
  for (const notice of all("#connection [data-when]")) notice.hidden = notice.dataset.when !== state;
  return state === "fine";
}

/** A diff never changes under its reader. It says so when it may be out of date. */
function compareFiles() {
  const shown = document.getElementById("changes")?.dataset;
  if (!shown) return;
  const now = one("#summary").dataset;
  if (shown.ended === undefined && now.ended !== undefined) location.reload();
  one("#changed-meanwhile").hidden = !now.files || now.files === shown.files;
}

/** @param {HTMLElement} form */
function search(form) {
  const query = new URLSearchParams();
  for (const [name, value] of new FormData(/** @type {HTMLFormElement} */ (form))) {
    if (typeof value === "string" && value) query.set(name, value);
  }
  history.replaceState(null, "", query.size > 0 ? `/?${query}` : "/");
  const typed = location.href;
  setTimeout(() => location.href === typed && refresh(), 120);
}
