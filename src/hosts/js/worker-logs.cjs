// The logs of the workers that this thread has started.
//
// A worker that is terminated runs nothing more, so its parent finishes its logs. For that, each
// worker announces its logs on a channel that all threads hear, and which the program's own
// messages do not use. A parent keeps the news of its own workers.
//
// Only the worker can reach its guests' memories. So for a leak scan, the parent asks it for those
// before it ends it.
const {
  BroadcastChannel,
  isMainThread,
  receiveMessageOnPort,
  threadId,
} = require("node:worker_threads");
const { sendPiece } = require("./channel.cjs");
const { Log } = require("./log.cjs");

/** @import { Worker } from "node:worker_threads" */

/** @typedef {InstanceType<typeof Log>} Log */

/**
 * @typedef {object} News
 * @property {number} thread the worker that has the log
 * @property {number} id
 * @property {SharedArrayBuffer} [buffer] the memory of a log that has opened, absent once it closes
 * @property {boolean} [hasHeap] whether the guest's memory is to be scanned
 */

/**
 * @typedef {object} Request
 * @property {number} heapsOf the worker that is to send its guests' memories
 */

/**
 * What this thread does about a leak scan.
 * @typedef {object} ScanHandlers
 * @property {() => void} onExpected is called when a worker has a guest that is to be scanned
 * @property {() => void} onRequest is called when the parent asks for this thread's memories
 */

/**
 * By thread, and then by id.
 * @type {Map<number, Map<number, Log>>}
 */
const logsByWorker = new Map();
/** @type {BroadcastChannel | undefined} */
let channel;
/** @type {WeakSet<Log>} */
const logsWithHeap = new WeakSet();
/** @type {ScanHandlers | undefined} */
let scanHandlers;

/** @param {ScanHandlers} handlers */
function handleScans(handlers) {
  scanHandlers = handlers;
}

/**
 * Tells the parent, if this thread has one, of a log that has opened.
 * @param {number} id
 * @param {SharedArrayBuffer} buffer
 * @param {boolean} hasHeap
 */
function announceOpened(id, buffer, hasHeap) {
  announce({ thread: threadId, id, buffer, hasHeap });
}

/**
 * Tells the parent, if this thread has one, of a log that has closed.
 * @param {number} id
 */
function announceClosed(id) {
  announce({ thread: threadId, id });
}

/**
 * Follows the logs of a worker that has just been made, and closes those that it leaves open.
 * @param {Worker} worker
 */
function adoptWorker(worker) {
  // A worker that has ended has lost its id.
  const thread = worker.threadId;
  /** @type {Map<number, Log>} */
  const logs = new Map();
  joinChannel();
  logsByWorker.set(thread, logs);
  worker.once("exit", () => {
    hearPendingNews();
    for (const log of logs.values()) {
      log.takeOver();
      log.close();
    }
    logsByWorker.delete(thread);
  });
}

/** Makes the recordings of the workers that still run whole up to this moment. */
function finishWorkerLogs() {
  hearPendingNews();
  for (const [thread, logs] of logsByWorker) {
    fetchHeapsOf(thread);
    for (const log of logs.values()) {
      log.finishForWorker();
    }
  }
}

/**
 * Has a worker send the memories that are to be scanned, and blocks until it has.
 * @param {number} thread
 */
function fetchHeapsOf(thread) {
  hearPendingNews();
  const logs = [...(logsByWorker.get(thread)?.values() ?? [])];
  const awaited = logs.filter((log) => logsWithHeap.has(log));
  if (awaited.length === 0) {
    return;
  }
  const counts = awaited.map((log) => log.heapCount());
  joinChannel().postMessage({ heapsOf: thread });
  for (const [position, log] of awaited.entries()) {
    if (!log.waitForHeap(counts[position])) {
      return;
    }
  }
}

/** @param {News} news */
function announce(news) {
  if (!isMainThread) {
    joinChannel().postMessage(news);
  }
}

/** @returns {BroadcastChannel} */
function joinChannel() {
  if (!channel) {
    channel = new BroadcastChannel("memprofile");
    channel.onmessage = (event) => hear(event.data);
    channel.unref();
  }
  return channel;
}

/** Hears what has been announced, without waiting for the event loop. */
function hearPendingNews() {
  if (!channel) {
    return;
  }
  // Node takes a channel for a port here, though its types do not say so.
  const port = /** @type {any} */ (channel);
  let received = receiveMessageOnPort(port);
  while (received) {
    hear(received.message);
    received = receiveMessageOnPort(port);
  }
}

/** @param {News | Request} message */
function hear(message) {
  if (!("heapsOf" in message)) {
    hearOfLog(message);
  } else if (message.heapsOf === threadId) {
    scanHandlers?.onRequest();
  }
}

/** @param {News} news */
function hearOfLog({ thread, id, buffer, hasHeap }) {
  const logs = logsByWorker.get(thread);
  if (!logs) {
    return;
  }
  if (!buffer) {
    logs.delete(id);
    return;
  }
  const log = new Log(id, buffer, sendPiece);
  logs.set(id, log);
  if (hasHeap) {
    logsWithHeap.add(log);
    scanHandlers?.onExpected();
  }
}

module.exports = {
  adoptWorker,
  announceClosed,
  announceOpened,
  fetchHeapsOf,
  finishWorkerLogs,
  handleScans,
};
