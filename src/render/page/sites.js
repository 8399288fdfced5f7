// Draws the table of sites, or of the groups that take their place. columns.js fills the cells.
import { keptWhile } from "./cache.js";
import { figureColumns, nameColumns, openRow } from "./columns.js";
import { byId, controlById, element } from "./dom.js";
import { capitalise, formatCount, formatCounted } from "./format.js";
import { currentFilters, currentMetric } from "./metrics.js";
import { currentMatches } from "./search.js";
import { changeSettings, currentTable, isOn, ON, setting } from "./settings.js";
import { drawOpenRow } from "./source.js";

/** @import { Column } from "./columns.js" */

/** @typedef {{column: Column, isDescending: boolean}} SortOrder */

/**
 * @typedef {object} Layout
 * @property {Column[]} columns those that are shown
 * @property {Column[]} figures all that hold figures, whether there is room for them or not
 */

const FIRST_ROWS = 25;
/** A browser lays out this many at once without a delay that can be felt. */
const ROWS_PER_PAGE = 50;

// In pixels.
const FIGURE_WIDTH = 96;
const NARROW_TABLE = 900;
const LEAST_ROOM_FOR_NAMES = { narrow: 230, wide: 560 };

export const drawSites = keptWhile(
  () => [
    ...["metric", "by", "search", "sort", "reverse", "page", "site"].map(setting),
    currentFilters(),
    byId("sites-box").clientWidth,
  ],
  drawSiteTable,
);

function drawSiteTable() {
  const layout = layOutColumns(byId("sites-box").clientWidth);
  const order = currentOrder(layout);
  const listed = rowsToList(layout.figures, order);
  const { first, end } = currentPage(listed.length);
  const shown = listed.slice(first, end);
  // A link may lead to a row that is on another page, or has none of these figures.
  const open = openRow();
  if (open !== undefined && !shown.includes(open)) {
    shown.push(open);
  }

  const titles = layout.columns.map((column) => drawTitle(column, layout, order));
  const rows = shown.flatMap((row) => drawRow(row, layout));
  replaceTable(element("thead", {}, [element("tr", {}, titles)]), element("tbody", {}, rows));
  byId("sites-title").textContent = `${capitalise(currentTable().noun)}s`;
  byId("sites-caption").textContent = describeTable(listed.length);
  drawPager(first, end, listed.length);
}

/**
 * The names get their room first, so the table is never wider than the window.
 * @param {number} width
 * @returns {Layout}
 */
function layOutColumns(width) {
  const isNarrow = width < NARROW_TABLE;
  const room = width - LEAST_ROOM_FOR_NAMES[isNarrow ? "narrow" : "wide"];
  const figures = figureColumns(currentMetric());
  const fitting = figures.slice(0, Math.max(1, Math.floor(room / FIGURE_WIDTH)));
  return { columns: [...fitting, ...nameColumns(isNarrow)], figures };
}

/**
 * Unless the order is reversed, figures start from the largest and names from A.
 * @param {Layout} layout
 * @returns {SortOrder}
 */
function currentOrder({ columns, figures }) {
  const key = setting("sort");
  const column = columns.find((each) => each.key === key) ?? columns[0];
  const isFigure = figures.includes(column);
  return { column, isDescending: isOn("reverse") ? !isFigure : isFigure };
}

/**
 * The rows that have some figure.
 * @param {Column[]} figures
 * @param {SortOrder} order
 * @returns {number[]}
 */
function rowsToList(figures, { column, isDescending }) {
  const all = [...currentTable().rows.keys()];
  const values = all.map(column.sortValue);
  const direction = isDescending ? -1 : 1;
  return all
    .filter((row) => figures.some((each) => each.sortValue(row) !== 0))
    .sort((a, b) => direction * (Number(values[a] > values[b]) - Number(values[a] < values[b])));
}

/**
 * @param {number} count how many rows there are
 * @returns {{first: number, end: number}} the positions among them of those to show
 */
