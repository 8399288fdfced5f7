// Sends memprofile each script that a stack has been in, with its source map.
//
// That happens at once, since a page's server and a test's temporary files may be gone by the time
// the profile is made. And what a test runner has compiled is in no file at all.
const { scriptRecord } = require("./records.cjs");

/** @import { EngineFrame } from "./frames.cjs" */
/** @import { Parts } from "./records.cjs" */

/**
 * How a host gets at its scripts.
 * @typedef {object} ScriptHost
 * @property {(limit: number, caller?: Function) => EngineFrame[]} capture gives the frames of the
 *   stack, which may lack that of `caller` and those inside it
 * @property {(name: string) => boolean} isHidden whether a script is the host's own or memprofile's
 * @property {(name: string, frame: EngineFrame) => LoadedScript} load may throw
 * @property {(mapUrl: string, script: string) => {url: string, text: string}} loadMap may throw
 * @property {() => number} newId gives a number that no other script has, in any thread
 * @property {(record: Parts) => void} send
 * @property {(id: number, name: string) => boolean} [passOn] has another thread read and send a
 *   script, and says whether it does
 */

/**
 * @typedef {object} LoadedScript
 * @property {string} code
 * @property {string} [map] its source map, if the host has that at hand
 * @property {(frame: EngineFrame) => Position | undefined} [locate] takes the place of a map
 * @property {boolean} [isTransformed] whether the engine has run other code, and there is no map
 */

/** @typedef {{name: string, line: number, column: number}} Position */

/**
 * @typedef {object} Script
 * @property {"code" | "wasm" | "hidden"} kind
 * @property {number} id
 * @property {LoadedScript["locate"]} [locate]
 */

/** One that starts its line is no text in a string. */
const MAP_COMMENT = /^[ \t]*\/\/[#@] sourceMappingURL=(\S+)/gm;
/** A record may hold four times as many bytes, which leaves room for a script and its map. */
const LONGEST_TEXT = 60 << 20;
/** @type {Script} */
const HIDDEN_SCRIPT = { kind: "hidden", id: 0 };

/**
 * By name.
 * @type {Map<string, Script>}
 */
const knownScripts = new Map();
/**
 * By name, the ids of the other files that frames have been located in.
 * @type {Map<string, number>}
 */
const locatedFiles = new Map();

/**
 * The script that a frame lies in, which is sent if it is new.
 * @param {EngineFrame} frame
 * @param {ScriptHost} host
 * @returns {Script}
 */
function scriptOf(frame, host) {
  const name = frame.getScriptNameOrSourceURL();
  // A built-in function, or code that was made from a string.
  if (!name) {
    return HIDDEN_SCRIPT;
  }
  let script = knownScripts.get(name);
  if (!script) {
    script = meetScript(name, frame, host);
    knownScripts.set(name, script);
  }
  return script;
}

/**
 * Where a frame of a script is, as memprofile is to be told.
 * @param {EngineFrame} frame
 * @param {Script} script
 * @param {ScriptHost} host
 * @returns {{id: number, line: number, column: number}}
 */
function positionOf(frame, script, host) {
  if (!script.locate) {
    return {
      id: script.id,
      line: frame.getLineNumber() ?? 0,
      column: frame.getColumnNumber() ?? 0,
    };
  }
  const ownName = frame.getScriptNameOrSourceURL() ?? "";
  const { name, line, column } = script.locate(frame) ?? { name: ownName, line: 0, column: 0 };
  if (ownName.endsWith(name) || name.endsWith(ownName)) {
    return { id: script.id, line, column };
  }
  let id = locatedFiles.get(name);
  if (id === undefined) {
    id = host.newId();
    host.send(scriptRecord(id, false, [name, "", "", ""]));
    locatedFiles.set(name, id);
  }
  return { id, line, column };
}

/**
 * Has a script sent again when it is next on a stack, since other code now has its name.
 * @param {string} name
 */
function forgetScript(name) {
  knownScripts.delete(name);
}

/**
 * @param {string} name
 * @param {EngineFrame} frame
 * @param {ScriptHost} host
 * @returns {Script}
 */
function meetScript(name, frame, host) {
  if (String(frame).includes("wasm-function[")) {
    return { kind: "wasm", id: 0 };
  }
  if (host.isHidden(name)) {
    return HIDDEN_SCRIPT;
  }
  const id = host.newId();
  if (host.passOn?.(id, name)) {
    return { kind: "code", id };
  }
  return sendScript(id, name, () => host.load(name, frame), host);
}

/**
 * @param {number} id
 * @param {string} name
 * @param {() => LoadedScript} load may throw
 * @param {ScriptHost} host
 * @returns {Script}
 */
function sendScript(id, name, load, host) {
  // A package is library code whatever it holds, and its lines are seldom wanted.
  const isPackage = name.includes("/node_modules/");
  const { code, mapUrl, map, isTransformed, locate } = isPackage ? {} : textsOf(name, load, host);
  const texts = [name, code, mapUrl, map].map((text = "") =>
    text.length > LONGEST_TEXT ? "" : text,
  );
  host.send(scriptRecord(id, isTransformed ?? false, texts));
  return { kind: "code", id, locate };
}

/**
 * @param {string} name
 * @param {() => LoadedScript} load
 * @param {ScriptHost} host
 * @returns {Partial<LoadedScript> & {mapUrl?: string}}
 */
function textsOf(name, load, host) {
  const script = unlessUnreadable(load);
  if (!script || script.map || script.locate) {
    return { ...script, mapUrl: name };
  }
  const comment = [...script.code.matchAll(MAP_COMMENT)].at(-1);
  if (!comment) {
    return script;
  }
  const code = script.code.slice(0, comment.index);
  const url = comment[1];
  if (url.startsWith("data:")) {
    return { ...script, code, mapUrl: name, map: url };
  }
  const map = unlessUnreadable(() => host.loadMap(url, name));
  return { ...script, code, mapUrl: map?.url, map: map?.text };
}

/**
 * A script that cannot be read keeps its own name and lines.
 * @template T
 * @param {() => T} read
 * @returns {T | undefined}
 */
function unlessUnreadable(read) {
  try {
    return read();
  } catch (error) {
    // The stack has overflowed, so a later try may do better.
    if (error instanceof RangeError) {
      throw error;
    }
    return undefined;
  }
}

module.exports = { forgetScript, positionOf, scriptOf, sendScript };
