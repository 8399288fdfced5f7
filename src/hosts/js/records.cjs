// Builds the records of a recording, as docs/recording-format.md defines them.
const {
  DONE_RECORD,
  EVENTS_RECORD,
  FORMAT_VERSION,
  HEAD_BYTES,
  HEAD_KIND,
  HEAD_LENGTH,
  HEAD_NUMBER,
  INSTANCE_RECORD,
  PROGRESS_RECORD,
  SCRIPT_RECORD,
  START_RECORD,
  THREAD_RECORD,
} = require("./wire.cjs");

/** @import { Thread } from "./connect.cjs" */

/**
 * Bytes that belong one after another. They are not joined, so that nothing is copied.
 * @typedef {Uint8Array[]} Parts
 */

const LITTLE_ENDIAN = true;

/**
 * The record that opens a recording.
 * @returns {Parts}
 */
function startRecord() {
  return buildRecord(START_RECORD, FORMAT_VERSION, []);
}

/**
 * The record that announces an instance.
 * @param {number} instance
 * @param {Uint8Array} section its module's recording section, or the id at the start of that
 * @param {Thread} [thread] present if it shares its memory
 * @returns {Parts}
 */
function instanceRecord(instance, section, thread) {
  if (!thread) {
    return buildRecord(INSTANCE_RECORD, instance, [section]);
  }
  const words = [...thread.tickets.id(), thread.number];
  return buildRecord(THREAD_RECORD, instance, [...words.map(wordBytes), section]);
}

/**
 * The record that says up to which ticket the logs of a shared memory are about to be read.
 * @param {number} instance any that has the memory
 * @param {number} ticket
 * @param {boolean} isExit
 * @returns {Parts}
 */
function progressRecord(instance, ticket, isExit) {
  return buildRecord(PROGRESS_RECORD, instance, [ticket, Number(isExit)].map(wordBytes));
}

/**
 * The same record about another instance.
 * @param {Parts} record
 * @param {number} instance
 * @returns {Parts}
 */
function renumbered([head, ...payload], instance) {
  if (!head) {
    return [];
  }
  const newHead = head.slice();
  new DataView(newHead.buffer).setUint32(HEAD_NUMBER, instance, LITTLE_ENDIAN);
  return [newHead, ...payload];
}

/**
 * The record of the events that fell between two readings of the clock.
 * @param {number} instance
 * @param {number} fromMillis
 * @param {number} toMillis
 * @param {Uint8Array} events
 * @returns {Parts}
 */
function eventsRecord(instance, fromMillis, toMillis, events) {
  const times = new Uint8Array(Float64Array.of(fromMillis, toMillis).buffer);
  return buildRecord(EVENTS_RECORD, instance, [times, events]);
}

/**
 * The record that says that all of an instance's events so far have been written.
 * @param {number} instance
 * @returns {Parts}
 */
function doneRecord(instance) {
  return buildRecord(DONE_RECORD, instance, []);
}

/**
 * The last record of an instance that is gone.
 * @param {number} instance
 * @param {number} millis when it went
 * @returns {Parts}
 */
function endRecord(instance, millis) {
  return buildRecord(DONE_RECORD, instance, [new Uint8Array(Float64Array.of(millis).buffer)]);
}

/**
 * The record of a script that callers lie in.
 * @param {number} id
 * @param {boolean} isTransformed
 * @param {string[]} texts its name, its code, the URL of its map, and the map
 * @returns {Parts}
 */
function scriptRecord(id, isTransformed, texts) {
  /** @type {Parts} */
  const payload = [wordBytes(id), wordBytes(id / 2 ** 32), wordBytes(Number(isTransformed))];
  for (const text of texts) {
    const bytes = new TextEncoder().encode(text);
    payload.push(wordBytes(bytes.length), bytes);
  }
  return buildRecord(SCRIPT_RECORD, 0, payload);
}

/** @param {number} word */
function wordBytes(word) {
  return new Uint8Array(Uint32Array.of(word).buffer);
}

/**
 * @param {number} kind
 * @param {number} number
 * @param {Parts} payload
 * @returns {Parts}
 */
function buildRecord(kind, number, payload) {
  const head = new Uint8Array(HEAD_BYTES);
  const view = new DataView(head.buffer);
  view.setUint32(HEAD_KIND, kind, LITTLE_ENDIAN);
  view.setUint32(HEAD_NUMBER, number, LITTLE_ENDIAN);
  view.setUint32(HEAD_LENGTH, byteLengthOf(payload), LITTLE_ENDIAN);
  return [head, ...payload];
}

/**
 * @param {Parts} parts
 * @returns {number}
 */
function byteLengthOf(parts) {
  return parts.reduce((length, part) => length + part.length, 0);
}

module.exports = {
  buildRecord,
  byteLengthOf,
  doneRecord,
  endRecord,
  eventsRecord,
  instanceRecord,
  progressRecord,
  renumbered,
  scriptRecord,
  startRecord,
};
