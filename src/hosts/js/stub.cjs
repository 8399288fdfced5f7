// What NODE_OPTIONS names. It outlasts `memprofile exec` and its temporary folder, so that a
// process which does too can still start Node.
const { join } = require("node:path");

// The folder's path travels in the options, in hexadecimal, as a condition that no package has.
const condition = /--conditions=memprofile-([0-9a-f]+)/.exec(process.env.NODE_OPTIONS ?? "");
if (condition) {
  const folder = Buffer.from(condition[1], "hex").toString();
  const preload = join(folder, "preload.cjs");
  try {
    require(preload);
  } catch (error) {
    // The folder is gone or half gone. If memprofile still runs, it notices that by itself.
    if (/** @type {NodeJS.ErrnoException} */ (error).code !== "MODULE_NOT_FOUND") {
      throw error;
    }
  }
}
