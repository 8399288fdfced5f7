// What NODE_OPTIONS names. It outlasts `memprofile exec` and its temporary folder, so that a
// process which does too can still start Node.
const { existsSync } = require("node:fs");
const { join } = require("node:path");

// The folder's path travels in the options, in hexadecimal, as a condition that no package has.
const condition = /--conditions=memprofile-([0-9a-f]+)/.exec(process.env.NODE_OPTIONS ?? "");
if (condition) {
  const folder = Buffer.from(condition[1], "hex").toString();
  const preload = join(folder, "preload.cjs");
  if (existsSync(preload)) {
    require(preload);
  }
}
