// One instance's log under Node. Its events go to the spool in numbered pieces, which together are
// a recording of that instance alone.
//
// Several threads may each have a `Log` for one memory: the guest's own, the collector, and the
// parent of a worker. So all that changes is kept in that memory, behind a lock. The guest takes
// no lock. It only adds events, and moves the cursor once an event is whole.
//
//   LOG_START        collected up to        cursor
//   | already sent   | sent next            | free
const { join } = require("node:path");
const { now } = require("./clock.cjs");
const { doneRecord, eventsRecord, instanceRecord, startRecord } = require("./records.cjs");
const { report, send, waitFor } = require("./spool.cjs");
const { CURSOR, HOST_BYTES, LOG_START } = require("./wire.cjs");

/** @import { Parts } from "./records.cjs" */

/** The number of the one instance in each recording. */
const ONLY_INSTANCE = 0;
/** How many pieces memprofile may fall behind before the guest waits for it. */
const MOST_PIECES_AHEAD = 32;

const WORD_BYTES = Int32Array.BYTES_PER_ELEMENT;
const CURSOR_WORD = CURSOR / WORD_BYTES;

// The host's bytes hold the time of the last collection, and then these words.
const LOCK_WORD = (HOST_BYTES + Float64Array.BYTES_PER_ELEMENT) / WORD_BYTES;
/** The address up to which the events have been sent. */
const COLLECTED_WORD = LOCK_WORD + 1;
const PIECE_COUNT_WORD = LOCK_WORD + 2;
/** Set once a piece could not be written. No later one is tried. */
const IS_BROKEN_WORD = LOCK_WORD + 3;

const UNLOCKED = 0;
const LOCKED = 1;
const RETRY_LOCK_AFTER_MS = 0.1;

class Log {
  /** All that lies before the events. */
  #words;
  /** Its one element is the time of the last collection. */
  #collectedAt;

  /**
   * @param {string} name what the names of its files start with
   * @param {ArrayBufferLike} buffer the log memory
   */
  constructor(name, buffer) {
    this.name = name;
    this.buffer = buffer;
    this.#words = new Int32Array(buffer, 0, LOG_START / WORD_BYTES);
    this.#collectedAt = new Float64Array(buffer, HOST_BYTES, 1);
  }

  /**
   * Opens the recording.
   * @param {Uint8Array} section the module's recording section
   */
  begin(section) {
    this.#collect({ records: [...startRecord(), ...instanceRecord(ONLY_INSTANCE, section)] });
  }

  /** Sends the events that are new. Any thread may, even while the guest runs. */
  collect() {
    this.#collect({});
  }

  /** Sends the events that are new, and empties the log. Only the guest's own thread may. */
  flush() {
    this.#collect({ empties: true });
  }

  /** Sends the events that are new, and says that the recording is whole. More may follow. */
  finish() {
    this.#collect({ records: doneRecord(ONLY_INSTANCE) });
  }

  /** Finishes a log that gets no more events, so that memprofile can clear away its files. */
  close() {
    this.finish();
    report(`${this.name}.${this.#words[PIECE_COUNT_WORD]}.closed`);
  }

  /** Closes a log whose threads have ended, perhaps while one of them held the lock. */
  closeAbandoned() {
    Atomics.store(this.#words, LOCK_WORD, UNLOCKED);
    this.close();
  }

  /**
   * Sends the events that are new, and then `records`.
   *
   * The guest may call this with its stack nearly used up, so that any call of a function can
   * throw. Hence none is made between sending the events and noting that, or to give up the lock.
   * @param {{empties?: boolean, records?: Parts}} options
   */
  #collect({ empties = false, records }) {
    const words = this.#words;
    while (Atomics.compareExchange(words, LOCK_WORD, UNLOCKED, LOCKED) !== UNLOCKED) {
      Atomics.wait(words, LOCK_WORD, LOCKED, RETRY_LOCK_AFTER_MS);
    }
    try {
      // In a fresh memory, both words are zero.
      const start = Math.max(words[COLLECTED_WORD], LOG_START);
      const end = Atomics.load(words, CURSOR_WORD);
      const time = now();
      if (end > start) {
        const events = new Uint8Array(this.buffer, start, end - start);
        this.#sendPiece(eventsRecord(ONLY_INSTANCE, this.#collectedAt[0], time, events));
      }
      if (empties) {
        words[COLLECTED_WORD] = LOG_START;
        words[CURSOR_WORD] = LOG_START;
      } else {
        words[COLLECTED_WORD] = end;
      }
      this.#collectedAt[0] = time;
      if (records) {
        this.#sendPiece(records);
      }
    } finally {
      Atomics.store(words, LOCK_WORD, UNLOCKED);
    }
  }

  /** @param {Parts} piece */
  #sendPiece(piece) {
    const words = this.#words;
    if (words[IS_BROKEN_WORD]) {
      return;
    }
    try {
      const number = words[PIECE_COUNT_WORD];
      let usedFile;
      if (number >= MOST_PIECES_AHEAD) {
        usedFile = join("read", `${this.name}.${number - MOST_PIECES_AHEAD}.piece`);
        waitFor(usedFile);
      }
      send(`${this.name}.${number}.piece`, piece, usedFile);
      words[PIECE_COUNT_WORD] = number + 1;
    } catch (error) {
      // An overflow of the call stack is the program's own. A fault of the system must not reach
      // the program.
      if (error instanceof RangeError) {
        throw error;
      }
      words[IS_BROKEN_WORD] = 1;
      report(`${this.name}.broken`);
    }
  }
}

module.exports = { Log };
