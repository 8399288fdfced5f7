// The profile, as it is written into the page. types.d.ts describes it.
import { byId } from "./dom.js";

/** @type {Data} */
export const data = JSON.parse(byId("data").textContent ?? "");

/** @type {FunctionInfo[]} */
export const functions = data.functions.map(([name, short, file, isOwn, language]) => ({
  name,
  short,
  file,
  isOwn,
  language,
}));

/** Without any code of the user's own, library frames are all there is to show. */
export const hasOwnCode = functions.some(({ isOwn }) => isOwn);

export const isDiff = data.before !== null;

/** @type {Side[]} */
export const sides = isDiff ? ["after", "before"] : ["after"];

export const siteTable = data.tables[0];

/**
 * @param {Side} side one of `sides`
 * @returns {Samples}
 */
export function samplesOf(side) {
  return side === "before" && data.before ? data.before : data.samples;
}
