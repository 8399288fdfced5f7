// The histogram of allocation sizes, with a bar for each power of two.
import { keptWhile } from "./cache.js";
import { data } from "./data.js";
import { byId, element } from "./dom.js";
import { formatBytes, formatCount } from "./format.js";
import { currentMetric } from "./metrics.js";

/**
 * @typedef {object} SizeClass
 * @property {number} limit the largest size that it holds
 * @property {number} count
 * @property {number} bytes
 */

const MOST_SIZE_LABELS = 6;
/** The rest of the height is for the labels. */
const TALLEST_BAR_PERCENT = 86;

export const drawSizes = keptWhile(() => [currentMetric().unit], drawHistogram);

function drawHistogram() {
  byId("sizes-section").hidden = data.sizes.length === 0;
  const measure = currentMetric().unit === "bytes" ? "bytes" : "count";
  const classes = usedSizeClasses();
  const most = Math.max(1, ...classes.map((sizeClass) => sizeClass[measure]));
  const labelEvery = Math.ceil(classes.length / MOST_SIZE_LABELS);
  const bars = classes.map((sizeClass, position) => {
    const percent = (TALLEST_BAR_PERCENT * sizeClass[measure]) / most;
    const label = position % labelEvery === 0 ? formatBytes(sizeClass.limit).replace(".0", "") : "";
    return drawBar(sizeClass, percent, label);
  });
  // The chart is one stop for the Tab key. The arrow keys move within it.
  bars[0]?.setAttribute("tabindex", "0");
  byId("sizes").replaceChildren(...bars);
  byId("sizes-reading").textContent = `by ${measure}, of the whole run`;
}

/**
 * The classes from the smallest that has an allocation.
 * @returns {SizeClass[]}
 */
function usedSizeClasses() {
  const classes = data.sizes.map(([count, bytes], power) => ({ limit: 2 ** power, count, bytes }));
  return classes.slice(classes.findIndex(({ count }) => count > 0));
}

/**
 * @param {SizeClass} sizeClass
 * @param {number} percent its height
 * @param {string} label
 * @returns {HTMLElement}
 */
function drawBar({ limit, count, bytes }, percent, label) {
  const reading = `up to ${formatBytes(limit)}: ${formatCount(count)} in ${formatBytes(bytes)}`;
  const isEmpty = count === 0;
  const fill = element("i");
  // Even a single allocation can be seen.
  fill.style.height = isEmpty ? "0" : `max(2px, ${percent}%)`;
  const attributes = { class: "size", "aria-label": reading, tabindex: -1 };
  const bar = element("button", attributes, [fill, element("span", {}, [label])]);

  function showReading() {
    byId("sizes-reading").textContent = reading;
  }
  bar.onpointerenter = showReading;
  bar.onfocus = showReading;
  bar.onkeydown = ({ key }) => focusNeighbour(bar, key);
  return bar;
}

/**
 * @param {HTMLElement} bar
 * @param {string} key the one that was pressed
 */
function focusNeighbour(bar, key) {
  const neighbours = new Map([
    ["ArrowLeft", bar.previousElementSibling],
    ["ArrowRight", bar.nextElementSibling],
  ]);
  const neighbour = neighbours.get(key);
  if (neighbour instanceof HTMLElement) {
    bar.tabIndex = -1;
    neighbour.tabIndex = 0;
    neighbour.focus();
  }
}
