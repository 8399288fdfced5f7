// The logs of this thread's instances. Each is made known to the two others that may have to read
// it: the collector, and the parent of a worker.
const { types } = require("node:util");
const { newLogId } = require("./channel.cjs");
const { forgetLog, startCollector, watchLog } = require("./collector.cjs");
const { Log } = require("./log.cjs");
const { announceClosed, announceOpened } = require("./worker-logs.cjs");

/** @import { Stream } from "./connect.cjs" */
/** @typedef {InstanceType<typeof Log>} Log */

/** @type {Set<Log>} */
const openLogs = new Set();

/**
 * Starts to record an instance.
 * @param {Uint8Array} section
 * @param {ArrayBufferLike} buffer
 * @returns {Stream}
 */
function openLog(section, buffer) {
  const log = new Log(newLogId(), buffer);
  log.begin(section);
  startCollector();
  openLogs.add(log);
  // The log of a module from `memprofile instrument` is not shared, so no other thread can read it.
  if (types.isSharedArrayBuffer(buffer)) {
    watchLog(log.id, buffer);
    announceOpened(log.id, buffer);
  }
  return { flush: (restartAt) => log.flush(restartAt), close: () => closeLog(log) };
}

/** @param {Log} log */
function closeLog(log) {
  log.close();
  openLogs.delete(log);
  announceClosed(log.id);
  forgetLog(log.id);
}

/** Makes the recordings of this thread's instances whole up to this moment. */
function finishOwnLogs() {
  for (const log of openLogs) {
    log.finish();
  }
}

module.exports = { finishOwnLogs, openLog };
