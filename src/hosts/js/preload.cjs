// Loaded into every Node process and worker of `memprofile exec`, before the program. It ties the
// other scripts into Node:
//
// - intercept.cjs catches each module, and rewrite.cjs has memprofile rewrite it.
// - own-logs.cjs opens a log (log.cjs) for each instance. The guest empties that when it is full.
// - collector.cjs has a thread read the logs in between, in case the process is killed.
// - worker-logs.cjs finishes the logs of a worker that cannot.
// - channel.cjs carries all of it to memprofile, through pipes.
//
// All of them are loaded before anything is replaced, so that they hold Node's own functions.
const fs = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");
const vm = require("node:vm");
const workerThreads = require("node:worker_threads");
const { complain, openChannel, send } = require("./channel.cjs");
const { isObject } = require("./connect.cjs");
const { intercept } = require("./intercept.cjs");
const { finishOwnLogs, openLog } = require("./own-logs.cjs");
const { noteFileRead, reportRejected, reportUntouched, rewrite } = require("./rewrite.cjs");
const { KNOCK, OLD_NODE } = require("./wire.cjs");
const { adoptWorker, finishWorkerLogs } = require("./worker-logs.cjs");

/** @import { WorkerOptions } from "node:worker_threads" */
/** @import { Host } from "./connect.cjs" */

/** `(module (memory 0) (memory 0))`. A rewritten module has a second memory, for its log. */
const TWO_MEMORIES = Uint8Array.of(0, 97, 115, 109, 1, 0, 0, 0, 5, 5, 2, 0, 0, 0, 0);

/** What loads this script. Taken at once, since the program may change its variables. */
const { NODE_OPTIONS } = process.env;

/** @type {Host} */
const host = { rewrite, rejected: reportRejected, untouched: reportUntouched, open: openLog };
/** @type {WeakSet<object>} */
const interceptedContexts = new WeakSet();

if (!openChannel(KNOCK)) {
  complain();
}
refuseOldEngine();
intercept(globalThis.WebAssembly, host);
watchFileReads();
watchContexts();
watchWorkers();
watchExit();
// Without this, a name that is imported from one of Node's modules keeps its first value.
syncBuiltinESMExports();

/** Ends the process if it cannot run a rewritten module. memprofile tells the user why. */
function refuseOldEngine() {
  if (globalThis.WebAssembly && !WebAssembly.validate(TWO_MEMORIES)) {
    send(OLD_NODE, 0, [Buffer.from(process.version)]);
    process.exit(2);
  }
}

/** Notes which files the program reads, as clues to where its modules come from. */
function watchFileReads() {
  /** @type {Wrapper} */
  const noteAndRead = ([file], read) => {
    noteFileRead(file);
    return read();
  };
  wrapFunction(fs, "readFile", noteAndRead);
  wrapFunction(fs, "readFileSync", noteAndRead);
  wrapFunction(fs, "createReadStream", noteAndRead);
  wrapFunction(fs.promises, "readFile", noteAndRead);
}

/** Test runners such as Jest give each test a context, and each has a `WebAssembly` of its own. */
function watchContexts() {
  wrapFunction(vm, "createContext", (_, create) => {
    const context = create();
    interceptContext(context);
    return context;
  });
  // Node's own `runInNewContext` makes its context without the exported `createContext`.
  wrapFunction(vm.Script.prototype, "runInContext", ([context], run) => {
    if (isObject(context)) {
      interceptContext(context);
    }
    return run();
  });
}

/** @param {object} context */
function interceptContext(context) {
  if (!vm.isContext(context) || interceptedContexts.has(context)) {
    return;
  }
  // Noted first, since running a script in the context leads back here.
  interceptedContexts.add(context);
  intercept(vm.runInContext("globalThis.WebAssembly", context), host);
}

/** Has each worker load this script, and follows its logs. */
function watchWorkers() {
  workerThreads.Worker = new Proxy(workerThreads.Worker, {
    construct(Worker, [file, options], newTarget) {
      const worker = Reflect.construct(Worker, [file, withPreload(options)], newTarget);
      adoptWorker(worker);
      return worker;
    },
  });
}

/**
 * A worker that is sent a rewritten module needs the hook, whatever variables it is given.
 * @param {WorkerOptions | undefined} options
 * @returns {WorkerOptions | undefined}
 */
function withPreload(options) {
  const env = options?.env;
  if (typeof env !== "object" || env === null) {
    // The worker inherits the variables, or shares them.
    return options;
  }
  return { ...options, env: { NODE_OPTIONS, ...env } };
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
        finishAllLogs();
      }
    }
  });
  // If one of those listeners exits itself, `emit` never returns.
  if ("reallyExit" in process) {
    wrapFunction(process, "reallyExit", (_, exit) => {
      finishAllLogs();
      return exit();
    });
  }
}

function finishAllLogs() {
  finishOwnLogs();
  finishWorkerLogs();
}

/**
 * Runs in place of a function, and gives its result.
 * @callback Wrapper
 * @param {any[]} values the arguments of the call
 * @param {() => any} callOriginal makes the call as the program meant it
 * @returns {any}
 */

/**
 * Wraps a function in a proxy, so that its name and its other properties stay as they are.
 * @param {any} owner
 * @param {string} name
 * @param {Wrapper} wrapper
 */
function wrapFunction(owner, name, wrapper) {
  owner[name] = new Proxy(owner[name], {
    apply(original, self, values) {
      return wrapper(values, () => Reflect.apply(original, self, values));
    },
  });
}
