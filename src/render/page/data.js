// The profile, as it is written into the page. types.d.ts describes it.
import { byId } from "./dom.js";

/** @type {Data} */
export const data = JSON.parse(byId("data").textContent ?? "");

/** @type {FunctionInfo[]} */
export const functions = data.functions.map(([name, short, isOwn]) => ({ name, short, isOwn }));

/** Without any code of the user's own, library frames are all there is to show. */
export const hasOwnCode = functions.some(({ isOwn }) => isOwn);
