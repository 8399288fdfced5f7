// Starts the page.
//
// What is shown follows from the profile (data.js) and the settings in the URL (settings.js). A
// control only changes a setting, and each part that depends on it is then drawn afresh: the table,
// the two charts and the flame graph.
//
// The scripts are joined into one, in the order that mod.rs gives, and then share one scope.
import { drawBandKey } from "./bands.js";
import { connectControls, drawControls } from "./controls.js";
import { drawDocuments } from "./documents.js";
import { connectFlame, drawFlame } from "./flame.js";
import { goToOpenRow } from "./links.js";
import { isOn, setting } from "./settings.js";
import { drawSites } from "./sites.js";
import { drawSizes } from "./sizes.js";
import { drawTimeline } from "./timeline.js";

function drawView() {
  document.documentElement.dataset.theme = setting("theme");
  drawControls();
  drawSizes();
  drawTimeline();
  drawSites();
  // It may scroll the page, which must have its full height by then.
  drawFlame();
}

connectControls();
drawDocuments();
drawBandKey();
connectFlame();
addEventListener("hashchange", drawView);
addEventListener("resize", drawView);
drawView();
if (!isOn("zoom")) {
  goToOpenRow();
}
