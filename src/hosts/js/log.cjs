// A log that other threads can read: any under Node, and in a page those of a shared memory. Its
// events are sent in numbered pieces, which together are a recording of that instance alone.
//
// Several threads may each have a `Log` for one memory: the guest's own, the collector, and the
// parent of a worker or its page. So all that changes is kept in that memory, behind a lock. The
// guest takes no lock. It only adds events, and moves the cursor once an event is whole.
//
//   LOG_START        collected up to        cursor
//   | already sent   | sent next            | free
const { now } = require("./clock.cjs");
const {
  buildRecord,
  doneRecord,
  endRecord,
  eventsRecord,
  progressRecord,
} = require("./records.cjs");
const {
  COPIES_START,
  CURSOR,
  HEAP_RECORD,
  HOST_BYTES,
  LOG_START,
  STACK_START,
} = require("./wire.cjs");

/** @import { Parts } from "./records.cjs" */

/** @typedef {(id: number, piece: number, records: Parts) => void} SendPiece */

/** The number of the one instance in each recording. */
const ONLY_INSTANCE = 0;

const WORD_BYTES = Int32Array.BYTES_PER_ELEMENT;
const CURSOR_WORD = CURSOR / WORD_BYTES;

// The host's bytes hold the time of the last collection, and then these words.
const LOCK_WORD = (HOST_BYTES + Float64Array.BYTES_PER_ELEMENT) / WORD_BYTES;
/** The address up to which the events have been sent. */
const COLLECTED_WORD = LOCK_WORD + 1;
/**
 * The address at which the latest piece ends. A worker can be terminated while it sends a piece, so
 * its parent sends just the same one again.
 */
const PIECE_END_WORD = LOCK_WORD + 2;
const PIECE_COUNT_WORD = LOCK_WORD + 3;
/** How often the guest's memory has been sent. The parent of a worker waits for it to rise. */
const HEAP_COUNT_WORD = LOCK_WORD + 4;

const HEAP_PART_BYTES = 4 << 20;

const UNLOCKED = 0;
const LOCKED = 1;
/** The value with which the main thread's collector locks the log of another thread. */
const LOCKED_FROM_OUTSIDE = 2;
const RETRY_LOCK_AFTER_MS = 0.1;
/** How long a parent waits for the lock of a worker, which may have been terminated with it held. */
const PATIENCE_WITH_WORKER_MS = 2000;

class Log {
  /** All that lies before the events. */
  #words;
  /** Its one element is the time of the last collection. */
  #collectedAt;
  #send;

  /**
   * @param {number} id
   * @param {ArrayBufferLike} buffer the log memory
   * @param {SendPiece} send
   */
  constructor(id, buffer, send) {
    this.id = id;
    this.buffer = buffer;
    this.#words = new Int32Array(buffer, 0, LOG_START / WORD_BYTES);
    this.#collectedAt = new Float64Array(buffer, HOST_BYTES, 1);
    this.#send = send;
  }

  /**
   * Starts the log's clock.
   * @param {Parts} records those that open the recording
   */
  begin(records) {
    this.#collect({ records });
  }

  /** Sends the events that are new. Any thread may, even while the guest runs. */
  collect() {
    this.#collect({});
  }

  /** As {@link collect}, for a thread that outlives the guest's. It never waits for the lock. */
  collectFromOutside() {
    this.#collect({ giveUpAt: 0, lock: LOCKED_FROM_OUTSIDE });
  }

  /**
   * As {@link finish}, for a page.
   * @returns {boolean} whether it could
   */
  finishUnlessLocked() {
    return this.#collect({ records: doneRecord(ONLY_INSTANCE), giveUpAt: 0 });
  }

  /**
   * Sends the events that are new, and says up to which ticket all logs of the memory are read.
   * @param {number} ticket
   * @param {boolean} isExit
   * @returns {boolean} false if the lock stays taken
   */
  sendProgress(ticket, isExit) {
    const records = progressRecord(ONLY_INSTANCE, ticket, isExit);
    return this.#collect({ records, giveUpAt: now() + PATIENCE_WITH_WORKER_MS });
  }

  /**
   * Sends the events that are new, and empties the log. Only the guest's own thread may.
   * @param {number} restartAt the address for the next event
   */
  flush(restartAt) {
    this.#collect({ restartAt });
  }

  /** Sends the events that are new, and says that the recording is whole. More may follow. */
  finish() {
    this.#collect({ records: doneRecord(ONLY_INSTANCE) });
  }

