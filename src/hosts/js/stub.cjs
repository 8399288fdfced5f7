// What NODE_OPTIONS names. It outlasts `memprofile exec` and its temporary folder, so that a
// process which does too can still start Node.
const { join } = require("node:path");

// The folder's path and the id of memprofile's process travel in the options, as a condition that
// no package has. The path is in hexadecimal.
const condition = /--conditions=memprofile-([0-9a-f]+)-(\d+)/.exec(process.env.NODE_OPTIONS ?? "");
if (condition) {
  const folder = Buffer.from(condition[1], "hex").toString();
  if (mayUse(folder)) {
    load(join(folder, "preload.cjs"));
  } else {
    tellOfRefusal(Number(condition[2]));
  }
}

/**
 * @param {string} folder
 * @returns {boolean} whether Node's permission model, if that is on, lets us into the folder
 */
function mayUse(folder) {
  const { permission } = process;
  const door = join(folder, "pipes", "door");
  return !permission || (permission.has("fs.read", folder) && permission.has("fs.write", door));
}

/** @param {string} preload */
function load(preload) {
  try {
    require(preload);
  } catch (error) {
    // The folder is gone or half gone. If memprofile still runs, it notices that by itself.
    if (/** @type {NodeJS.ErrnoException} */ (error).code !== "MODULE_NOT_FOUND") {
      throw error;
    }
  }
}

/**
 * With no file to write to, a signal is the only way to say that this process runs unprofiled. A
 * process that does not expect this one ignores it.
 * @param {number} memprofile
 */
function tellOfRefusal(memprofile) {
  try {
    process.kill(memprofile, "SIGURG");
  } catch {
    // It has gone.
  }
}
