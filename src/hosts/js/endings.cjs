// Makes the logs whole before each way in which a Node process or a worker can end.
const { isMainThread, Worker } = require("node:worker_threads");
const { finishOwnLogs, settleOwnLogs } = require("./own-logs.cjs");
const {
  finishThreadLogs,
  listenForScans,
  noteTerminated,
  settleThreadLogs,
} = require("./thread-logs.cjs");
const { fetchHeapsOf, finishWorkerLogs, handleScans } = require("./worker-logs.cjs");
const { watchCalls, wrapFunction } = require("./wrap.cjs");

const STOP_SIGNALS = /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"]);

// Taken at once, since a test may replace it.
const kill = process.kill.bind(process);
let expectsScan = false;

function watchEndings() {
  watchExit();
  // A parent such as Vitest kills its child as soon as that has sent its last message.
  if (process.send) {
    watchCalls(process, "send", () => {
      settleOwnLogs();
      settleThreadLogs();
    });
  }
  wrapFunction(Worker.prototype, "terminate", (_, terminate, worker) => {
    fetchHeapsOf(worker.threadId);
    noteTerminated(worker.threadId);
    return terminate();
  });
  handleScans({ onExpected: expectScan, onRequest: () => finishAllLogs(false) });
  listenForScans(expectScan);
}

/**
 * Finishes the logs as late as can be. A listener for "exit" would be too early: the program's own
 * listeners may still call the guest.
 */
function watchExit() {
  wrapFunction(process, "emit", ([event], emit) => {
    try {
      return emit();
    } finally {
      if (event === "exit") {
        // A program may emit the event itself, and run on.
        finishAllLogs(Boolean(Reflect.get(process, "_exiting")));
      }
    }
  });
  // If one of those listeners exits itself, `emit` never returns.
  if ("reallyExit" in process) {
    watchCalls(process, "reallyExit", () => finishAllLogs(true));
  }
}

/**
 * Has the guests' memories sent before a signal ends the process. A listener makes the signal wait
 * for the event loop, so there is one only for a leak scan.
 */
function expectScan() {
  if (expectsScan || !isMainThread) {
    return;
  }
  expectsScan = true;
  for (const signal of STOP_SIGNALS) {
    // It is first and then gone, so the program's own listeners find things as they would have.
    process.prependOnceListener(signal, () => {
      const isExit = process.listenerCount(signal) === 0;
      finishAllLogs(isExit);
      if (isExit) {
        kill(process.pid, signal);
      }
    });
  }
}

/** @param {boolean} isExit */
function finishAllLogs(isExit) {
  finishOwnLogs();
  finishThreadLogs(isExit);
  finishWorkerLogs();
}

module.exports = { expectScan, watchEndings };
