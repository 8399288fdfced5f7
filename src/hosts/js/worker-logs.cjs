// The logs of the workers that this thread has started.
//
// A worker that is terminated runs nothing more, so its parent finishes its logs. For that, each
// worker announces its logs on a channel that all threads hear, and which the program's own
// messages do not use. A parent keeps the news of its own workers.
const {
  BroadcastChannel,
  isMainThread,
  receiveMessageOnPort,
  threadId,
} = require("node:worker_threads");
const { Log } = require("./log.cjs");

/** @import { Worker } from "node:worker_threads" */

/** @typedef {InstanceType<typeof Log>} Log */

/**
 * @typedef {object} News
 * @property {number} thread the worker that has the log
 * @property {number} id
 * @property {SharedArrayBuffer} [buffer] the memory of a log that has opened, absent once it closes
 */

/**
 * By thread, and then by id.
 * @type {Map<number, Map<number, Log>>}
 */
const logsByWorker = new Map();
/** @type {BroadcastChannel | undefined} */
let channel;

/**
 * Tells the parent, if this thread has one, of a log that has opened.
 * @param {number} id
 * @param {SharedArrayBuffer} buffer
 */
function announceOpened(id, buffer) {
  announce({ thread: threadId, id, buffer });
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
      log.closeAbandoned();
    }
    logsByWorker.delete(thread);
  });
}

/** Makes the recordings of the workers that still run whole up to this moment. */
function finishWorkerLogs() {
  hearPendingNews();
  for (const logs of logsByWorker.values()) {
    for (const log of logs.values()) {
      log.finishForWorker();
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

/** @param {News} news */
function hear({ thread, id, buffer }) {
  const logs = logsByWorker.get(thread);
  if (!logs) {
    return;
  }
  if (buffer) {
    logs.set(id, new Log(id, buffer));
  } else {
    logs.delete(id);
  }
}

module.exports = { adoptWorker, announceClosed, announceOpened, finishWorkerLogs };
