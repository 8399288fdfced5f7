// The frame of the chart of memory over time: its scales, its axes and its marks.
import { data } from "./data.js";
import { shape } from "./dom.js";
import { formatBytes, formatTime } from "./format.js";

/**
 * @typedef {object} Point
 * @property {number} micros
 * @property {number} live the bytes that were live at that moment
 * @property {number} highest the most that were live since the point before
 * @property {number} memory the size of linear memory
 */

/**
 * @typedef {object} MarkLabel
 * @property {string} name
 * @property {number} left in pixels
 * @property {number} lane which line of labels it is on
 */

/**
 * What the chart covers, and where that falls in its box.
 * @typedef {object} Chart
 * @property {number} width in pixels
 * @property {number} height in pixels
 * @property {number} top in pixels, below the labels of the marks
 * @property {number} start in microseconds
 * @property {number} end in microseconds
 * @property {number} mostBytes what the top stands for
 * @property {Point} peak
 * @property {boolean} showsMemory
 * @property {MarkLabel[]} labels
 * @property {(micros: number) => number} x
 * @property {(bytes: number) => number} y
 */

// In pixels.
const MARGIN = { left: 62, right: 8, top: 6, bottom: 18 };
const PLOT_HEIGHT = 120;
const LANE_HEIGHT = 13;
/** Labels are in a font of even width, whose letters are no wider than this. */
const LETTER_WIDTH = 7;
const LABEL_GAP = 4;
const LEAST_ROOM_FOR_MARK = 3;

const MOST_LANES = 4;
/** Beside a memory of more than this many times their peak, live bytes would be a flat line. */
const MOST_MEMORY_PER_PEAK = 4;

/** @type {Point[]} */
export const points = data.timeline.map(([micros, live, highest, memory]) => ({
  micros,
  live,
  highest,
  memory,
}));
export const lastPoint = points[points.length - 1];
export const peakBytes = points.reduce((most, { highest }) => Math.max(most, highest), 0);
export const hasLive = peakBytes > 0;

/**
 * There must be some points.
 * @param {number} width
 * @returns {Chart}
 */
export function layOutChart(width) {
  const start = points[0].micros;
  const end = lastPoint.micros;
  const peak = points.reduce((best, point) => (point.highest > best.highest ? point : best));
  // Linear memory never shrinks, so the last point has the most.
  const showsMemory = !hasLive || lastPoint.memory <= MOST_MEMORY_PER_PEAK * peak.highest;
  const mostBytes = Math.max(1, peak.highest, showsMemory ? lastPoint.memory : 0);

  /** @param {number} micros */
  function x(micros) {
    const share = Math.max(0, micros - start) / Math.max(1, end - start);
    return MARGIN.left + Math.min(1, share) * (width - MARGIN.left - MARGIN.right);
  }

  const labels = layOutLabels(x, width);
  const lanes = labels.reduce((most, { lane }) => Math.max(most, lane + 1), 0);
  const top = MARGIN.top + lanes * LANE_HEIGHT;
  const height = top + PLOT_HEIGHT + MARGIN.bottom;

  /** @param {number} bytes */
  function y(bytes) {
    return top + (1 - bytes / mostBytes) * PLOT_HEIGHT;
  }

  return { width, height, top, start, end, mostBytes, peak, showsMemory, labels, x, y };
}

/**
 * Each name goes whole on the first line that has room. One that finds none is left to the cursor.
 * @param {(micros: number) => number} x
 * @param {number} width
 * @returns {MarkLabel[]}
 */
function layOutLabels(x, width) {
  const laneEnds = new Array(MOST_LANES).fill(0);
  /** @type {MarkLabel[]} */
  const labels = [];
  for (const { name, micros } of data.marks) {
    const length = name.length * LETTER_WIDTH;
    const left = Math.min(x(micros) + LABEL_GAP, width - length);
    const lane = laneEnds.findIndex((laneEnd) => laneEnd <= left);
    const isRepeated = labels.at(-1)?.name === name;
    if (name !== "" && lane >= 0 && !isRepeated) {
      labels.push({ name, left, lane });
      laneEnds[lane] = left + length + LABEL_GAP;
    }
  }
  return labels;
}

/**
 * @param {Chart} chart
 * @returns {SVGElement[]}
 */
export function drawByteAxis({ start, end, mostBytes, x, y }) {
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
export function drawTimeAxis({ start, end, height, x }) {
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
 * @param {Chart} chart
 * @returns {SVGElement[]}
 */
export function drawMarks({ labels, x, y }) {
  const shapes = [];
  let latest = Number.NEGATIVE_INFINITY;
  for (const { micros } of data.marks) {
    if (x(micros) - latest >= LEAST_ROOM_FOR_MARK) {
      latest = x(micros);
      shapes.push(shape("line", { class: "mark", x1: latest, x2: latest, y1: 2, y2: y(0) }));
    }
  }
  for (const { name, left, lane } of labels) {
    const attributes = { class: "mark-label", x: left, y: (lane + 1) * LANE_HEIGHT - 2 };
    shapes.push(shape("text", attributes, [name]));
  }
  return shapes;
}
