// How a page gets at the frames of its stack, and at the code and the source maps of their scripts.
import { captureFrames } from "./frames.cjs";
import { sendScript } from "./scripts.cjs";

/** @import { Parts } from "./records.cjs" */
/** @import { ScriptHost } from "./scripts.cjs" */

/** The names under which this script is served, unless it has been bundled. */
const OWN_SCRIPT_NAME =
  /\.memprofile(\.classic)?\.js|\/__memprofile\/|\/node_modules\/memprofile\//;

/**
 * @param {(record: Parts) => void} send
 * @param {ScriptHost["passOn"]} [passOn]
 * @returns {ScriptHost}
 */
function pageScripts(send, passOn) {
  return {
    capture: (limit, caller) => captureFrames(Error, limit, caller),
    isHidden: (name) => name.startsWith("node:") || OWN_SCRIPT_NAME.test(name),
    load: loadPageScript,
    loadMap(mapUrl, script) {
      const url = new URL(mapUrl, urlOfScript(script));
      return { url: url.href, text: readScriptFile(url) };
    },
    newId: randomId,
    send,
    passOn,
  };
}

/**
 * Reads and sends a script that a worker has passed on.
 * @param {number} id
 * @param {string} name
 * @param {(record: Parts) => void} send
 */
function sendPassedScript(id, name, send) {
  sendScript(id, name, () => loadPageScript(name), pageScripts(send));
}

/** @param {string} name */
function loadPageScript(name) {
  return { code: readScriptFile(urlOfScript(name)) };
}

/**
 * Under Node, a script's name may be a path.
 * @param {string} name
 */
function urlOfScript(name) {
  return new URL(name, "file:///");
}

/**
 * Blocks, since the guest is waiting. The browser has a script in its cache.
 * @param {URL} url
 * @returns {string}
 */
function readScriptFile(url) {
  if (url.protocol === "file:") {
    return process.getBuiltinModule("node:fs").readFileSync(url, "utf8");
  }
  const request = new XMLHttpRequest();
  request.open("GET", url, false);
  request.send();
  if (request.status !== 200) {
    throw new Error(`${url} gave the status ${request.status}`);
  }
  return request.responseText;
}

/**
 * A whole number of 52 bits, so that the recordings of several pages and workers can be joined.
 * @returns {number}
 */
function randomId() {
  const [low, high] = crypto.getRandomValues(new Uint32Array(2));
  return (high >>> 12) * 2 ** 32 + low;
}

export { pageScripts, randomId, readScriptFile, sendPassedScript };
