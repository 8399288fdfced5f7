// Leads from advice, a chart or a leak to a site's row in the table.
import { element } from "./dom.js";
import { changeSettings } from "./settings.js";

/** @import { Children } from "./dom.js" */

/**
 * @param {number} row in the table of sites
 * @param {Children} children
 * @returns {HTMLElement}
 */
export function linkToSite(row, children) {
  const link = element("button", { class: "link" }, children);
  link.onclick = () => {
    changeSettings({ by: "", search: "", site: String(row) });
    goToOpenRow();
  };
  return link;
}

/** Brings the row that is open into sight, if there is one. */
export function goToOpenRow() {
  document.querySelector("#sites .opened")?.scrollIntoView({ block: "center" });
  const button = /** @type {HTMLElement | null} */ (
    document.querySelector('#sites [aria-expanded="true"]')
  );
  button?.focus();
}
