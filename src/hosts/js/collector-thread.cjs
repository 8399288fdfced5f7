// The thread that collects logs as they fill. collector.cjs starts it and tells it of each log.
//
// So a process that spins, blocks or is killed has left its events, and needs no signal handler,
// which would change how the program ends.
const { parentPort } = require("node:worker_threads");
const { openChannel } = require("./channel.cjs");
const { Log } = require("./log.cjs");
const { HELPERS_KNOCK } = require("./wire.cjs");

/** @typedef {InstanceType<typeof Log>} Log */

/**
 * @typedef {{kind: "watch", id: number, buffer: SharedArrayBuffer}
 *   | {kind: "forget", id: number}
 *   | {kind: "stop"}} Order
 */

const COLLECT_EVERY_MS = 10;

/** @type {Map<number, Log>} */
const logsById = new Map();

/** @param {Order} order */
function obey(order) {
  switch (order.kind) {
    case "watch":
      logsById.set(order.id, new Log(order.id, order.buffer));
      break;
    case "forget":
      logsById.delete(order.id);
      break;
    case "stop":
      // In a worker, this ends only the thread.
      process.exit();
  }
}

function collectAll() {
  for (const log of logsById.values()) {
    log.collect();
  }
}

// With no channel, collecting would take events that the guest's thread can still send.
if (openChannel(HELPERS_KNOCK)) {
  parentPort?.on("message", obey);
  setInterval(collectAll, COLLECT_EVERY_MS);
}