  /** How many pieces have been sent, by all threads. */
  pieceCount() {
    return Atomics.load(this.#words, PIECE_COUNT_WORD);
  }

  /**
   * Sends the events that are new, and then what a leak scan needs.
   * @param {ArrayBufferLike} heap
   */
  sendHeap(heap) {
    const sendPart = (/** @type {Parts} */ part) =>
      this.#collect({ records: buildRecord(HEAP_RECORD, ONLY_INSTANCE, part) });
    sendPart([new Uint8Array(this.buffer, COPIES_START, STACK_START - COPIES_START)]);
    for (let start = 0; start < heap.byteLength; start += HEAP_PART_BYTES) {
      const length = Math.min(HEAP_PART_BYTES, heap.byteLength - start);
      sendPart([new Uint8Array(heap, start, length)]);
    }
    sendPart([]);
    Atomics.add(this.#words, HEAP_COUNT_WORD, 1);
    Atomics.notify(this.#words, HEAP_COUNT_WORD);
  }

  /** How often the guest's memory has been sent. */
  heapCount() {
    return Atomics.load(this.#words, HEAP_COUNT_WORD);
  }

  /**
   * Blocks until a worker has sent its guest's memory again, unless it seems to be stuck.
   * @param {number} count what {@link heapCount} gave before the worker was asked
   * @returns {boolean} whether it has
   */
  waitForHeap(count) {
    let pieces;
    // A large memory takes long, but its pieces keep coming.
    while (this.heapCount() === count && pieces !== this.pieceCount()) {
      pieces = this.pieceCount();
      Atomics.wait(this.#words, HEAP_COUNT_WORD, count, PATIENCE_WITH_WORKER_MS);
    }
    return this.heapCount() !== count;
  }

  /** Finishes the log of a worker that may still run, unless its lock stays taken. */
  finishForWorker() {
    this.#collect({
      records: doneRecord(ONLY_INSTANCE),
      giveUpAt: now() + PATIENCE_WITH_WORKER_MS,
    });
  }

  /** Finishes the log of an instance that is gone. */
  close() {
    // If the piece before was sent but not counted, memprofile drops this one as a repeat.
    this.finish();
    this.#collect({ records: endRecord(ONLY_INSTANCE, now()) });
  }

  /** Frees the lock if the log's own thread or its collector had it, and has been ended. */
  takeOver() {
    Atomics.compareExchange(this.#words, LOCK_WORD, LOCKED, UNLOCKED);
  }

  /**
   * Sends the events that are new, and then `records`.
   *
   * The guest may call this with its stack nearly used up, so that any call of a function can
   * throw. Hence none but a builtin is called to give up the lock.
   * @param {{restartAt?: number, records?: Parts, giveUpAt?: number, lock?: number}} options
   * @returns {boolean} false if it has given up
   */
  #collect({ restartAt, records, giveUpAt = Number.POSITIVE_INFINITY, lock = LOCKED }) {
    const words = this.#words;
    while (Atomics.compareExchange(words, LOCK_WORD, UNLOCKED, lock) !== UNLOCKED) {
      if (now() > giveUpAt) {
        return false;
      }
      Atomics.wait(words, LOCK_WORD, words[LOCK_WORD] || LOCKED, RETRY_LOCK_AFTER_MS);
    }
    try {
      const time = now();
      this.#sendEventsUpTo(words[PIECE_END_WORD], time);
      this.#sendEventsUpTo(Atomics.load(words, CURSOR_WORD), time);
      if (restartAt) {
        words[COLLECTED_WORD] = restartAt;
        words[PIECE_END_WORD] = restartAt;
        words[CURSOR_WORD] = restartAt;
      }
      this.#collectedAt[0] = time;
      if (records) {
        this.#send(this.id, words[PIECE_COUNT_WORD], records);
        words[PIECE_COUNT_WORD]++;
      }
    } finally {
      Atomics.store(words, LOCK_WORD, UNLOCKED);
    }
    return true;
  }

  /**
   * @param {number} end
   * @param {number} time
   */
  #sendEventsUpTo(end, time) {
    const words = this.#words;
    // In a fresh memory, all words are zero.
    const start = Math.max(words[COLLECTED_WORD], LOG_START);
    if (end <= start) {
      return;
    }
    const events = new Uint8Array(this.buffer, start, end - start);
    const record = eventsRecord(ONLY_INSTANCE, this.#collectedAt[0], time, events);
    words[PIECE_END_WORD] = end;
    this.#send(this.id, words[PIECE_COUNT_WORD], record);
    // A thread is stopped only at a call or in a loop, so it does both of these or neither.
    words[PIECE_COUNT_WORD]++;
    words[COLLECTED_WORD] = end;
  }
}

module.exports = { Log, ONLY_INSTANCE };
