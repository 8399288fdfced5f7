// The thread that collects logs as they fill. collector.cjs starts it and tells it of each log.
//
// So a process that spins, blocks or is killed has left its events, and needs no signal handler,
// which would change how the program ends.
const { parentPort } = require("node:worker_threads");
const { openChannel, sendPiece } = require("./channel.cjs");
const { Log } = require("./log.cjs");
const { listenForThreadNews } = require("./thread-news.cjs");
const { Tickets } = require("./tickets.cjs");
const { HELPERS_KNOCK } = require("./wire.cjs");

/** @import { ThreadNews } from "./thread-news.cjs" */
/** @typedef {InstanceType<typeof Log>} Log */

/**
 * @typedef {{kind: "watch", id: number, buffer: SharedArrayBuffer}
 *   | {kind: "forget", id: number}
 *   | {kind: "serve", tickets: WebAssembly.Memory}
 *   | {kind: "stop"}} Order
 */

const COLLECT_EVERY_MS = 10;

/** @type {Map<number, Log>} */
const logsById = new Map();
/**
 * The logs of other threads that share a memory. It would be slow to start a collector for each.
 * @type {Map<number, Log>}
 */
const servedLogsById = new Map();
let isServing = false;

/** @param {Order} order */
function obey(order) {
  switch (order.kind) {
    case "watch":
      logsById.set(order.id, new Log(order.id, order.buffer, sendPiece));
      break;
    case "forget":
      logsById.delete(order.id);
      break;
    case "serve":
      if (!isServing) {
        listenForThreadNews(hear);
        isServing = true;
      }
      new Tickets(order.tickets).markAsCollected();
      break;
    case "stop":
      // In a worker, this ends only the thread.
      process.exit();
  }
}

/** @param {ThreadNews} news */
function hear(news) {
  if ("opened" in news && news.opened.needsCollector) {
    const { id, buffer } = news.opened;
    servedLogsById.set(id, new Log(id, buffer, sendPiece));
  } else if ("closed" in news) {
    servedLogsById.delete(news.closed);
  }
}

function collectAll() {
  for (const log of servedLogsById.values()) {
    log.collectFromOutside();
  }
  for (const log of logsById.values()) {
    log.collect();
  }
}

// With no channel, collecting would take events that the guest's thread can still send.
if (openChannel(HELPERS_KNOCK)) {
  parentPort?.on("message", obey);
  setInterval(collectAll, COLLECT_EVERY_MS);
}
