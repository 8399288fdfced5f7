// Loaded into every Node process and worker of `memprofile exec`, before the program. It ties the
// other scripts into Node:
//
// - intercept.cjs catches each module, and rewrite.cjs has memprofile rewrite it.
// - own-logs.cjs opens a log (log.cjs) for each instance. The guest empties that when it is full.
// - collector.cjs has a thread read the logs in between, in case the process is killed.
// - endings.cjs finishes the logs, and worker-logs.cjs those of a worker that cannot.
// - node-messages.cjs follows a shared memory to other threads, and thread-logs.cjs has their logs.
// - node-scripts.cjs finds the code and the maps of the scripts that call a guest.
// - channel.cjs carries all of it to memprofile, through pipes.
//
// All of them are loaded before anything is replaced, so that they hold Node's own functions.
const fs = require("node:fs");
const Module = require("node:module");
const { join } = require("node:path");
const { pathToFileURL } = require("node:url");
const vm = require("node:vm");
const workerThreads = require("node:worker_threads");
const { complain, openChannel, send } = require("./channel.cjs");
const { serveThreadsOf } = require("./collector.cjs");
const { expectScan, watchEndings } = require("./endings.cjs");
const { mark } = require("./guests.cjs");
const { isObject } = require("./imports.cjs");
const { intercept } = require("./intercept.cjs");
const { measure } = require("./measure.cjs");
const { startWithTickets, watchMessages } = require("./node-messages.cjs");
const { nodeScripts, noteCompiled } = require("./node-scripts.cjs");
const { openLog } = require("./own-logs.cjs");
const { noteFileRead, questions, rewrite } = require("./rewrite.cjs");
const { listenForTickets } = require("./shared-memories.cjs");
const { followThreadLogsOf } = require("./thread-logs.cjs");
const { HOOK_MODULE, KNOCK, OLD_NODE, OPTIONS_END } = require("./wire.cjs");
const { adoptWorker } = require("./worker-logs.cjs");
const { watchCalls, wrapFunction } = require("./wrap.cjs");

/** @import { WorkerOptions } from "node:worker_threads" */
/** @import { Host } from "./connect.cjs" */

/** `(module (memory 0) (memory 0))`. A rewritten module has a second memory, for its log. */
const TWO_MEMORIES = Uint8Array.of(0, 97, 115, 109, 1, 0, 0, 0, 5, 5, 2, 0, 0, 0, 0);

/** The options that load this script. Taken at once, since the program may change its variables. */
const OWN_OPTIONS = ownOptionsIn(process.env.NODE_OPTIONS ?? "");

/** @type {Host} */
const host = {
  rewrite,
  rejected: (rewritten, error) => questions.rejected(rewritten, error),
  untouched: (section) => questions.untouched(section),
  scripts: nodeScripts,
  open(opening) {
    if (opening.heap) {
      expectScan();
    }
    return openLog(opening);
  },
};
/** @type {WeakSet<object>} */
const interceptedContexts = new WeakSet();

if (!openChannel(KNOCK)) {
  complain();
}
refuseOldEngine();
enterContext(globalThis);
watchFileReads();
watchCompiledCode();
watchContexts();
watchWorkers();
watchMessages();
watchEndings();
supplyPackage();
// Without this, a name that is imported from one of Node's modules keeps its first value.
Module.syncBuiltinESMExports();

/** Ends the process if it cannot run a rewritten module. memprofile tells the user why. */
function refuseOldEngine() {
  if (globalThis.WebAssembly && !WebAssembly.validate(TWO_MEMORIES)) {
    send(OLD_NODE, 0, [Buffer.from(process.version)]);
    process.exit(2);
  }
}

/** @param {object} global the global object of a context */
function enterContext(global) {
  intercept(global, host);
  // Not enumerable, since a test runner may look for globals that a test has leaked.
  const value = { mark, measure };
  Reflect.defineProperty(global, "memprofile", { value, writable: true, configurable: true });
}

