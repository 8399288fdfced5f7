// Asks memprofile what to compile in place of each module that the program loads.
//
// The engine is given only bytes. So a question also lists the files that the program has read
// lately, among which memprofile finds the module's name and its source map. It lists the scripts
// that are loading the module too, since one may be the glue that knows its exports' real names.
const { isAbsolute, resolve } = require("node:path");
const { fileURLToPath } = require("node:url");
const { ask, send } = require("./channel.cjs");
const { startCollector } = require("./collector.cjs");
const { REJECTED, UNTOUCHED_INSTANCE } = require("./wire.cjs");

const FILES_TO_REMEMBER = 16;
/**
 * How far up the stack to look for whoever compiles a module. The longest way there has five frames
 * of ours: `callingScripts`, `rewrite`, `rewriteSource`, `compile` and `instantiate`.
 */
const FRAMES_TO_CALLER = 8;

/**
 * The paths of the modules that were read last, newest first.
 * @type {string[]}
 */
const filesRead = [];
/**
 * The number by which memprofile knows each module that it has answered with.
 * @type {WeakMap<Uint8Array, number>}
 */
const moduleNumbers = new WeakMap();

/**
 * Remembers a file that the program reads, if it is a module.
 * @param {any} file whatever the program has passed to `fs` for a file
 */
function noteFileRead(file) {
  const path = pathOf(file);
  if (!path?.endsWith(".wasm")) {
    return;
  }
  filesRead.unshift(resolve(path));
  if (filesRead.length > FILES_TO_REMEMBER) {
    filesRead.pop();
  }
}

/**
 * Gives nothing for a descriptor, a handle or a buffer.
 * @param {any} file
 * @returns {string | undefined}
 */
function pathOf(file) {
  if (typeof file === "string") {
    return file;
  }
  // `instanceof` would miss a URL of another class, such as that of a test's own context.
  return file?.protocol === "file:" ? fileURLToPath(file) : undefined;
}

/**
 * Blocks until memprofile has answered. Gives nothing for a module that is to run as it is.
 * @param {Uint8Array} bytes
 * @param {string} [url] where the module was fetched from
 * @returns {Uint8Array<ArrayBuffer> | undefined}
 */
function rewrite(bytes, url) {
  const callers = callingScripts();
  // One of Node's own modules, such as the parser behind `fetch`.
  if (callers[0]?.startsWith("node:internal/deps/")) {
    return undefined;
  }
  // Early, since a thread takes a while to start.
  startCollector();
  const clues = { files: filesRead, scripts: pathsOf(callers), main_script: process.argv[1], url };
  const answer = ask([Buffer.from(`${JSON.stringify(clues, wellFormed)}\n`), bytes]);
  if (!answer?.module.length) {
    return undefined;
  }
  moduleNumbers.set(answer.module, answer.number);
  return answer.module;
}

/**
 * A string may hold half a character, which no path does and which JSON's readers refuse.
 * @param {string} _key
 * @param {any} value
 * @returns {unknown}
 */
function wellFormed(_key, value) {
  return typeof value === "string" ? Buffer.from(value).toString() : value;
}

/**
 * Tells memprofile that the engine has refused a module from {@link rewrite}.
 * @param {Uint8Array} rewritten
 * @param {unknown} error
 */
function reportRejected(rewritten, error) {
  send(REJECTED, moduleNumbers.get(rewritten) ?? 0, [Buffer.from(String(error))]);
}

/**
 * Tells memprofile of an instance whose allocations it will miss.
 * @param {Uint8Array} section
 */
function reportUntouched(section) {
  send(UNTOUCHED_INSTANCE, 0, [section]);
}

/**
 * The path or the URL of each script that is on the way to compiling a module, innermost first.
 * @returns {string[]}
 */
function callingScripts() {
  // The program may have set its own depth and format for stacks.
  const { stackTraceLimit, prepareStackTrace } = Error;
  Error.stackTraceLimit = FRAMES_TO_CALLER;
  Error.prepareStackTrace = (_, frames) => frames.map((frame) => frame.getFileName() ?? "");
  const scripts = /** @type {unknown} */ (new Error().stack);
  Object.assign(Error, { stackTraceLimit, prepareStackTrace });
  return Array.isArray(scripts) ? scripts.filter((script) => !script.startsWith(__dirname)) : [];
}

/**
 * @param {string[]} scripts
 * @returns {string[]}
 */
function pathsOf(scripts) {
  const paths = scripts.map((name) => (name.startsWith("file:///") ? fileURLToPath(name) : name));
  return [...new Set(paths.filter(isAbsolute))];
}

module.exports = { noteFileRead, reportRejected, reportUntouched, rewrite };
