// Writes what only JavaScript knows into an instance's log, between the guest's own events.
//
// JavaScript never runs while the guest is inside an event, so the two need no lock.
const { takeTurn } = require("./turns.cjs");
const {
  CURSOR,
  EVENT_HEAD_BYTES,
  EVENT_LENGTH,
  EVENT_TICKET,
  LOG_FULL,
  LONGEST_NAME,
  NOTICE_TAG,
  TAG_BITS,
} = require("./wire.cjs");

/** @import { Stream, Thread } from "./connect.cjs" */

const BYTES_IN_WORD = Uint32Array.BYTES_PER_ELEMENT;
const WORD_RANGE = 2 ** 32;
const CURSOR_INDEX = CURSOR / BYTES_IN_WORD;

/** @type {TextEncoder | undefined} */
let encoder;

/** It holds the log's memory, and not the instance. */
class Notices {
  #tickets;

  /**
   * @param {ArrayBufferLike} log
   * @param {Stream} stream
   * @param {Thread} [thread] present if the instance shares its memory
   */
  constructor(log, stream, thread) {
    this.#tickets = thread?.tickets;
    /** All of the log memory. */
    this.words = new Uint32Array(log);
    this.stream = stream;
  }

  /** Hands the log to the host if it is full, or has been parked. */
  flushIfFull() {
    if (this.words[CURSOR_INDEX] >= LOG_FULL) {
      takeTurn(this.stream);
    }
  }

  /** Ends the batch, which gives its last event its time. */
  flush() {
    takeTurn(this.stream);
  }

  /** Where threads share the memory, gives this moment a place in the order of their events. */
  writeTicketAlone() {
    if (this.#tickets) {
      this.#publish(this.#startOfRecords());
      this.flushIfFull();
    }
  }

  /**
   * Writes a notice with a 64-bit value.
   * @param {number} kind
   * @param {number} value
   */
  write(kind, value) {
    this.#publish(this.#putWide(this.#begin(kind), value));
    this.flushIfFull();
  }

  /**
   * Writes a notice with a 64-bit value, and a second one after it.
   * @param {number} kind
   * @param {number} value
   * @param {number} second
   */
  writePair(kind, value, second) {
    this.#publish(this.#putWide(this.#putWide(this.#begin(kind), value), second));
    this.flushIfFull();
  }

  /**
   * Writes a notice that ends with a name. Any call can overflow the guest's stack, so the notice
   * is either in the log when this returns, or not at all.
   * @param {number} kind
   * @param {string} name
   * @param {(nameLength: number) => number[]} fields gives the words before the name
   */
  writeNamed(kind, name, fields) {
    this.flushIfFull();
    const bytes = new Uint8Array(LONGEST_NAME);
    encoder ??= new TextEncoder();
    const { written } = encoder.encodeInto(name, bytes);
    const nameWords = new Uint32Array(bytes.buffer, 0, Math.ceil(written / BYTES_IN_WORD));
    const all = [...fields(written), ...nameWords];
    const start = this.#begin(kind);
    this.words.set(all, start);
    this.#publish(start + all.length);
  }

  /**
   * @param {number} kind
   * @returns {number} the index of the word after the header
   */
  #begin(kind) {
    const index = this.#startOfRecords();
    this.words[index] = (kind << TAG_BITS) | NOTICE_TAG;
    return index + 1;
  }

  /** @returns {number} the index of the next event's first word after any head */
  #startOfRecords() {
    return (this.words[CURSOR_INDEX] + (this.#tickets ? EVENT_HEAD_BYTES : 0)) / BYTES_IN_WORD;
  }

  /**
   * @param {number} index
   * @param {number} value
   * @returns {number} the index after it
   */
  #putWide(index, value) {
    this.words[index] = value;
    this.words[index + 1] = value / WORD_RANGE;
    return index + 2;
  }

  /** @param {number} end the index after the notice */
  #publish(end) {
    if (this.#tickets) {
      const start = this.words[CURSOR_INDEX];
      this.words[(start + EVENT_LENGTH) / BYTES_IN_WORD] = end * BYTES_IN_WORD - start;
      this.words[(start + EVENT_TICKET) / BYTES_IN_WORD] = this.#tickets.take();
    }
    // Under Node, another thread reads the log up to the cursor.
    Atomics.store(this.words, CURSOR_INDEX, end * BYTES_IN_WORD);
  }
}

module.exports = { BYTES_IN_WORD, Notices, WORD_RANGE };