/** Notes which files the program reads, as clues to where its modules come from. */
function watchFileReads() {
  const note = (/** @type {unknown[]} */ [file]) => noteFileRead(file);
  watchCalls(fs, "readFile", note);
  watchCalls(fs, "readFileSync", note);
  watchCalls(fs, "createReadStream", note);
  watchCalls(fs.promises, "readFile", note);
}

/** Test runners and loaders compile TypeScript in memory, and its source map is only there. */
function watchCompiledCode() {
  const note = (/** @type {any[]} */ [code, options]) =>
    noteCompiled(options?.filename ?? options, code);
  watchCalls(vm, "Script", note);
  watchCalls(vm, "runInThisContext", note);
  watchCalls(Module.prototype, "_compile", note);
  watchCalls(vm, "runInContext", ([code, , options]) => note([code, options]));
  watchCalls(vm, "compileFunction", ([code, , options]) => note([code, options]));
  if (vm.SourceTextModule) {
    watchCalls(vm, "SourceTextModule", ([code, options]) => note([code, options?.identifier]));
  }
}

/** Test runners such as Jest give each test a context, and each has a `WebAssembly` of its own. */
function watchContexts() {
  wrapFunction(vm, "createContext", (_, create) => {
    const context = create();
    interceptContext(context);
    return context;
  });
  // Node's own `runInNewContext` makes its context without the exported `createContext`.
  watchCalls(vm.Script.prototype, "runInContext", ([context]) => {
    if (isObject(context)) {
      interceptContext(context);
    }
  });
}

/** @param {object} context */
function interceptContext(context) {
  if (!vm.isContext(context) || interceptedContexts.has(context)) {
    return;
  }
  // Noted first, since running a script in the context leads back here.
  interceptedContexts.add(context);
  enterContext(vm.runInContext("globalThis", context));
}

/** Has each worker load this script, and follows its logs. */
function watchWorkers() {
  workerThreads.Worker = new Proxy(workerThreads.Worker, {
    construct(Worker, [file, options], newTarget) {
      const start = () => Reflect.construct(Worker, [file, withPreload(options)], newTarget);
      const worker = startWithTickets(options?.workerData, start);
      adoptWorker(worker);
      followThreadLogsOf(worker);
      return worker;
    },
  });
  // Any other thread's collector could be ended while it holds the lock of a thread that runs on.
  if (workerThreads.isMainThread) {
    listenForTickets((tickets) => serveThreadsOf(tickets.memory));
  }
}

/**
 * A worker that is sent a rewritten module needs the hook, whatever variables it is given.
 * @param {WorkerOptions | undefined} options
 * @returns {WorkerOptions | undefined}
 */
function withPreload(options) {
  // Only a worker with variables or options of its own reads NODE_OPTIONS afresh.
  const env = options?.env ?? (options?.execArgv ? process.env : undefined);
  if (typeof env !== "object" || env.NODE_OPTIONS?.includes(OWN_OPTIONS)) {
    return options;
  }
  const NODE_OPTIONS = `${OWN_OPTIONS} ${env.NODE_OPTIONS ?? ""}`;
  return { ...options, env: { ...env, NODE_OPTIONS } };
}

/**
 * @param {string} options
 * @returns {string}
 */
function ownOptionsIn(options) {
  const end = options.indexOf(OPTIONS_END);
  return end < 0 ? options : options.slice(0, end + OPTIONS_END.length);
}

/**
 * Glue imports `memprofile` if its guest uses `mark`. Where the npm package is not installed, an
 * ES module gets our copy from here, and `require` finds that through NODE_PATH.
 */
function supplyPackage() {
  const url = pathToFileURL(join(__dirname, "node_modules", HOOK_MODULE, "index.cjs")).href;
  Module.registerHooks?.({
    resolve(specifier, context, next) {
      if (specifier !== HOOK_MODULE) {
        return next(specifier, context);
      }
      try {
        return next(specifier, context);
      } catch {
        return { url, format: "commonjs", shortCircuit: true };
      }
    },
  });
}
