// The logs of this thread's instances. Each is made known to the two others that may have to read
// it: the collector, and the parent of a worker.
//
// A log is *settled* soon after its guest has fallen quiet: it is finished and parked. So a process
// that is killed while it waits, as a test runner's worker is, is known to have lost nothing.
const { setTimeout } = require("node:timers");
const { types } = require("node:util");
const { threadId } = require("node:worker_threads");
const { newId, sendPiece } = require("./channel.cjs");
const { forgetLog, watchLog } = require("./collector.cjs");
const { Log, ONLY_INSTANCE } = require("./log.cjs");
const { instanceRecord, startRecord } = require("./records.cjs");
const { expectThreadLogs } = require("./thread-logs.cjs");
const { announceThreadNews } = require("./thread-news.cjs");
const { park } = require("./turns.cjs");
const { announceClosed, announceOpened } = require("./worker-logs.cjs");

/** @import { Opening, Stream, Thread } from "./connect.cjs" */
/** @typedef {InstanceType<typeof Log>} Log */

const SETTLE_AFTER_MS = 5;

/** @type {Set<OwnLog>} */
const openLogs = new Set();
/** @type {Set<OwnLog>} */
const unsettledLogs = new Set();
let isSettlingDue = false;
/**
 * While a measurement is under way, the logs of instances that are gone stay open for it.
 * @type {OwnLog[]}
 */
const logsToClose = [];
let measurementsUnderWay = 0;

/** @implements {Stream} */
class OwnLog {
  #heap;
  /** Whether its memory is shared. The main thread then sends that, and closes the log. */
  #sharesMemory;

  /** @param {Opening} opening */
  constructor({ section, log: buffer, heap, collected, thread }) {
    this.log = new Log(newId(), buffer, sendPiece);
    this.#heap = thread ? undefined : (heap ?? collected);
    this.#sharesMemory = Boolean(thread);
    this.log.begin([...startRecord(), ...instanceRecord(ONLY_INSTANCE, section, thread)]);
    openLogs.add(this);
    // The log of a module from `memprofile instrument` is not shared, so no other thread can read it.
    if (!types.isSharedArrayBuffer(buffer)) {
      return;
    }
    if (thread) {
      announceThread(this.log.id, buffer, thread, heap);
    } else {
      watchLog(this.log.id, buffer);
      announceOpened(this.log.id, buffer, Boolean(heap));
    }
  }

  /** @param {number} restartAt */
  flush(restartAt) {
    this.log.flush(restartAt);
    unsettledLogs.add(this);
    if (!isSettlingDue) {
      setTimeout(settleWhenDue, SETTLE_AFTER_MS).unref();
      isSettlingDue = true;
    }
  }

  settle() {
    park(this);
    this.log.finish();
    unsettledLogs.delete(this);
  }

  sendHeap() {
    if (this.#heap) {
      this.log.sendHeap(this.#heap.buffer);
    }
  }

  /** Makes the recording whole, with the guest's memory if that is wanted. */
  finish() {
    this.sendHeap();
    this.settle();
  }

  close() {
    if (measurementsUnderWay > 0) {
      logsToClose.push(this);
      return;
    }
    this.sendHeap();
    if (this.#sharesMemory) {
      announceThreadNews({ gone: this.log.id });
    } else {
      this.log.close();
      announceClosed(this.log.id);
    }
    openLogs.delete(this);
    unsettledLogs.delete(this);
    forgetLog(this.log.id);
  }
}

/**
 * @param {number} id
 * @param {SharedArrayBuffer} buffer
 * @param {Thread} thread
 * @param {WebAssembly.Memory | undefined} heap
 */
function announceThread(id, buffer, { tickets }, heap) {
  const needsCollector = tickets.isCollected();
  if (!needsCollector) {
    watchLog(id, buffer);
  }
  expectThreadLogs();
  const opened = { id, buffer, tickets: tickets.memory, worker: threadId, needsCollector, heap };
  announceThreadNews({ opened });
}

function settleWhenDue() {
  settleOwnLogs();
  isSettlingDue = false;
}

/**
 * Starts to record an instance.
 * @param {Opening} opening
 * @returns {Stream}
 */
function openLog(opening) {
  return new OwnLog(opening);
}

/** Makes the recordings of this thread's instances whole, and keeps them so until the next event. */
function settleOwnLogs() {
  for (const log of unsettledLogs) {
    log.settle();
  }
}

/** As {@link settleOwnLogs}, for a thread that is about to end. */
function finishOwnLogs() {
  for (const log of openLogs) {
    log.finish();
  }
}

/**
 * Sends the events of every log that is open.
 * @returns {{id: number, pieces: number}[]} how many pieces of each memprofile then has to read
 */
function collectOwnLogs() {
  return [...openLogs].map(({ log }) => {
    log.collect();
    return { id: log.id, pieces: log.pieceCount() };
  });
}

/**
 * Keeps every log open until the function that this gives is called.
 * @returns {() => void}
 */
function keepLogsOpen() {
  measurementsUnderWay++;
  return () => {
    measurementsUnderWay--;
    for (const log of logsToClose.splice(0)) {
      log.close();
    }
  };
}

module.exports = { collectOwnLogs, finishOwnLogs, keepLogsOpen, openLog, settleOwnLogs };
