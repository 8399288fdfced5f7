// Elements, and figures as people read them. Text only ever enters the page as text nodes.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLInputElement} */ (document.getElementById(id));
}

/** @type {Data} */
export const data = JSON.parse(byId("data").textContent ?? "");

/**
 * @template {Element} E
 * @param {E} node
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  for (const child of children) node.append(child);
  return node;
}

/** @type {(tag: string, attributes?: Record<string, string | number>, children?: (Node | string)[]) => HTMLElement} */
export const element = (tag, attributes = {}, children = []) => filled(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes: Record<string, string | number>, children?: (Node | string)[]) => SVGElement} */
export const shape = (tag, attributes, children = []) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Ties go to the even digit, as in the terminal.
const tenths = new Intl.NumberFormat("en-US", { minimumFractionDigits: 1, maximumFractionDigits: 1, useGrouping: false, roundingMode: "halfEven" });

/** @param {number} value */
export function bytes(value) {
  const power = Math.min(6, Math.floor(Math.log2(Math.max(1, Math.abs(value))) / 10));
  return power === 0 ? `${Math.round(value)} B` : `${tenths.format(value / 1024 ** power)} ${" KMGTPE"[power]}iB`;
}

/** @param {number} micros */
export function time(micros) {
  const power = Math.min(2, Math.floor(Math.log10(Math.max(1, Math.abs(micros))) / 3));
  return `${Number((micros / 1000 ** power).toPrecision(3))} ${["µs", "ms", "s"][power]}`;
}

/** @type {(value: number, unit: string) => string} */
export function amount(value, unit) {
  if (unit === "bytes") return bytes(value);
  return unit === "nanoseconds" ? time(value / 1000) : value.toLocaleString("en-US");
}

/** @type {(value: number, unit: string) => string} */
export const signed = (value, unit) => (value > 0 ? "+" : "") + amount(value, unit);

/** A share that is neither nothing nor all is never rounded to look so. @param {number} share */
export function percent(share) {
  if (!Number.isFinite(share)) return "";
  if (share > 0 && share < 0.0005) return "<0.1%";
  return share < 1 && share >= 0.9995 ? ">99.9%" : `${tenths.format(share * 100)}%`;
}
