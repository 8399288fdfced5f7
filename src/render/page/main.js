// Connects the controls to the view, and draws the page whenever that changes.
import { drawSizes, drawTimeline } from "./charts.js";
import { drawDocuments } from "./documents.js";
import { byId, element } from "./dom.js";
import { connectFlame, drawFlame, hasOwnCode } from "./flame.js";
import { drawSites } from "./sites.js";
import { change, currentMetric, labelValues, metrics, setting } from "./view.js";

const SWITCHES = ["invert", "library"];
const fields = ["theme", "search"];

for (const { key, title } of metrics) byId("metric").append(element("option", { value: key }, [title]));
for (const [key, values] of labelValues) {
  const options = ["", ...values].map((value) => element("option", { value }, [value || "all"]));
  const title = key.charAt(0).toUpperCase() + key.slice(1);
  byId("filters").append(element("label", {}, [`${title} `, element("select", { id: `label.${key}` }, options)]));
  fields.push(`label.${key}`);
}
for (const key of fields) byId(key).oninput = () => change({ [key]: byId(key).value }, key === "search");
for (const key of SWITCHES) byId(key).onchange = () => change({ [key]: byId(key).checked ? "1" : "", zoom: "" });
byId("metric").onchange = () => change({ metric: byId("metric").value, sort: "", reverse: "" });
byId("reset").onclick = () => change({ zoom: "" });
byId("library").disabled = !hasOwnCode;
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").focus();
});

function draw() {
  document.documentElement.dataset.theme = setting("theme");
  for (const key of fields) if (byId(key).value !== setting(key)) byId(key).value = setting(key);
  for (const key of SWITCHES) byId(key).checked = Boolean(setting(key));
  byId("metric").value = currentMetric().key;
  drawSites();
  drawSizes();
  drawFlame();
  drawTimeline();
}

drawDocuments();
connectFlame();
addEventListener("hashchange", draw);
addEventListener("resize", draw);
draw();
