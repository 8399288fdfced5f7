// The logs of this thread's instances. Each is made known to the two others that may have to read
// it: the collector, and the parent of a worker.
//
// A log is *settled* soon after its guest has fallen quiet: it is finished and parked. So a process
// that is killed while it waits, as a test runner's worker is, is known to have lost nothing.
const { setTimeout } = require("node:timers");
const { types } = require("node:util");
const { newId } = require("./channel.cjs");
const { forgetLog, startCollector, watchLog } = require("./collector.cjs");
const { Log } = require("./log.cjs");
const { park } = require("./turns.cjs");
const { announceClosed, announceOpened } = require("./worker-logs.cjs");

/** @import { Opening, Stream } from "./connect.cjs" */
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

  /** @param {Opening} opening */
  constructor({ section, log: buffer, heap }) {
    this.log = new Log(newId(), buffer);
    this.#heap = heap;
    this.log.begin(section);
    startCollector();
    openLogs.add(this);
    // The log of a module from `memprofile instrument` is not shared, so no other thread can read it.
    if (types.isSharedArrayBuffer(buffer)) {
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

  /** Makes the recording whole, with the memory for a leak scan. */
  finish() {
    if (this.#heap) {
      this.log.sendHeap(this.#heap.buffer);
    }
    this.settle();
  }

  close() {
    if (measurementsUnderWay > 0) {
      logsToClose.push(this);
      return;
    }
    if (this.#heap) {
      this.log.sendHeap(this.#heap.buffer);
    }
    this.log.close();
    openLogs.delete(this);
    unsettledLogs.delete(this);
    announceClosed(this.log.id);
    forgetLog(this.log.id);
  }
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
