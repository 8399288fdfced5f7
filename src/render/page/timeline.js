// The chart of memory over time: live bytes as an area, linear memory as a line, the marks, and a
// cursor that reads off one moment.
import { data } from "./data.js";
import { byId, shape } from "./dom.js";
import { formatBytes, formatTime } from "./format.js";

/**
 * @typedef {object} Point
 * @property {number} micros
 * @property {number} live the bytes that were live at that moment
 * @property {number} highest the most that were live since the point before
 * @property {number} memory the size of linear memory
 */

/**
 * What the chart covers, and where that falls in its box.
 * @typedef {object} Chart
 * @property {number} width in pixels
 * @property {number} height in pixels
 * @property {number} start in microseconds
 * @property {number} end in microseconds
 * @property {number} mostBytes what the top stands for
 * @property {Point} peak
 * @property {boolean} showsMemory
 * @property {(micros: number) => number} x
 * @property {(bytes: number) => number} y
 */

// In pixels.
const MARGIN = { left: 62, right: 8, top: 16, bottom: 18 };
const LETTER_WIDTH = 7;
const LEAST_ROOM_FOR_MARK = 3;
const LEAST_ROOM_FOR_NAME = 3 * LETTER_WIDTH;

/** Beside a memory of more than this many times their peak, live bytes would be a flat line. */
const MOST_MEMORY_PER_PEAK = 4;
/** About how many presses of an arrow key cross the chart. */
const KEY_STEPS = 50;

/** @type {Point[]} */
const points = data.timeline.map(([micros, live, highest, memory]) => ({
  micros,
  live,
  highest,
  memory,
}));
const lastPoint = points[points.length - 1];
const hasLive = points.some(({ highest }) => highest > 0);

export function drawTimeline() {
  byId("timeline-section").hidden = points.length === 0;
  if (points.length === 0) {
    return;
  }
  const box = byId("timeline");
  const chart = layOutChart(box.clientWidth, box.clientHeight);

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
  const cursor = shape("line", { class: "cursor", y1: MARGIN.top, y2: chart.y(0), x1: -1, x2: -1 });
  shapes.push(cursor);

  box.replaceChildren(shape("svg", { width: chart.width, height: chart.height }, shapes));
  byId("timeline-reading").textContent = describeChart(chart);
  connectCursor(box, cursor, chart);
}

/**
 * @param {number} width
 * @param {number} height
 * @returns {Chart}
 */
function layOutChart(width, height) {
  const start = points[0].micros;
  const end = lastPoint.micros;
  const peak = points.reduce((best, point) => (point.highest > best.highest ? point : best));
  // Linear memory never shrinks, so the last point has the most.
  const showsMemory = !hasLive || lastPoint.memory <= MOST_MEMORY_PER_PEAK * peak.highest;
  const mostBytes = Math.max(1, peak.highest, showsMemory ? lastPoint.memory : 0);

  /** @param {number} micros */
  function x(micros) {
    const share = Math.max(0, micros - start) / Math.max(1, end - start);
    return MARGIN.left + share * (width - MARGIN.left - MARGIN.right);
  }

  /** @param {number} bytes */
  function y(bytes) {
    const share = bytes / mostBytes;
    return height - MARGIN.bottom - share * (height - MARGIN.top - MARGIN.bottom);
  }

  return { width, height, start, end, mostBytes, peak, showsMemory, x, y };
}

/**
 * @param {Chart} chart
 * @returns {SVGElement[]}
 */
function drawByteAxis({ start, end, mostBytes, x, y }) {
  return [0, mostBytes / 2, mostBytes].flatMap((bytes) => [
    shape("line", { class: "grid", x1: x(start), x2: x(end), y1: y(bytes), y2: y(bytes) }),
    shape("text", { x: MARGIN.left - 6, y: y(bytes) + 4, "text-anchor": "end" }, [
      formatBytes(bytes),
    ]),
  ]);
}

/**
 * @param {Chart} chart
 * @returns {SVGElement[]}
 */
function drawTimeAxis({ start, end, height, x }) {
  const ticks = [
    { micros: start, anchor: "start" },
    { micros: start + (end - start) / 2, anchor: "middle" },
    { micros: end, anchor: "end" },
  ];
  return ticks.map(({ micros, anchor }) =>
    shape("text", { x: x(micros), y: height - 3, "text-anchor": anchor }, [formatTime(micros)]),
  );
}

/**
 * The outline touches the highest figure of each stretch, so that no short peak is lost.
 * @param {Chart} chart
 * @returns {SVGElement[]}
 */
function drawLive({ start, x, y }) {
  const steps = points.map(({ micros, live, highest }) => `L${x(micros)},${y(highest)}V${y(live)}`);
  const outline = `M${x(start)},${y(0)}${steps.join("")}`;
  return [
    shape("path", { class: "area", d: `${outline}V${y(0)}` }),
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
 * Each mark gets a line and as much of its name as there is room for before the next.
 * @param {Chart} chart
 * @returns {SVGElement[]}
 */
function drawMarks({ end, x, y }) {
  const shapes = [];
  for (const [position, { name, micros }] of data.marks.entries()) {
    const left = x(micros);
    const room = x(data.marks[position + 1]?.micros ?? end) - left;
    if (room >= LEAST_ROOM_FOR_MARK) {
      shapes.push(shape("line", { class: "mark", x1: left, x2: left, y1: 2, y2: y(0) }));
    }
    if (room >= LEAST_ROOM_FOR_NAME) {
      shapes.push(shape("text", { x: left + 4, y: 10 }, [name.slice(0, room / LETTER_WIDTH)]));
    }
  }
  return shapes;
}

/**
 * The label goes on the side with more room, and stays below the names of the marks.
 * @param {Chart} chart
 * @returns {SVGElement[]}
 */
function drawPeak({ peak, width, x, y }) {
  const dot = { class: "peak", cx: x(peak.micros), cy: y(peak.highest), r: 3.5 };
  const goesLeft = dot.cx > width / 2;
  const label = {
    class: "peak-label",
    x: goesLeft ? dot.cx - 8 : dot.cx + 8,
    y: Math.max(dot.cy - 4, MARGIN.top + 12),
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
