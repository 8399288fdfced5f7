// Draws the table of sites, with the source of the one that is open. columns.js fills the cells.
import { figureColumns, isSiteOpen, nameColumns } from "./columns.js";
import { data } from "./data.js";
import { byId, element } from "./dom.js";
import { formatCount } from "./format.js";
import { currentMetric } from "./metrics.js";
import { amendSettings, changeSettings, currentSearch, isOn, ON, setting } from "./settings.js";

/** @import { Column } from "./columns.js" */

/** @typedef {{column: Column, isDescending: boolean}} SortOrder */

const FIRST_ROWS = 25;
/** Each press of "Show more" multiplies the rows by this. */
const MORE_ROWS_FACTOR = 4;
const SOURCE_LINES_AROUND = 5;
const LINE_NUMBER_WIDTH = 5;

export function drawSites() {
  const figures = figureColumns(currentMetric());
  const columns = [...figures, ...nameColumns()];
  const order = currentOrder(columns, figures);
  const sites = sitesToList(figures).sort((a, b) => compareSites(a, b, order));
  const rowLimit = Number(setting("rows")) || FIRST_ROWS;

  const titles = columns.map((column) => drawTitle(column, figures, order));
  const rows = sites.slice(0, rowLimit).flatMap((site) => drawSiteRows(site, columns));
  replaceTable(element("thead", {}, [element("tr", {}, titles)]), element("tbody", {}, rows));

  const more = byId("more");
  more.hidden = sites.length <= rowLimit;
  more.textContent = `Show more of ${formatCount(sites.length)} sites`;
  more.onclick = () => amendSettings({ rows: String(rowLimit * MORE_ROWS_FACTOR) });
}

/**
 * Unless the order is reversed, figures start from the largest and names from A.
 * @param {Column[]} columns
 * @param {Column[]} figures those of them that hold figures
 * @returns {SortOrder}
 */
function currentOrder(columns, figures) {
  const key = setting("sort");
  const column = columns.find((each) => each.key === key) ?? columns[0];
  const isFigure = figures.includes(column);
  return { column, isDescending: isOn("reverse") ? !isFigure : isFigure };
}

/**
 * The sites that have some figure, and that the search finds.
 * @param {Column[]} figures
 * @returns {number[]}
 */
function sitesToList(figures) {
  const search = currentSearch();
  const sites = [...data.sites.keys()].filter((site) =>
    figures.some((column) => column.sortValue(site) !== 0),
  );
  if (!search) {
    return sites;
  }
  return sites.filter((site) => search(`${data.sites[site].name} ${data.sites[site].source}`));
}

/**
 * @param {number} a
 * @param {number} b
 * @param {SortOrder} order
 * @returns {number}
 */
function compareSites(a, b, { column, isDescending }) {
  const first = column.sortValue(a);
  const second = column.sortValue(b);
  if (first === second) {
    return 0;
  }
  const ascending = first < second ? -1 : 1;
  return isDescending ? -ascending : ascending;
}

/**
 * A press on a title sorts by its column, and another reverses that.
 * @param {Column} column
 * @param {Column[]} figures the columns that hold figures
 * @param {SortOrder} order
 * @returns {HTMLElement}
 */
function drawTitle(column, figures, order) {
  const isSorted = column === order.column;
  const button = element("button", { id: `sort-${column.key}` }, [column.title]);
  button.onclick = () => {
    const reverses = isSorted && !isOn("reverse");
    changeSettings({ sort: column.key, reverse: reverses ? ON : "" });
  };
  const style = figures.includes(column) ? "number" : "";
  const title = element("th", { scope: "col", class: style }, [button]);
  if (isSorted) {
    title.setAttribute("aria-sort", order.isDescending ? "descending" : "ascending");
  }
  return title;
}

/**
 * A site's row, and another with its source if it is open.
 * @param {number} site
 * @param {Column[]} columns
 * @returns {HTMLElement[]}
 */
function drawSiteRows(site, columns) {
  const cells = columns.map((column) => column.drawCell(site));
  const rows = [element("tr", {}, cells)];
  if (isSiteOpen(site)) {
    const cell = element("td", { colspan: columns.length }, [drawSource(data.sites[site])]);
    rows.push(element("tr", {}, [cell]));
  }
  return rows;
}

/**
 * The lines around a site, or else why there are none.
 * @param {Site} site
 * @returns {HTMLElement}
 */
function drawSource({ name, file, line }) {
  // A file may be named like a member of every object, such as `constructor`.
  const textByLine = Object.hasOwn(data.sources, file) ? data.sources[file] : {};
  const lines = [];
  for (const [number, text] of Object.entries(textByLine)) {
    const distance = Math.abs(Number(number) - line);
    if (distance <= SOURCE_LINES_AROUND) {
      const tag = distance === 0 ? "mark" : "div";
      lines.push(element(tag, {}, [`${number.padStart(LINE_NUMBER_WIDTH)}  ${text}`]));
    }
  }
  if (lines.length > 0) {
    return element("pre", { class: "source" }, lines);
  }
  const reason =
    line > 0
      ? "The file was not at hand. Name its folder with --source."
      : "The module has no source line for it.";
  return element("pre", { class: "source" }, [`${name}\n${reason}`]);
}

/**
 * The button that had the focus is replaced too, so the focus goes to the new one with its id.
 * @param {HTMLElement} head
 * @param {HTMLElement} body
 */
function replaceTable(head, body) {
  const focusedId = document.activeElement?.id;
  byId("sites").replaceChildren(head, body);
  if (focusedId) {
    document.getElementById(focusedId)?.focus({ preventScroll: true });
  }
}
