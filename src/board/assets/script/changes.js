// Starts what the page of a diff needs besides.

import { startComments } from "./comments.js";
import { startDiff } from "./diff.js";
import { startLoading } from "./loading.js";
import { startPlace } from "./place.js";
import { startReview } from "./review.js";

if (document.getElementById("files")) {
  startDiff();
  startLoading();
  startPlace();
}
if (document.getElementById("review")) {
  startComments();
  startReview();
}