function currentPage(count) {
  const wanted = Math.floor(Number(setting("page")));
  if (!(wanted >= 1)) {
    return { first: 0, end: Math.min(count, FIRST_ROWS) };
  }
  const lastPage = Math.max(1, Math.ceil(count / ROWS_PER_PAGE));
  const first = (Math.min(wanted, lastPage) - 1) * ROWS_PER_PAGE;
  return { first, end: Math.min(count, first + ROWS_PER_PAGE) };
}

/**
 * @param {number} first
 * @param {number} end
 * @param {number} count
 */
function drawPager(first, end, count) {
  const page = first / ROWS_PER_PAGE + 1;
  const isWholePage = end - first > FIRST_ROWS || first > 0;
  byId("pager").hidden = count <= FIRST_ROWS;
  byId("position").textContent =
    `${formatCount(first + 1)} to ${formatCount(end)} of ${formatCount(count)}`;
  byId("previous").hidden = !isWholePage || count <= ROWS_PER_PAGE;
  controlById("previous").disabled = first === 0;
  byId("previous").onclick = () => turnToPage(page - 1);
  byId("more").textContent = isWholePage ? "Next" : "Show more";
  byId("more").hidden = isWholePage && count <= ROWS_PER_PAGE;
  controlById("more").disabled = end === count;
  byId("more").onclick = () => turnToPage(isWholePage ? page + 1 : page);
}

/**
 * The focus goes to the table, since the button that was pressed may no longer take it.
 * @param {number} page
 */
function turnToPage(page) {
  const isAnotherPage = isOn("page");
  changeSettings({ page: String(page) });
  byId("sites").focus({ preventScroll: true });
  if (isAnotherPage) {
    byId("sites-title").scrollIntoView();
  }
}

/**
 * @param {number} count how many rows there are
 * @returns {string}
 */
function describeTable(count) {
  const { noun } = currentTable();
  const search = `“${setting("search").trim()}”`;
  if (count === 0) {
    return currentMatches() ? `No stack has ${search} on it.` : `No ${noun} has these figures.`;
  }
  const counted = formatCounted(count, noun);
  const sentences = [
    currentMatches() ? `${counted} on stacks that have ${search}.` : `${counted}.`,
  ];
  if (noun === "site" || noun === "function") {
    sentences.push(
      `A row has what its ${noun} allocated itself or through a library.`,
      "In the graph, a frame includes its callees.",
    );
  }
  return sentences.join(" ");
}

/**
 * A press on a title sorts by its column, and another reverses that.
 * @param {Column} column
 * @param {Layout} layout
 * @param {SortOrder} order
 * @returns {HTMLElement}
 */
function drawTitle(column, { figures }, order) {
  const isSorted = column === order.column;
  const button = element("button", { id: `sort-${column.key}` }, [column.title]);
  button.onclick = () => {
    const reverses = isSorted && !isOn("reverse");
    changeSettings({ sort: column.key, reverse: reverses ? ON : "", page: "" });
  };
  const title = element("th", { scope: "col" }, [button]);
  if (figures.includes(column)) {
    title.className = "number";
    title.style.width = `${FIGURE_WIDTH}px`;
  }
  if (isSorted) {
    title.setAttribute("aria-sort", order.isDescending ? "descending" : "ascending");
  }
  return title;
}

/**
 * A row, and another with its source if it is open.
 * @param {number} row
 * @param {Layout} layout
 * @returns {HTMLElement[]}
 */
function drawRow(row, { columns, figures }) {
  const cells = columns.map((column) => column.drawCell(row));
  const drawn = [element("tr", {}, cells)];
  if (row === openRow()) {
    const leftOut = figures.filter((column) => !columns.includes(column));
    const texts = leftOut.map(({ title, drawCell }) => `${title} ${drawCell(row).textContent}`);
    const parts = drawOpenRow(currentTable().rows[row], texts);
    const cell = element("td", { colspan: columns.length }, parts);
    drawn.push(element("tr", { class: "opened" }, [cell]));
  }
  return drawn;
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
