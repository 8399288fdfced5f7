// The columns of the table. A row is given by its position in the current table.
import { isDiff } from "./data.js";
import { element } from "./dom.js";
import { fileAndLine, formatAmount, formatChange, formatPercent } from "./format.js";
import { metrics } from "./metrics.js";
import { changeSettings, currentTable, setting } from "./settings.js";
import { sumsByRow } from "./tables.js";

/**
 * @typedef {object} Column
 * @property {string} key what the `sort` setting calls it
 * @property {string} title
 * @property {(row: number) => number | string} sortValue
 * @property {(row: number) => HTMLElement} drawCell
 */

/** Like the metrics of marks, these get a column only while they are chosen. */
const MINOR_METRICS = ["inuse_objects", "peak_objects"];

/**
 * The chosen metric, then its share or in a diff its two sides, and then the other metrics.
 * @param {Metric} chosen
 * @returns {Column[]}
 */
export function figureColumns(chosen) {
  const others = metrics.filter((metric) => metric !== chosen && isMajorMetric(metric));
  const details = isDiff
    ? [sideColumn(chosen, "before"), sideColumn(chosen, "after")]
    : [shareColumn(chosen)];
  const column = isDiff ? changeColumn : amountColumn;
  return [column(chosen), ...details, ...others.map(column)];
}

/**
 * The name, and then the source and the module if any row has one. Where room is short, those go
 * below the name.
 * @param {boolean} isNarrow
 * @returns {Column[]}
 */
export function nameColumns(isNarrow) {
  const { rows } = currentTable();
  const keys = /** @type {const} */ (["source", "module"]);
  const paths = keys.filter((key) => rows.some((row) => row[key]));
  return isNarrow ? [nameColumn(paths)] : [nameColumn([]), ...paths.map(pathColumn)];
}

/** @returns {number | undefined} the row that shows its source, if one does */
export function openRow() {
  const row = setting("site");
  return /^\d+$/.test(row) && Number(row) < currentTable().rows.length ? Number(row) : undefined;
}

/**
 * @param {Metric} metric
 * @returns {boolean}
 */
function isMajorMetric(metric) {
  return !metric.isOfMark && !MINOR_METRICS.includes(metric.key);
}

/**
 * @param {Metric} metric
 * @returns {Column}
 */
function amountColumn(metric) {
  return { ...sideColumn(metric, "after"), key: metric.key, title: metric.title };
}

/**
 * The figures of one profile.
 * @param {Metric} metric
 * @param {Side} side
 * @returns {Column}
 */
function sideColumn(metric, side) {
  const sums = sumsByRow(metric, side);
  return {
    key: side,
    title: side,
    sortValue: (row) => Math.abs(sums[row]),
    drawCell: (row) => element("td", { class: "number" }, [formatAmount(sums[row], metric.unit)]),
  };
}

/**
 * It sorts by size, so that a large fall is beside a large rise.
 * @param {Metric} metric
 * @returns {Column}
 */
function changeColumn(metric) {
  const [before, after] = [sumsByRow(metric, "before"), sumsByRow(metric, "after")];
  return {
    key: metric.key,
    title: `Δ ${metric.title}`,
    sortValue: (row) => Math.abs(after[row] - before[row]),
    drawCell(row) {
      const change = after[row] - before[row];
      const cell = element("td", { class: "number" }, [formatChange(change, metric.unit)]);
      cell.classList.toggle("grown", change > 0);
      cell.classList.toggle("shrunk", change < 0);
      return cell;
    },
  };
}

/**
 * Each row's share of the total, over a bar of that length. A search leaves the total as it is.
 * @param {Metric} metric
 * @returns {Column}
 */
function shareColumn(metric) {
  const sums = sumsByRow(metric, "after");
  const total = metric.values("after").reduce((sum, value) => sum + value, 0);
  return {
    key: "share",
    title: "share",
    sortValue: (row) => Math.abs(sums[row]),
    drawCell(row) {
      const cell = element("td", { class: "number share" }, [formatPercent(sums[row] / total)]);
      cell.style.setProperty("--share", `${(100 * sums[row]) / total}%`);
      return cell;
    },
  };
}

/**
 * @param {("source" | "module")[]} paths what to put below each name
 * @returns {Column}
 */
function nameColumn(paths) {
  const { rows, nameTitle } = currentTable();
  return {
    key: "function",
    title: nameTitle,
    sortValue: (row) => rows[row].short,
    drawCell(row) {
      const { name, short, tail, tag } = rows[row];
      const button = drawOpener(row, "name", short, tail);
      button.id = `site-${row}`;
      button.title = name;
      button.ariaExpanded = String(row === openRow());
      if (tag) {
        button.append(element("span", { class: `tag ${tag}` }, [tag]));
      }
      return element("td", {}, [button, ...paths.flatMap((key) => drawPath(row, key))]);
    },
  };
}

/**
 * @param {"source" | "module"} key
 * @returns {Column}
 */
function pathColumn(key) {
  const { rows } = currentTable();
  return {
    key,
    title: key,
    sortValue: (row) => rows[row][key] ?? "",
    drawCell: (row) => element("td", {}, drawPath(row, key)),
  };
}

/**
 * @param {number} row
 * @param {"source" | "module"} key
 * @returns {HTMLElement[]} empty if the row has none
 */
function drawPath(row, key) {
  const path = currentTable().rows[row][key];
  if (!path) {
    return [];
  }
  const button = drawOpener(row, "path link", path, fileAndLine(path));
  button.title = path;
  // The name does the same, and is the row's one stop for the Tab key.
  button.tabIndex = -1;
  return [button];
}

/**
 * A button that opens and closes a row. Where its text is too long, the start gives way.
 * @param {number} row
 * @param {string} classes
 * @param {string} text
 * @param {string} tail the end of the text, which always shows
 * @returns {HTMLElement}
 */
function drawOpener(row, classes, text, tail) {
  const head = text.slice(0, text.length - tail.length);
  const button = element("button", { class: `opener ${classes}` }, [
    element("span", { class: "head" }, [element("bdi", { dir: "ltr" }, [head])]),
    element("span", { class: "tail" }, [tail]),
  ]);
  button.onclick = () => changeSettings({ site: row === openRow() ? "" : String(row) });
  return button;
}
