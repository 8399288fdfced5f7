// The chart of memory over time: live bytes as an area, linear memory as a line, and a cursor that
// reads off one moment. chart.js lays it out, and bands.js parts the area by site.
import { drawBands, showBandReadings } from "./bands.js";
import { keptWhile } from "./cache.js";
import {
  drawByteAxis,
  drawMarks,
  drawTimeAxis,
  hasLive,
  lastPoint,
  layOutChart,
  points,
} from "./chart.js";
import { data } from "./data.js";
import { byId, shape } from "./dom.js";
import { formatBytes, formatTime } from "./format.js";

/** @import { Chart, Point } from "./chart.js" */

/** About how many presses of an arrow key cross the chart. */
const KEY_STEPS = 50;

export const drawTimeline = keptWhile(() => [byId("timeline").clientWidth], drawChart);

function drawChart() {
  byId("timeline-section").hidden = points.length === 0;
  if (points.length === 0) {
    return;
  }
  const box = byId("timeline");
  const chart = layOutChart(box.clientWidth);

  const shapes = [...drawByteAxis(chart), ...drawTimeAxis(chart)];
  if (hasLive) {
    shapes.push(...drawLive(chart));
  }
  if (chart.showsMemory) {
    shapes.push(drawMemory(chart));
  }
  shapes.push(...drawMarks(chart));
  if (hasLive) {
    shapes.push(...drawPeak(chart));
  }
  // It waits out of sight until it is moved.
  const cursor = shape("line", { class: "cursor", y1: chart.top, y2: chart.y(0), x1: -1, x2: -1 });
  shapes.push(cursor);

  box.replaceChildren(shape("svg", { width: chart.width, height: chart.height }, shapes));
  byId("timeline-reading").textContent = describeChart(chart);
  connectCursor(box, cursor, chart);
}

/**
 * The outline touches the highest figure of each stretch, so that no short peak is lost.
 * @param {Chart} chart
 * @returns {SVGElement[]}
 */
function drawLive(chart) {
  const { start, x, y } = chart;
  const steps = points.map(({ micros, live, highest }) => `L${x(micros)},${y(highest)}V${y(live)}`);
  const outline = `M${x(start)},${y(0)}${steps.join("")}`;
  const area = `${outline}V${y(0)}`;
  return [
    shape("path", { class: "area", d: area }),
    ...drawBands(chart, area),
    shape("path", { class: "live", d: outline }),
  ];
}

/**
 * @param {Chart} chart
 * @returns {SVGElement}
 */
function drawMemory({ start, x, y }) {
  const steps = points.map(({ micros, memory }) => `H${x(micros)}V${y(memory)}`);
  const outline = `M${x(start)},${y(points[0].memory)}${steps.join("")}`;
  return shape("path", { class: "memory", d: outline });
}

/**
 * The label goes on the side with more room, and stays below the names of the marks.
 * @param {Chart} chart
 * @returns {SVGElement[]}
 */
function drawPeak({ peak, width, top, x, y }) {
  const dot = { class: "peak", cx: x(peak.micros), cy: y(peak.highest), r: 3.5 };
  const goesLeft = dot.cx > width / 2;
  const label = {
    class: "peak-label",
    x: goesLeft ? dot.cx - 8 : dot.cx + 8,
    y: Math.max(dot.cy - 4, top + 12),
    "text-anchor": goesLeft ? "end" : "start",
  };
  return [shape("circle", dot), shape("text", label, [`peak ${formatBytes(peak.highest)}`])];
}

/**
 * @param {Chart} chart
 * @returns {string}
 */
function describeChart({ showsMemory }) {
  if (!hasLive) {
    return "linear memory";
  }
  if (showsMemory) {
    return "live bytes, under the blue line of linear memory";
  }
  return `live bytes, far below the ${formatBytes(lastPoint.memory)} of linear memory`;
}

/**
 * @param {Point} point
 * @returns {string}
 */
function describePoint({ micros, live, memory }) {
  const parts = [formatTime(micros)];
  const phase = data.marks.findLast((mark) => mark.micros <= micros)?.name;
  if (phase) {
    parts.push(phase);
  }
  if (hasLive) {
    parts.push(`${formatBytes(live)} live`);
  }
  parts.push(`${formatBytes(memory)} of linear memory`);
  return parts.join(" · ");
}

/**
 * Has the pointer and the arrow keys move the cursor. The handlers are assigned, so that they
 * replace those of the drawing before.
 * @param {HTMLElement} box
 * @param {SVGElement} cursor
 * @param {Chart} chart
 */
function connectCursor(box, cursor, { x }) {
  const stride = Math.ceil(points.length / KEY_STEPS);
  let position = 0;

  /** @param {number} wanted a position in `points`, or beyond either end */
  function moveTo(wanted) {
    position = Math.max(0, Math.min(points.length - 1, wanted));
    const point = points[position];
    cursor.setAttribute("x1", String(x(point.micros)));
    cursor.setAttribute("x2", String(x(point.micros)));
    const reading = describePoint(point);
    byId("timeline-reading").textContent = reading;
    showBandReadings(point.micros);
    box.ariaValueText = reading;
    box.ariaValueNow = String(Math.round((100 * position) / points.length));
  }

  box.onpointermove = ({ clientX }) => {
    const pointer = clientX - box.getBoundingClientRect().left;
    moveTo(points.findLastIndex(({ micros }) => x(micros) <= pointer));
  };
  box.onkeydown = ({ key }) => {
    if (key === "ArrowLeft") {
      moveTo(position - stride);
    } else if (key === "ArrowRight") {
      moveTo(position + stride);
    }
  };
}
