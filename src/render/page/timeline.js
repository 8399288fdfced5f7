// Memory over time, and the sizes of allocations.
import { amount, byId, bytes, data, element, shape, time } from "./dom.js";
import { currentMetric } from "./view.js";

const MARGIN = { left: 62, right: 8, top: 16, bottom: 18 };
const LETTER_WIDTH = 7;
const hasLive = data.timeline.some(([, , highest]) => highest > 0);

export function drawTimeline() {
  const [points, box] = [data.timeline, byId("timeline")];
  byId("timeline-section").hidden = points.length === 0;
  if (points.length === 0) return;
  const [width, height] = [box.clientWidth, box.clientHeight];
  const [start, end] = [points[0][0], points[points.length - 1][0]];
  const [peakMicros, , peak] = points.reduce((top, point) => (point[2] > top[2] ? point : top));
  const mostMemory = points[points.length - 1][3];
  // Beside a much larger memory, live bytes would be a flat line.
  const showsMemory = !hasLive || mostMemory <= 4 * peak;
  const most = Math.max(1, peak, showsMemory ? mostMemory : 0);
  /** @param {number} micros */
  const x = (micros) => MARGIN.left + (Math.max(0, micros - start) / Math.max(1, end - start)) * (width - MARGIN.left - MARGIN.right);
  /** @param {number} value */
  const y = (value) => height - MARGIN.bottom - (value / most) * (height - MARGIN.top - MARGIN.bottom);

  const parts = [0, most / 2, most].flatMap((value) => [
    shape("line", { class: "grid", x1: x(start), x2: x(end), y1: y(value), y2: y(value) }),
    shape("text", { x: MARGIN.left - 6, y: y(value) + 4, "text-anchor": "end" }, [bytes(value)]),
  ]);
  ["start", "middle", "end"].forEach((anchor, step) => {
    const micros = start + ((end - start) * step) / 2;
    parts.push(shape("text", { x: x(micros), y: height - 3, "text-anchor": anchor }, [time(micros)]));
  });
  const live = points.map(([micros, last, highest]) => `L${x(micros)},${y(highest)}V${y(last)}`).join("");
  const outline = `M${x(start)},${y(0)}${live}`;
  if (hasLive) parts.push(shape("path", { class: "area", d: `${outline}V${y(0)}` }), shape("path", { class: "live", d: outline }));
  const memory = points.map(([micros, , , size]) => `H${x(micros)}V${y(size)}`).join("");
  if (showsMemory) parts.push(shape("path", { class: "memory", d: `M${x(start)},${y(points[0][3])}${memory}` }));

  data.marks.forEach(({ name, micros }, number) => {
    const room = x(data.marks[number + 1]?.micros ?? end) - x(micros);
    if (room >= 3) parts.push(shape("line", { class: "mark", x1: x(micros), x2: x(micros), y1: 2, y2: y(0) }));
    if (room >= 3 * LETTER_WIDTH) parts.push(shape("text", { x: x(micros) + 4, y: 10 }, [name.slice(0, room / LETTER_WIDTH)]));
  });
  if (hasLive) {
    const [anchor, offset] = x(peakMicros) > width / 2 ? ["end", -8] : ["start", 8];
    const label = { class: "peak-label", x: x(peakMicros) + offset, y: Math.max(y(peak) - 4, MARGIN.top + 12), "text-anchor": anchor };
    parts.push(shape("circle", { class: "peak", cx: x(peakMicros), cy: y(peak), r: 3.5 }), shape("text", label, [`peak ${bytes(peak)}`]));
  }
  const cursor = shape("line", { class: "cursor", y1: MARGIN.top, y2: y(0), x1: -1, x2: -1 });
  box.replaceChildren(shape("svg", { width, height }, [...parts, cursor]));

  let at = 0;
  /** @param {number} position */
  const read = (position) => {
    at = Math.max(0, Math.min(points.length - 1, position));
    const [micros, last, , size] = points[at];
    for (const name of ["x1", "x2"]) cursor.setAttribute(name, String(x(micros)));
    const phase = data.marks.findLast((mark) => mark.micros <= micros)?.name;
    const reading = [time(micros), phase, hasLive && `${bytes(last)} live`, `${bytes(size)} of linear memory`].filter(Boolean).join(" · ");
    byId("timeline-reading").textContent = reading;
    Object.assign(box, { ariaValueText: reading, ariaValueNow: String(Math.round((100 * at) / points.length)) });
  };
  const legend = showsMemory ? "under the blue line of linear memory" : `far below the ${bytes(mostMemory)} of linear memory`;
  byId("timeline-reading").textContent = hasLive ? `live bytes, ${legend}` : "linear memory";
  box.onpointermove = ({ clientX }) => read(points.findLastIndex(([micros]) => x(micros) <= clientX - box.getBoundingClientRect().left));
  const stride = Math.ceil(points.length / 50);
  box.onkeydown = ({ key }) => {
    if (key === "ArrowLeft" || key === "ArrowRight") read(at + (key === "ArrowLeft" ? -stride : stride));
  };
}

export function drawSizes() {
  byId("sizes-section").hidden = data.sizes.length === 0;
  const [column, unit] = currentMetric().unit === "bytes" ? [1, "bytes"] : [0, "count"];
  const first = data.sizes.findIndex(([count]) => count > 0);
  const classes = data.sizes.slice(first);
  const most = Math.max(1, ...classes.map((sizes) => sizes[column]));
  const bars = classes.map((sizes, position) => {
    const top = 2 ** (first + position);
    const reading = `up to ${bytes(top)}: ${amount(sizes[0], "count")} in ${bytes(sizes[1])}`;
    const fill = element("i");
    fill.style.height = sizes[0] > 0 ? `max(2px, ${(86 * sizes[column]) / most}%)` : "0";
    const isLabelled = position % Math.ceil(classes.length / 6) === 0;
    const label = element("span", {}, [isLabelled ? bytes(top).replace(".0", "") : ""]);
    const bar = element("button", { class: "size", "aria-label": reading, tabindex: sizes[0] > 0 ? 0 : -1 }, [fill, label]);
    bar.onpointerenter = bar.onfocus = () => byId("sizes-reading").replaceChildren(reading);
    return bar;
  });
  byId("sizes").replaceChildren(...bars);
  byId("sizes-reading").textContent = `by ${unit}, of the whole run`;
}
