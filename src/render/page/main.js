// Starts the page.
//
// What is shown follows from the profile (data.js) and the settings in the URL (settings.js). A
// control only changes a setting, and each change draws every part afresh: the table of sites, the
// two charts and the flame graph.
//
// The scripts are joined into one, in the order that mod.rs gives, and then share one scope.
import { connectControls, drawControls } from "./controls.js";
import { drawDocuments } from "./documents.js";
import { connectFlame, drawFlame } from "./flame.js";
import { setting } from "./settings.js";
import { drawSites } from "./sites.js";
import { drawSizes } from "./sizes.js";
import { drawTimeline } from "./timeline.js";

function drawView() {
  document.documentElement.dataset.theme = setting("theme");
  drawControls();
  drawSites();
  drawSizes();
  // These two measure their width, which the others may change by bringing up a scroll bar.
  drawFlame();
  drawTimeline();
}

connectControls();
drawDocuments();
connectFlame();
addEventListener("hashchange", drawView);
addEventListener("resize", drawView);
drawView();
