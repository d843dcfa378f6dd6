// Keeps the page's live parts up to date, through restarts of the board too.

import { all, announce, on, one } from "./dom.js";
import { morph } from "./morph.js";
import { get } from "./requests.js";

const PAUSE = 500;
/** Files and branches change with no event, and times grow older. */
const LONGEST_AGE = 30_000;

/** When the page has to be read again, whatever the feed says. */
let dueAt = Date.now() + LONGEST_AGE;
let latestRefresh = 0;

export function startLive() {
  on("input", "#search", search);
  on("click", "[data-reloads]", () => location.reload());
  // The back button may bring a page back as it was left, in the middle of an action.
  window.addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
  // The reader may have been editing the files meanwhile.
  window.addEventListener("focus", () => (dueAt = 0));
  void follow();
}

async function follow() {
  for (;;) {
    await pause(PAUSE);
    if (!document.hidden && (Date.now() >= dueAt || (await hasNews()))) await refresh();
  }
}

/** Also true if the board cannot say. */
async function hasNews() {
  const { bookmark = "", task = "" } = document.body.dataset;
  const response = await get(`/news?${new URLSearchParams({ after: bookmark, task })}`);
  return (await response?.text().catch(() => undefined)) !== "false";
}

/** @param {number} milliseconds */
function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

export async function refresh() {
  const number = ++latestRefresh;
  const response = await get(location.href, { headers: { "Board-Refresh": "true" } });
  const html = await response?.text().catch(() => undefined);
  if (number !== latestRefresh) return;
  if (!response || html === undefined) return showConnection("offline");
  if (response.status === 401) return showConnection("shut-out");
  const fresh = new DOMParser().parseFromString(html, "text/html");
  const live = all("[data-live]");
  if (!response.ok && live.length > 0) {
    one("#connection [data-cause]").textContent =
      fresh.querySelector("main .message")?.textContent ?? "";
    return showConnection("unreadable");
  }
  // A new version's pages may not fit this script.
  if (fresh.body.dataset.assets !== document.body.dataset.assets) location.reload();
  document.body.dataset.bookmark = fresh.body.dataset.bookmark ?? "";
  for (const shown of live) {
    const update = fresh.getElementById(shown.id);
    if (update) morph(shown, update);
    announce(shown);
  }
  compareFiles();
  showConnection("fine");
}

/** @param {"fine" | "offline" | "shut-out" | "unreadable"} state */
function showConnection(state) {
  for (const notice of all("#connection [data-when]"))
    notice.hidden = notice.dataset.when !== state;
  dueAt = state === "fine" ? Date.now() + LONGEST_AGE : 0;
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
