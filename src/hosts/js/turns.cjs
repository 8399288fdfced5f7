// Keeps the events of one thread's instances in the order in which they happened.
//
// Events are timed only when their log is emptied. If a program used one module and then another in
// between, both would seem to have had their blocks at once. So only one instance has the turn. The
// others are *parked*: their logs seem full, so that their next event calls the hook. That passes
// the turn on.
const { now } = require("./clock.cjs");
const { LOG_FULL, LOG_START } = require("./wire.cjs");

/** @import { Stream } from "./connect.cjs" */

/**
 * A program that switches more often would be slowed down. Its instances then share the turn, until
 * a log fills in a later second.
 */
const MOST_SWITCHES_PER_SECOND = 1000;

/** @type {Set<Stream>} */
const unparked = new Set();
let currentSecond = 0;
let switchesInSecond = 0;

/**
 * Empties the log of an instance that is starting or running, after those that ran before it.
 * @param {Stream} stream
 */
function takeTurn(stream) {
  const othersUnparked = unparked.size - Number(unparked.has(stream));
  if (othersUnparked > 0 && maySwitch()) {
    for (const other of unparked) {
      if (other !== stream) {
        park(other);
      }
    }
  }
  unparked.add(stream);
  stream.flush(LOG_START);
}

/**
 * Empties a log, and has its next event call the hook.
 * @param {Stream} stream
 */
function park(stream) {
  stream.flush(LOG_FULL);
  unparked.delete(stream);
}

/** @param {Stream} stream that of an instance which is gone */
function leaveTurns(stream) {
  unparked.delete(stream);
}

/** @returns {boolean} */
function maySwitch() {
  const second = Math.floor(now() / 1000);
  if (second !== currentSecond) {
    currentSecond = second;
    switchesInSecond = 0;
  }
  switchesInSecond++;
  return switchesInSecond <= MOST_SWITCHES_PER_SECOND;
}

module.exports = { leaveTurns, park, takeTurn };
