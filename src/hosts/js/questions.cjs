// Asks a running memprofile what to compile in place of a module, and tells it how that went.
const { QUESTION, REJECTED, UNTOUCHED_INSTANCE } = require("./wire.cjs");

/** @import { Parts } from "./records.cjs" */

/** @typedef {{number: number, bytes: Uint8Array<ArrayBuffer>}} Answer */

/**
 * The way to memprofile.
 * @typedef {object} Line
 * @property {(kind: number, question: Parts) => Answer | undefined} ask blocks for the answer
 * @property {(kind: number, number: number, payload: Parts) => void} send
 */

class Questions {
  #line;
  /**
   * The number by which memprofile knows each module that it has answered with.
   * @type {WeakMap<Uint8Array, number>}
   */
  #moduleNumbers = new WeakMap();

  /** @param {Line} line */
  constructor(line) {
    this.#line = line;
  }

  /**
   * Gives nothing for a module that is to run as it is.
   * @param {object} clues what is known of where the module is from
   * @param {Uint8Array} bytes
   * @returns {Uint8Array<ArrayBuffer> | undefined}
   */
  rewrite(clues, bytes) {
    const heading = new TextEncoder().encode(`${JSON.stringify(clues, wellFormed)}\n`);
    const answer = this.#line.ask(QUESTION, [heading, bytes]);
    if (!answer?.bytes.length) {
      return undefined;
    }
    this.#moduleNumbers.set(answer.bytes, answer.number);
    return answer.bytes;
  }

  /**
   * Says that the engine has refused a module from {@link rewrite}.
   * @param {Uint8Array} rewritten
   * @param {unknown} error
   */
  rejected(rewritten, error) {
    const cause = new TextEncoder().encode(String(error));
    this.#line.send(REJECTED, this.#moduleNumbers.get(rewritten) ?? 0, [cause]);
  }

  /**
   * Tells of an instance whose allocations memprofile will miss.
   * @param {Uint8Array} section
   */
  untouched(section) {
    this.#line.send(UNTOUCHED_INSTANCE, 0, [section]);
  }
}

/**
 * A string may hold half a character, which no path does and which JSON's readers refuse.
 * @param {string} _key
 * @param {unknown} value
 * @returns {unknown}
 */
function wellFormed(_key, value) {
  return typeof value === "string" ? value.toWellFormed() : value;
}

module.exports = { Questions };
