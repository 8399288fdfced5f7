// The table of sites, with the source of the one that is open.
import { amount, byId, data, element, percent, signed } from "./dom.js";
import { change, currentMetric, currentSearch, metrics, setting } from "./view.js";

const FIRST_ROWS = 25;

/**
 * @typedef {object} Column
 * @property {string} key
 * @property {string} title
 * @property {(site: number) => number | string} value what it is sorted by
 * @property {(site: number) => HTMLElement} cell
 */

/** @type {(key: string, title: string, values: number[], show: (value: number) => string) => Column} */
function numberColumn(key, title, values, show) {
  return { key, title, value: (site) => Math.abs(values[site]), cell: (site) => element("td", { class: "number" }, [show(values[site])]) };
}

/** By site. In a diff, this is the change unless a side is named. @type {(metric: Metric, side?: "before" | "after") => number[]} */
function sums({ values, position = 0 }, side) {
  const bySite = data.sites.map(() => 0);
  for (const row of data.changes ?? []) bySite[row.site] += side ? row[side][position] : row.after[position] - row.before[position];
  if (!data.changes) for (const [sample, value] of values().entries()) bySite[data.samples.sites[sample]] += value;
  return bySite;
}

/** @param {Metric} current */
function figureColumns(current) {
  const shown = metrics.filter((metric) => metric === current || (metric.position !== undefined && !/^(inuse|peak)_objects$/.test(metric.key)));
  const ordered = [current, ...shown.filter((metric) => metric !== current)];
  const columns = ordered.map((metric) =>
    numberColumn(metric.key, metric.title, sums(metric), (value) => (data.changes ? signed : amount)(value, metric.unit)),
  );
  if (data.changes) {
    const sides = /** @type {const} */ (["before", "after"]);
    return columns.toSpliced(1, 0, ...sides.map((side) => numberColumn(side, side, sums(current, side), (value) => amount(value, current.unit))));
  }
  const values = sums(current);
  const total = values.reduce((sum, value) => sum + value, 0);
  /** @param {number} site */
  const cell = (site) => {
    const share = element("td", { class: "number share" }, [percent(values[site] / total)]);
    share.style.setProperty("--share", `${(100 * values[site]) / total}%`);
    return share;
  };
  return columns.toSpliced(1, 0, { ...columns[0], key: "share", title: "share", cell });
}

/** @returns {Column[]} */
function nameColumns() {
  /** @param {number} site */
  const opener = (site) => {
    const isOpen = setting("site") === String(site);
    const { name, short } = data.sites[site];
    const button = element("button", { class: "name", id: `site-${site}`, title: name, "aria-expanded": String(isOpen) }, [short]);
    button.onclick = () => change({ site: isOpen ? "" : String(site) });
    return element("td", {}, [button]);
  };
  /** @type {(key: "source" | "module") => Column} */
  const path = (key) => ({
    key,
    title: key,
    value: (site) => data.sites[site][key] ?? "",
    cell: (site) => element("td", {}, [element("span", { class: "path" }, [data.sites[site][key] ?? ""])]),
  });
  const keys = /** @type {const} */ (["source", "module"]).filter((key) => data.sites.some((site) => site[key]));
  return [{ key: "function", title: "function", value: (site) => data.sites[site].short, cell: opener }, ...keys.map(path)];
}

/** @param {Site} site */
function excerpt({ name, file, line }) {
  const lines = Object.entries(Object.hasOwn(data.sources, file) ? data.sources[file] : {});
  const near = lines.filter(([number]) => Math.abs(Number(number) - line) <= 5);
  const rows = near.map(([number, text]) => element(Number(number) === line ? "mark" : "div", {}, [`${number.padStart(5)}  ${text}`]));
  const reason = line > 0 ? "The file was not at hand. Name its folder with --source." : "The module has no source line for it.";
  return element("pre", { class: "source" }, rows.length > 0 ? rows : [`${name}\n${reason}`]);
}

export function drawSites() {
  const figures = figureColumns(currentMetric());
  const columns = [...figures, ...nameColumns()];
  const sorted = columns.find(({ key }) => key === setting("sort")) ?? columns[0];
  const isDescending = figures.includes(sorted) !== Boolean(setting("reverse"));
  const search = currentSearch() ?? (() => true);
  const sites = [...data.sites.keys()].filter(
    (site) => figures.some(({ value }) => value(site)) && search(`${data.sites[site].name} ${data.sites[site].source}`),
  );
  sites.sort((a, b) => (Number(sorted.value(a) > sorted.value(b)) - Number(sorted.value(a) < sorted.value(b))) * (isDescending ? -1 : 1));

  const titles = columns.map((column) => {
    const button = element("button", { id: `sort-${column.key}` }, [column.title]);
    button.onclick = () => change({ sort: column.key, reverse: column === sorted && !setting("reverse") ? "1" : "" });
    const title = element("th", { scope: "col", class: figures.includes(column) ? "number" : "" }, [button]);
    if (column === sorted) title.setAttribute("aria-sort", isDescending ? "descending" : "ascending");
    return title;
  });
  const shown = Number(setting("rows")) || FIRST_ROWS;
  const rows = sites.slice(0, shown).flatMap((site) => {
    const row = element("tr", {}, columns.map(({ cell }) => cell(site)));
    if (setting("site") !== String(site)) return [row];
    return [row, element("tr", {}, [element("td", { colspan: columns.length }, [excerpt(data.sites[site])])])];
  });
  const focused = document.activeElement?.id;
  byId("sites").replaceChildren(element("thead", {}, [element("tr", {}, titles)]), element("tbody", {}, rows));
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  Object.assign(byId("more"), {
    hidden: sites.length <= shown,
    textContent: `Show more of ${amount(sites.length, "count")} sites`,
    onclick: () => change({ rows: String(shown * 4) }, true),
  });
}
