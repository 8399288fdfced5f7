// Passes `mark` and `measure` on to memprofile, if the program runs under it. index.cjs is the same
// for `require`, since a browser can load only this form and Jest only that one.

/** @type {typeof import("./index.cjs").mark} */
export function mark(name = "") {
  // A guest that is not being profiled calls this as its import, with an address.
  if (typeof name === "string") {
    globalThis.memprofile?.mark(name);
  }
}

/** @type {typeof import("./index.cjs").measure} */
export async function measure(work) {
  if (globalThis.memprofile?.measure) {
    return globalThis.memprofile.measure(work);
  }
  const total = { bytes: 0, count: 0, live: 0, peak: 0, unfreed: 0 };
  return { result: await work(), total, sites: [], warnings: [], isMeasured: false };
}

/** A bundler links a rewritten module's two imports to this, and the recorder then replaces them. */
function refuseWithoutRecorder() {
  throw new Error("a module from memprofile instrument needs its script; import that first");
}

export { refuseWithoutRecorder as flush, refuseWithoutRecorder as is_reentered };
