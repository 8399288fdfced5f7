// How Node gets at the frames of its stack, and at the code and the source maps of their scripts.
const { readFileSync } = require("node:fs");
const { findSourceMap } = require("node:module");
const { fileURLToPath, pathToFileURL } = require("node:url");
const { runInNewContext } = require("node:vm");
const { newId, sendRecord } = require("./channel.cjs");
const { captureFrames } = require("./frames.cjs");
const { forgetScript } = require("./scripts.cjs");

/** @import { EngineFrame } from "./frames.cjs" */
/** @import { LoadedScript, Position, ScriptHost } from "./scripts.cjs" */

/** One of its modules, or what it puts around code from the command line. */
const NODES_OWN_SCRIPT = /^node:|^\[.*\]-wrapper$/;

/**
 * By name, the code that has been compiled for each of the user's files.
 * @type {Map<string, string>}
 */
const compiledCode = new Map();
/**
 * That of a context of our own, since the program may have frozen its own or set a format on it.
 * @type {ErrorConstructor | undefined}
 */
let OwnError;

/** How Node formats a stack until the program sets a format of its own. */
const usualFormat = Error.prepareStackTrace;
/** The end of a frame in a formatted stack. */
const FORMATTED_POSITION = /(?:\(|at )((?:file:)?\/.*):(\d+):(\d+)\)?$/;

/** @type {ScriptHost} */
const nodeScripts = {
  capture(limit, caller) {
    OwnError ??= runInNewContext("Error");
    return captureFrames(OwnError, limit, caller);
  },
  isHidden: (name) => NODES_OWN_SCRIPT.test(name) || name.startsWith(__dirname),
  load,
  loadMap(mapUrl, script) {
    const url = new URL(mapUrl, script.startsWith("file:") ? script : pathToFileURL(script));
    return { url: url.href, text: readFileSync(url, "utf8") };
  },
  newId,
  send: sendRecord,
};

/**
 * Notes the code that a script is compiled from, which need not be what its file holds.
 * @param {unknown} name
 * @param {unknown} code
 */
function noteCompiled(name, code) {
  if (typeof name !== "string" || typeof code !== "string" || name.includes("/node_modules/")) {
    return;
  }
  if (/^(file:)?\//.test(name) && code !== compiledCode.get(name)) {
    compiledCode.set(name, code);
    forgetScript(name);
  }
}

/**
 * @param {string} name
 * @param {EngineFrame} frame
 * @returns {LoadedScript}
 */
function load(name, frame) {
  const compiled = compiledCode.get(name);
  if (compiled?.includes("sourceMappingURL=")) {
    return { code: compiled };
  }
  const code = readFileSync(name.startsWith("file:") ? fileURLToPath(name) : name, "utf8");
  // Node keeps the maps of what a loader such as tsx has transformed.
  const payload = findSourceMap(name)?.payload;
  if (payload) {
    return { code, map: JSON.stringify(payload) };
  }
  // An ES module is not seen as it is compiled.
  const isAsOnDisk = compiled ? compiled.includes(code.trim()) : hasLineOf(frame, code);
  if (isAsOnDisk) {
    return { code };
  }
  return locateByFormat(frame) ? { code, locate: locateByFormat } : { code, isTransformed: true };
}

/**
 * Where the program's own stack traces put a frame. Vitest and some loaders keep their source maps
 * to themselves, and apply them only there.
 * @param {EngineFrame} frame
 * @returns {Position | undefined}
 */
function locateByFormat(frame) {
  const format = Error.prepareStackTrace;
  if (format === usualFormat) {
    return undefined;
  }
  const stack = format?.(new Error(), [/** @type {NodeJS.CallSite} */ (frame)]);
  const [, name, line, column] = FORMATTED_POSITION.exec(String(stack)) ?? [];
  return name ? { name, line: Number(line), column: Number(column) } : undefined;
}

/**
 * Whether a frame's line starts where it does in some code.
 * @param {EngineFrame} frame
 * @param {string} code
 * @returns {boolean}
 */
function hasLineOf(frame, code) {
  const lineStart = (frame.getPosition?.() ?? 0) - (frame.getColumnNumber() ?? 0) + 1;
  const linesBefore = code.split("\n", (frame.getLineNumber() ?? 1) - 1);
  const startInCode = linesBefore.reduce((length, line) => length + line.length + 1, 0);
  // Node leaves out a byte order mark.
  return Math.abs(lineStart - startInCode) <= 1;
}

module.exports = { nodeScripts, noteCompiled };
