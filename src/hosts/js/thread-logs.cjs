// Under Node, the logs of instances that share a memory. The main thread finishes and closes them
// all, since their own threads may be blocked, or be terminated at any moment.
const { isMainThread } = require("node:worker_threads");
const { sendPiece } = require("./channel.cjs");
const { Log } = require("./log.cjs");
const { announceThreadNews, listenForThreadNews } = require("./thread-news.cjs");
const { Tickets } = require("./tickets.cjs");

/** @import { Worker } from "node:worker_threads" */
/** @import { Opened, ThreadNews } from "./thread-news.cjs" */

/**
 * @typedef {object} ThreadLog
 * @property {InstanceType<typeof Log>} log
 * @property {InstanceType<typeof Tickets>} tickets
 * @property {string} memoryId
 * @property {number} worker
 * @property {WebAssembly.Memory} [heap]
 */

/**
 * By id.
 * @type {Map<number, ThreadLog>}
 */
const threadLogs = new Map();
/**
 * The workers that have been told to end, and have yet to.
 * @type {Set<number>}
 */
const terminatedWorkers = new Set();
/** @type {(() => void) | undefined} */
let hearPendingNews;
let onScanExpected = () => {};
let hasExited = false;

/** @param {() => void} listener is called when there is a memory to scan for leaks */
function listenForScans(listener) {
  onScanExpected = listener;
}

/** Is called before any thread can have such a log. It does nothing in a worker. */
function expectThreadLogs() {
  if (isMainThread) {
    hearPendingNews ??= listenForThreadNews(hear);
  }
}

/** @param {ThreadNews} news */
function hear(news) {
  if ("opened" in news) {
    adoptLog(news.opened);
  } else if ("gone" in news) {
    closeLog(news.gone);
  }
}

/** @param {Opened} opened */
function adoptLog({ id, buffer, tickets: memory, worker, heap }) {
  const tickets = new Tickets(memory);
  const log = new Log(id, buffer, sendPiece);
  threadLogs.set(id, { log, tickets, memoryId: tickets.id().join(), worker, heap });
  if (heap) {
    onScanExpected();
  }
}

/**
 * Closes a worker's logs once that has ended.
 * @param {Worker} worker
 */
function followThreadLogsOf(worker) {
  expectThreadLogs();
  // A worker that has ended has lost its id.
  const { threadId } = worker;
  worker.once("exit", () => {
    hearPendingNews?.();
    terminatedWorkers.delete(threadId);
    for (const [id, { log, worker: owner }] of threadLogs) {
      if (owner === threadId) {
        log.takeOver();
        closeLog(id);
      }
    }
  });
}

/** @param {number} worker */
function noteTerminated(worker) {
  terminatedWorkers.add(worker);
}

/** @param {number} id */
function closeLog(id) {
  const closing = threadLogs.get(id);
  if (!closing) {
    return;
  }
  threadLogs.delete(id);
  const others = [...threadLogs.values()];
  if (others.some(({ memoryId }) => memoryId === closing.memoryId)) {
    sendGlobals(closing);
  } else {
    finishMemory([closing], false);
  }
  closing.log.close();
  announceThreadNews({ closed: id });
}

/** Says that the logs are whole so far, which a thread that is blocked cannot do for its own. */
function settleThreadLogs() {
  hearPendingNews?.();
  for (const { log } of threadLogs.values()) {
    log.finishForWorker();
  }
}

/**
 * Makes the recordings of all shared memories whole up to this moment.
 * @param {boolean} isExit whether what threads do from here on is to be left out
 */
function finishThreadLogs(isExit) {
  if (hasExited) {
    return;
  }
  hasExited = isExit;
  hearPendingNews?.();
  for (const logs of Map.groupBy(threadLogs.values(), ({ memoryId }) => memoryId).values()) {
    finishMemory(logs, isExit);
  }
}

/**
 * @param {ThreadLog[]} logs all those of one memory
 * @param {boolean} isExit
 */
function finishMemory(logs, isExit) {
  const { tickets } = logs[0];
  // A ticket that no event has is one that the merge never gets past.
  const ticket = isExit ? tickets.take() : tickets.next();
  const finished = logs.filter((each) => finishLog(each, ticket, isExit));
  const [first, ...others] = finished;
  for (const other of others) {
    sendGlobals(other);
  }
  if (first?.heap) {
    first.log.sendHeap(first.heap.buffer);
  }
  for (const { log } of finished) {
    log.finish();
  }
}

/**
 * @param {ThreadLog} threadLog
 * @param {number} ticket
 * @param {boolean} isExit
 * @returns {boolean} false if the log's lock stays taken
 */
function finishLog({ log, worker }, ticket, isExit) {
  if (log.sendProgress(ticket, isExit)) {
    return true;
  }
  if (!terminatedWorkers.has(worker)) {
    return false;
  }
  log.takeOver();
  return log.sendProgress(ticket, isExit);
}

/**
 * A thread's globals are roots of the leak scan.
 * @param {ThreadLog} threadLog
 */
function sendGlobals({ log, heap }) {
  if (heap) {
    log.sendHeap(new ArrayBuffer(0));
  }
}

module.exports = {
  expectThreadLogs,
  finishThreadLogs,
  followThreadLogsOf,
  listenForScans,
  noteTerminated,
  settleThreadLogs,
};
