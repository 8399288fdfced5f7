// What is being looked at. It lives in the URL's fragment, so that links and the browser's history
// work. Anyone may have typed that, so each reader of a setting copes with any text.
//
// metric      the key of a metric
// label.KEY   the value that samples must have for that label
// search      what to find in names and paths
// invert      set if the flame graph starts from the sites
// library     set if the flame graph shows library frames
// zoom        the ids of the functions down to the widest frame, with dots between them
// by          what the table has a row for, if not for each site
// sort        the key of the column that orders the table
// reverse     set if that order is reversed
// page        which page of rows the table shows, if not only the first few
// site        the row that is open
// theme       "light" or "dark"
import { data, siteTable } from "./data.js";

/** @typedef {Record<string, string>} Changes new values by key, where "" removes a setting */

/** The value of a setting that is only on or off. */
export const ON = "1";

/** The state of an entry in the browser's history that is still being typed. */
const TYPED_STEP = "typed";

/**
 * @param {string} key
 * @returns {string} empty if it is not set
 */
export function setting(key) {
  return allSettings().get(key) ?? "";
}

/**
 * @param {string} key
 * @returns {boolean}
 */
export function isOn(key) {
  return setting(key) !== "";
}

/** @returns {Table} */
export function currentTable() {
  const noun = setting("by");
  return data.tables.find((table) => table.noun === noun) ?? siteTable;
}

/**
 * Goes to another view, as a step that the browser can go back by.
 * @param {Changes} changes
 */
export function changeSettings(changes) {
  const fragment = fragmentWith(changes);
  // Going back by a step that changed nothing would seem to fail.
  if (fragment !== fragmentWith({})) {
    history.pushState(null, "", fragment);
    announceSettings();
  }
}

/**
 * Like `changeSettings`, but the letters that are typed in a row make one step together.
 * @param {Changes} changes
 */
export function typeSettings(changes) {
  if (history.state === TYPED_STEP) {
    history.replaceState(TYPED_STEP, "", fragmentWith(changes));
  } else {
    history.pushState(TYPED_STEP, "", fragmentWith(changes));
  }
  announceSettings();
}

/** What is typed from now on is another step. */
export function endTypedStep() {
  history.replaceState(null, "");
}

/** @returns {URLSearchParams} */
function allSettings() {
  return new URLSearchParams(location.hash.slice(1));
}

/**
 * @param {Changes} changes
 * @returns {string}
 */
function fragmentWith(changes) {
  const settings = allSettings();
  for (const [key, value] of Object.entries(changes)) {
    if (value === "") {
      settings.delete(key);
    } else {
      settings.set(key, value);
    }
  }
  return `#${settings}`;
}

/** The browser sends no event for a change that is made through `history`. */
function announceSettings() {
  dispatchEvent(new Event("hashchange"));
}
