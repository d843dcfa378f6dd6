// Starts the parts that the page needs. All HTML comes from the server.

import { startComments } from "./comments.js";
import { startDiff } from "./diff.js";
import { startDrafts } from "./drafts.js";
import { startForms } from "./forms.js";
import { startKeys } from "./keys.js";
import { startLive } from "./live.js";
import { startPlace } from "./place.js";
import { startPreferences } from "./preferences.js";
import { keepKey } from "./requests.js";
import { startReview } from "./review.js";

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
  if (document.getElementById("files")) {
    startDiff();
    startPlace();
  }
  if (document.getElementById("review")) {
    startComments();
    startReview();
  }
  startLive();
}
