// The menus, boxes and buttons that change the settings. Each has its setting's key as its id.
import { hasOwnCode } from "./data.js";
import { byId, controlById, element } from "./dom.js";
import { currentMetric, filterKey, labelValues, metrics } from "./metrics.js";
import { amendSettings, changeSettings, isOn, ON, setting } from "./settings.js";

const CHECKBOXES = ["invert", "library"];
/** The menus whose value is the setting as it stands. */
const PLAIN_MENUS = ["theme", ...[...labelValues.keys()].map(filterKey)];

/** Fills the menus from the profile, and has each control change its setting. */
export function connectControls() {
  for (const { key, title } of metrics) {
    byId("metric").append(element("option", { value: key }, [title]));
  }
  for (const [label, values] of labelValues) {
    byId("filters").append(drawFilter(label, values));
  }
  controlById("library").disabled = !hasOwnCode;

  for (const key of PLAIN_MENUS) {
    const menu = controlById(key);
    menu.oninput = () => changeSettings({ [key]: menu.value });
  }
  for (const key of CHECKBOXES) {
    const checkbox = controlById(key);
    // The graph takes another shape, in which the zoom means nothing.
    checkbox.onchange = () => changeSettings({ [key]: checkbox.checked ? ON : "", zoom: "" });
  }
  const metricMenu = controlById("metric");
  metricMenu.onchange = () => changeSettings({ metric: metricMenu.value, sort: "", reverse: "" });
  const searchBox = controlById("search");
  searchBox.oninput = () => amendSettings({ search: searchBox.value });
  byId("reset").onclick = () => changeSettings({ zoom: "" });
  addEventListener("keydown", focusSearchOnSlash);
}

/** Has the controls show the settings, which a link or the history may have changed. */
export function drawControls() {
  for (const key of [...PLAIN_MENUS, "search"]) {
    const control = controlById(key);
    // Setting the value would disturb someone who is typing.
    if (control.value !== setting(key)) {
      control.value = setting(key);
    }
  }
  for (const key of CHECKBOXES) {
    controlById(key).checked = isOn(key);
  }
  controlById("metric").value = currentMetric().key;
}

/**
 * @param {string} label
 * @param {Set<string>} values
 * @returns {HTMLElement}
 */
function drawFilter(label, values) {
  const options = ["", ...values].map((value) => element("option", { value }, [value || "all"]));
  const title = label.charAt(0).toUpperCase() + label.slice(1);
  return element("label", {}, [`${title} `, element("select", { id: filterKey(label) }, options)]);
}

/** @param {KeyboardEvent} event */
function focusSearchOnSlash(event) {
  const searchBox = byId("search");
  if (event.key === "/" && event.target !== searchBox) {
    event.preventDefault();
    searchBox.focus();
  }
}
