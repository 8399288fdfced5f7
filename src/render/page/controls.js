// The menus, boxes and buttons that change the settings. Each has its setting's key as its id.
import { data, hasOwnCode, siteTable } from "./data.js";
import { byId, controlById, element } from "./dom.js";
import { focusFlame } from "./flame.js";
import { capitalise } from "./format.js";
import { shapeFor } from "./frames.js";
import { currentMetric, filterKey, labelValues, metrics } from "./metrics.js";
import {
  changeSettings,
  currentTable,
  endTypedStep,
  isOn,
  ON,
  setting,
  typeSettings,
} from "./settings.js";
import { zoomInShape } from "./zoom.js";

const CHECKBOXES = ["invert", "library"];
/** The menus whose value is the setting as it stands. */
const PLAIN_MENUS = ["theme", ...[...labelValues.keys()].map(filterKey)];

/** Fills the menus from the profile, and has each control change its setting. */
export function connectControls() {
  connectMenus();
  connectSearch();
  controlById("library").disabled = !hasOwnCode;
  for (const key of CHECKBOXES) {
    const checkbox = controlById(key);
    checkbox.onchange = () => {
      const wanted = shapeFor(controlById("library").checked, controlById("invert").checked);
      const zoom = zoomInShape(wanted);
      changeSettings({ [key]: checkbox.checked ? ON : "", zoom });
    };
  }
  byId("reset").onclick = () => {
    changeSettings({ zoom: "" });
    // The button is now disabled, and would lose the focus.
    focusFlame();
  };
}

function connectMenus() {
  for (const [label, values] of labelValues) {
    byId("filters").append(drawFilter(label, values));
  }
  for (const key of PLAIN_MENUS) {
    const menu = controlById(key);
    menu.oninput = () => changeSettings({ [key]: menu.value });
  }

  const metricMenu = controlById("metric");
  metricMenu.append(...metrics.map(({ key, title }) => element("option", { value: key }, [title])));
  metricMenu.onchange = () =>
    changeSettings({ metric: metricMenu.value, sort: "", reverse: "", page: "" });

  const groupMenu = controlById("by");
  groupMenu.append(...data.tables.map(({ noun }) => element("option", { value: noun }, [noun])));
  groupMenu.disabled = data.tables.length === 1;
  groupMenu.onchange = () => {
    const by = groupMenu.value === siteTable.noun ? "" : groupMenu.value;
    changeSettings({ by, site: "", page: "" });
  };
}

function connectSearch() {
  const searchBox = controlById("search");
  searchBox.oninput = () => typeSettings({ search: searchBox.value, page: "" });
  searchBox.onblur = endTypedStep;
  searchBox.onkeydown = (event) => {
    if (event.key === "Escape") {
      // Some browsers would empty the box themselves, as if that had been typed.
      event.preventDefault();
      searchBox.blur();
      changeSettings({ search: "" });
      focusFlame();
    }
  };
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
  controlById("by").value = currentTable().noun;
}

/**
 * @param {string} label
 * @param {Set<string>} values
 * @returns {HTMLElement}
 */
function drawFilter(label, values) {
  const options = ["", ...values].map((value) => element("option", { value }, [value || "all"]));
  const title = capitalise(label);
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
