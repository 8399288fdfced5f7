// The columns of the table of sites. A site is given by its position in `data.sites`.
import { data } from "./data.js";
import { element } from "./dom.js";
import { formatAmount, formatChange, formatPercent } from "./format.js";
import { metrics } from "./metrics.js";
import { changeSettings, setting } from "./settings.js";

/**
 * @typedef {object} Column
 * @property {string} key what the `sort` setting calls it
 * @property {string} title
 * @property {(site: number) => number | string} sortValue
 * @property {(site: number) => HTMLElement} drawCell
 */

/** Like the metrics of marks, these get a column only while they are chosen. */
const MINOR_METRICS = ["inuse_objects", "peak_objects"];

/**
 * The chosen metric, then its share or in a diff its two sides, and then the other metrics.
 * @param {Metric} chosen
 * @returns {Column[]}
 */
export function figureColumns(chosen) {
  const others = metrics
    .filter((metric) => metric !== chosen && isMajorMetric(metric))
    .map((metric) => metricColumn(metric, figuresBySite(metric)));
  const figures = figuresBySite(chosen);
  const details = data.changes
    ? [sideColumn(chosen, "before"), sideColumn(chosen, "after")]
    : [shareColumn(figures)];
  return [metricColumn(chosen, figures), ...details, ...others];
}

/**
 * The function, and then the source and the module if any site has one.
 * @returns {Column[]}
 */
export function nameColumns() {
  const columns = [functionColumn()];
  if (data.sites.some((site) => site.source)) {
    columns.push(pathColumn("source"));
  }
  if (data.sites.some((site) => site.module)) {
    columns.push(pathColumn("module"));
  }
  return columns;
}

/**
 * Whether a site's source is shown below its row.
 * @param {number} site
 * @returns {boolean}
 */
export function isSiteOpen(site) {
  return setting("site") === String(site);
}

/**
 * @param {Metric} metric
 * @returns {boolean}
 */
function isMajorMetric(metric) {
  const isOfMark = metric.position === undefined;
  return !isOfMark && !MINOR_METRICS.includes(metric.key);
}

/**
 * Each site's figure, or in a diff how much that has changed.
 * @param {Metric} metric
 * @returns {number[]}
 */
function figuresBySite(metric) {
  const figures = data.sites.map(() => 0);
  if (data.changes) {
    const position = metric.position ?? 0;
    for (const { site, before, after } of data.changes) {
      figures[site] += after[position] - before[position];
    }
  } else {
    for (const [sample, value] of metric.values().entries()) {
      figures[data.samples.sites[sample]] += value;
    }
  }
  return figures;
}

/**
 * @param {Metric} metric
 * @param {number[]} figures by site
 * @returns {Column}
 */
function metricColumn({ key, title, unit }, figures) {
  const format = data.changes ? formatChange : formatAmount;
  return numberColumn(key, title, figures, (value) => format(value, unit));
}

/**
 * The figures of one of the two profiles in a diff.
 * @param {Metric} metric
 * @param {Side} side
 * @returns {Column}
 */
function sideColumn({ position = 0, unit }, side) {
  const figures = data.sites.map(() => 0);
  for (const change of data.changes ?? []) {
    figures[change.site] += change[side][position];
  }
  return numberColumn(side, side, figures, (value) => formatAmount(value, unit));
}

/**
 * It sorts by size, so that in a diff a large fall is beside a large rise.
 * @param {string} key
 * @param {string} title
 * @param {number[]} figures by site
 * @param {(value: number) => string} format
 * @returns {Column}
 */
function numberColumn(key, title, figures, format) {
  return {
    key,
    title,
    sortValue: (site) => Math.abs(figures[site]),
    drawCell: (site) => element("td", { class: "number" }, [format(figures[site])]),
  };
}

/**
 * Each site's share of the total, over a bar of that length.
 * @param {number[]} figures by site
 * @returns {Column}
 */
function shareColumn(figures) {
  const total = figures.reduce((sum, value) => sum + value, 0);
  return {
    key: "share",
    title: "share",
    sortValue: (site) => Math.abs(figures[site]),
    drawCell(site) {
      const cell = element("td", { class: "number share" }, [formatPercent(figures[site] / total)]);
      cell.style.setProperty("--share", `${(100 * figures[site]) / total}%`);
      return cell;
    },
  };
}

/**
 * Each name is a button that opens and closes the site's source.
 * @returns {Column}
 */
function functionColumn() {
  return {
    key: "function",
    title: "function",
    sortValue: (site) => data.sites[site].short,
    drawCell(site) {
      const { name, short } = data.sites[site];
      const isOpen = isSiteOpen(site);
      const attributes = {
        class: "name",
        id: `site-${site}`,
        title: name,
        "aria-expanded": String(isOpen),
      };
      const button = element("button", attributes, [short]);
      button.onclick = () => changeSettings({ site: isOpen ? "" : String(site) });
      return element("td", {}, [button]);
    },
  };
}

/**
 * @param {"source" | "module"} key
 * @returns {Column}
 */
function pathColumn(key) {
  /** @param {number} site */
  function pathOf(site) {
    return data.sites[site][key] ?? "";
  }
  return {
    key,
    title: key,
    sortValue: pathOf,
    drawCell: (site) => element("td", {}, [element("span", { class: "path" }, [pathOf(site)])]),
  };
}
