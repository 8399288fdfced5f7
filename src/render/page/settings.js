// What is being looked at. It lives in the URL's fragment, so that links and the browser's history
// work. Anyone may have typed that, so each reader of a setting copes with any text.
//
// metric      the key of a metric
// label.KEY   the value that samples must have for that label
// search      what the names to find contain
// invert      set if the flame graph starts from the sites
// library     set if the flame graph shows library frames
// zoom        the ids of the functions down to the widest frame, with dots between them
// sort        the key of the column that orders the table
// reverse     set if that order is reversed
// rows        how many sites the table shows
// site        the site whose source is open
// theme       "light" or "dark"

/** @typedef {Record<string, string>} Changes new values by key, where "" removes a setting */
/** @typedef {(name: string) => boolean} Search */

/** The value of a setting that is only on or off. */
export const ON = "1";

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

/**
 * Goes to another view, as a step that the browser can go back by.
 * @param {Changes} changes
 */
export function changeSettings(changes) {
  history.pushState(null, "", fragmentWith(changes));
  announceSettings();
}

/**
 * Alters the view by a step that is too small to go back by, such as one typed letter.
 * @param {Changes} changes
 */
export function amendSettings(changes) {
  history.replaceState(null, "", fragmentWith(changes));
  announceSettings();
}

/**
 * The test of whether a name holds what is searched for, or null if nothing is.
 * @returns {Search | null}
 */
export function currentSearch() {
  const text = setting("search").toLowerCase();
  if (text === "") {
    return null;
  }
  return (name) => name.toLowerCase().includes(text);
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
