// Ties shared-memories.cjs into each way by which Node takes a memory to another thread.
const workerThreads = require("node:worker_threads");
const { adoptPairs, pairPostedMemories, pairsIn, takePairs } = require("./shared-memories.cjs");
const { wrapFunction } = require("./wrap.cjs");

/** @import { Pairs } from "./shared-memories.cjs" */

/** The method through which a port hands each message to its listeners, of whichever kind. */
const DISPATCH = Symbol.for("nodejs.internal.kHybridDispatch");
const ENVIRONMENT_KEY = "memprofile.tickets";

function watchMessages() {
  // A `Worker` posts and listens through a port too.
  const ports = /** @type {any} */ (workerThreads.MessagePort.prototype);
  pairPostedMemories(ports);
  const dispatch = ports[DISPATCH];
  if (dispatch) {
    ports[DISPATCH] = function (/** @type {unknown[]} */ ...values) {
      takePairs(values[0]);
      return Reflect.apply(dispatch, this, values);
    };
  }
  wrapFunction(workerThreads, "receiveMessageOnPort", (_, receive) => {
    const received = receive();
    takePairs(received?.message);
    return received;
  });

  const pairs = /** @type {Pairs | undefined} */ (
    workerThreads.getEnvironmentData(ENVIRONMENT_KEY)
  );
  adoptPairs(pairs ?? []);
  workerThreads.setEnvironmentData(ENVIRONMENT_KEY, undefined);
}

/**
 * Starts a worker. Node copies its data and the environment's as one, so a memory that is in both is
 * one object there.
 * @template T
 * @param {unknown} workerData
 * @param {() => T} start
 * @returns {T}
 */
function startWithTickets(workerData, start) {
  workerThreads.setEnvironmentData(ENVIRONMENT_KEY, pairsIn(workerData));
  try {
    return start();
  } finally {
    workerThreads.setEnvironmentData(ENVIRONMENT_KEY, undefined);
  }
}

module.exports = { startWithTickets, watchMessages };
