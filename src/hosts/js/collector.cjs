// Starts collector-thread.cjs, and tells it which logs to watch. Each thread of the program that
// compiles or runs a module has a collector of its own.
const { join } = require("node:path");
// Taken before preload.cjs replaces it, since the collector is no worker of the program's.
const { Worker } = require("node:worker_threads");

/** @import { Order } from "./collector-thread.cjs" */

/**
 * An idle thread never collects its garbage, and each log takes gigabytes of address space. So the
 * thread is replaced each time that this many logs have closed.
 */
const LOGS_PER_THREAD = 500;

/**
 * The memories of the logs to watch, by id, for a thread that takes over.
 * @type {Map<number, SharedArrayBuffer>}
 */
const watched = new Map();
let closedLogs = 0;
/** Whether the thread reads the logs of other threads too. It is then never replaced. */
let servesOthers = false;
let hasTriedToStart = false;
/** @type {Worker | undefined} */
let thread;

/** Starts the thread, unless that has been tried. */
function startCollector() {
  if (hasTriedToStart) {
    return;
  }
  hasTriedToStart = true;
  // If the thread fails, the logs are still written when they fill and when the program exits.
  try {
    // With no options and no variables, it does not load preload.cjs again. And with its output
    // piped into the program's, a closed pipe would become an uncaught error there.
    const options = { execArgv: [], env: {}, stdout: true, stderr: true };
    thread = new Worker(join(__dirname, "collector-thread.cjs"), options);
    thread.on("error", () => {});
    thread.unref();
    for (const [id, buffer] of watched) {
      tellThread({ kind: "watch", id, buffer });
    }
  } catch {
    thread = undefined;
  }
}

/**
 * Has a log collected as it fills.
 * @param {number} id
 * @param {SharedArrayBuffer} buffer
 */
function watchLog(id, buffer) {
  startCollector();
  watched.set(id, buffer);
  tellThread({ kind: "watch", id, buffer });
}

/**
 * Has the logs of all threads that share a memory collected, once the collector has started.
 * @param {WebAssembly.Memory} tickets
 */
function serveThreadsOf(tickets) {
  startCollector();
  servesOthers = true;
  tellThread({ kind: "serve", tickets });
}

/**
 * Lets go of a log that has closed.
 * @param {number} id
 */
function forgetLog(id) {
  watched.delete(id);
  tellThread({ kind: "forget", id });
  closedLogs++;
  if (closedLogs % LOGS_PER_THREAD === 0 && !servesOthers) {
    replaceThread();
  }
}

function replaceThread() {
  tellThread({ kind: "stop" });
  hasTriedToStart = false;
  startCollector();
}

/** @param {Order} order */
function tellThread(order) {
  thread?.postMessage(order);
}

module.exports = { forgetLog, serveThreadsOf, startCollector, watchLog };
