// What the largest sites had live over time, stacked within the chart's outline, and the key to it.
import { data, isDiff, siteTable } from "./data.js";
import { byId, element, shape } from "./dom.js";
import { fileAndLine, formatBytes } from "./format.js";
import { linkToSite } from "./links.js";

/** @import { Chart } from "./chart.js" */

/**
 * The bands are sampled less often than the outline, which therefore trims them.
 * @param {Chart} chart
 * @param {string} outline the path around all live bytes
 * @returns {SVGElement[]}
 */
export function drawBands({ x, y }, outline) {
  const { micros, sites } = data.bands;
  let floor = micros.map(() => 0);
  const bands = [];
  for (const [position, { bytes }] of sites.entries()) {
    const ceiling = floor.map((below, at) => below + bytes[at]);
    const [upper, lower] = [ceiling, floor].map((edge) =>
      edge.map((height, at) => `${x(micros[at])},${y(height)}`),
    );
    const corners = [...upper, ...lower.reverse()].join(" ");
    bands.push(shape("polygon", { class: `band band-${position}`, points: corners }));
    floor = ceiling;
  }
  return [
    shape("clipPath", { id: "live-outline" }, [shape("path", { d: outline })]),
    shape("g", { "clip-path": "url(#live-outline)" }, bands),
  ];
}

export function drawBandKey() {
  const entries = data.bands.sites.map(({ row }, position) => {
    const { tail, source = "" } = siteTable.rows[row];
    // In a diff, a row has all the lines of its function.
    const link = linkToSite(row, [isDiff ? tail : `${tail} ${fileAndLine(source)}`.trim()]);
    const reading = element("span", { id: `band-reading-${position}` });
    return element("li", { class: `swatch band-${position}` }, [link, reading]);
  });
  if (entries.length > 0) {
    byId("band-key").append(...entries, element("li", { class: "swatch area" }, ["the rest"]));
  }
}

/**
 * Has the key say what each site had when it was last sampled before a moment.
 * @param {number} micros
 */
export function showBandReadings(micros) {
  const latest = data.bands.micros.findLastIndex((time) => time <= micros);
  for (const [position, { bytes }] of data.bands.sites.entries()) {
    byId(`band-reading-${position}`).textContent = ` ≈ ${formatBytes(bytes[latest] ?? 0)}`;
  }
}
