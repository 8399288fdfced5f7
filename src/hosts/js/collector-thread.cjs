// The thread that collects logs as they fill. collector.cjs starts it and tells it of each log.
//
// So a process that spins, blocks or is killed has left its events, and needs no signal handler,
// which would change how the program ends.
const { parentPort } = require("node:worker_threads");
const { Log } = require("./log.cjs");

/** @typedef {InstanceType<typeof Log>} Log */

/**
 * @typedef {{kind: "watch", name: string, buffer: SharedArrayBuffer}
 *   | {kind: "forget", name: string}
 *   | {kind: "stop"}} Order
 */

const COLLECT_EVERY_MS = 10;

/** @type {Map<string, Log>} */
const logsByName = new Map();

/** @param {Order} order */
function obey(order) {
  switch (order.kind) {
    case "watch":
      logsByName.set(order.name, new Log(order.name, order.buffer));
      break;
    case "forget":
      logsByName.delete(order.name);
      break;
    case "stop":
      // In a worker, this ends only the thread.
      process.exit();
  }
}

function collectAll() {
  for (const log of logsByName.values()) {
    log.collect();
  }
}

parentPort?.on("message", obey);
setInterval(collectAll, COLLECT_EVERY_MS);
