// Starts what every page needs. All HTML comes from the server.

import { startDrafts } from "./drafts.js";
import { startForms } from "./forms.js";
import { startKeys } from "./keys.js";
import { startLive } from "./live.js";
import { startPreferences } from "./preferences.js";
import { keepKey } from "./requests.js";

const key = document.querySelector("meta[name=board-key]")?.getAttribute("content");
if (key) {
  keepKey(key);
  // This takes the place of the link, so that the back button does not show the secret either.
  location.replace("/");
} else {
  startPreferences();
  startDrafts();
  startForms();
  startKeys();
  startLive();
}
