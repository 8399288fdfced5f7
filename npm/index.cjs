// What index.js is, for `require`.

/** @param {string} [name] */
exports.mark = (name = "") => {
  if (typeof name === "string") {
    globalThis.memprofile?.mark(name);
  }
};

/** @param {() => unknown} work */
exports.measure = async (work) =>
  globalThis.memprofile?.measure?.(work) ?? {
    result: await work(),
    total: { bytes: 0, count: 0, live: 0, peak: 0, unfreed: 0 },
    sites: [],
    warnings: [],
    isMeasured: false,
  };
