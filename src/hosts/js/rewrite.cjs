// Asks memprofile what to compile in place of each module that the program loads.
//
// The engine is given only bytes. So a question also lists the files that the program has read
// lately, among which memprofile finds the module's name and its source map. It lists the scripts
// that are loading the module too, since one may be the glue that knows its exports' real names.
const { isAbsolute, resolve } = require("node:path");
const { fileURLToPath } = require("node:url");
const { ask, send } = require("./channel.cjs");
const { startCollector } = require("./collector.cjs");
const { nodeScripts } = require("./node-scripts.cjs");
const { Questions } = require("./questions.cjs");

const FILES_TO_REMEMBER = 16;
/**
 * How far up the stack to look for whoever compiles a module. The longest way there has eight frames
 * of ours, from `instantiate` to `errorWithStack`.
 */
const FRAMES_TO_CALLER = 11;

/**
 * The paths of the modules that were read last, newest first.
 * @type {string[]}
 */
const filesRead = [];
const questions = new Questions({ ask, send });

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
  return questions.rewrite(clues, bytes);
}

/**
 * The path or the URL of each script that is on the way to compiling a module, innermost first.
 * @returns {string[]}
 */
function callingScripts() {
  const frames = nodeScripts.capture(FRAMES_TO_CALLER);
  const scripts = frames.map((frame) => frame.getScriptNameOrSourceURL() ?? "");
  return scripts.filter((script) => !script.startsWith(__dirname));
}

/**
 * @param {string[]} scripts
 * @returns {string[]}
 */
function pathsOf(scripts) {
  const paths = scripts.map((name) => (name.startsWith("file:///") ? fileURLToPath(name) : name));
  return [...new Set(paths.filter(isAbsolute))];
}

module.exports = { noteFileRead, questions, rewrite };
