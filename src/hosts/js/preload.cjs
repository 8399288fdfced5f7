// Loaded into every Node process and worker of `memprofile exec`, before the program.
const fs = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");
const { join, resolve } = require("node:path");
const { fileURLToPath } = require("node:url");
const vm = require("node:vm");
const threads = require("node:worker_threads");
const { intercept } = require("./intercept.cjs");
const { adopt, finishAll, openLog, startCollector } = require("./logs.cjs");
const { newName, put, report, waitFor } = require("./spool.cjs");

const FILES_TO_REMEMBER = 16;
const TWO_MEMORIES = Uint8Array.of(0, 97, 115, 109, 1, 0, 0, 0, 5, 5, 2, 0, 0, 0, 0);
const { readFileSync, rmSync } = fs;

/** The engine is given only bytes, so these are how a module's name and source map are found. @type {string[]} */
const filesRead = [];
/** @type {WeakMap<Uint8Array, string>} */
const questions = new WeakMap();
const contexts = new WeakSet();
const { NODE_OPTIONS } = process.env;

/** Node has modules of its own, such as the parser behind `fetch`. */
function isCalledByNode() {
  const { stackTraceLimit, prepareStackTrace } = Error;
  Object.assign(Error, { stackTraceLimit: 8, prepareStackTrace: undefined });
  const callers = String(new Error().stack).split("\n").slice(1);
  Object.assign(Error, { stackTraceLimit, prepareStackTrace });
  return callers.find((caller) => !caller.includes(__dirname))?.includes("node:internal/deps/") ?? false;
}

/** @type {Parameters<typeof intercept>[1]} */
const host = {
  rewrite(bytes, url) {
    if (isCalledByNode()) return undefined;
    startCollector();
    const name = newName();
    try {
      put(`${name}.question`, [Buffer.from(`${JSON.stringify({ files: filesRead, url })}\n`), bytes]);
      waitFor(`${name}.answer`);
      const answer = readFileSync(join(__dirname, `${name}.answer`));
      rmSync(join(__dirname, `${name}.answer`));
      questions.set(answer, name);
      return answer.length > 0 ? answer : undefined;
    } catch {
      report(`${name}.broken`, "");
      return undefined;
    }
  },
  rejected: (bytes, error) => report(`${questions.get(bytes)}.rejected`, String(error)),
  open: openLog,
};

/** Test runners such as Jest give each test a context, and each has a WebAssembly of its own. @param {object} context */
function interceptIn(context) {
  if (!vm.isContext(context) || contexts.has(context)) return;
  contexts.add(context);
  intercept(vm.runInContext("globalThis.WebAssembly", context), host);
}

/**
 * Has `observe` called around a function, which otherwise stays as it is.
 * @param {any} owner
 * @param {string} name
 * @param {(values: any[], call: () => any) => any} observe
 */
function around(owner, name, observe) {
  owner[name] = new Proxy(owner[name], { apply: (target, self, values) => observe(values, () => Reflect.apply(target, self, values)) });
}

/** @type {Parameters<typeof around>[2]} */
function noteFile([file], call) {
  const path = typeof file === "string" ? file : file?.protocol === "file:" ? fileURLToPath(file) : "";
  if (path.endsWith(".wasm")) filesRead.splice(0, 0, resolve(path));
  filesRead.splice(FILES_TO_REMEMBER);
  return call();
}

if (globalThis.WebAssembly && !WebAssembly.validate(TWO_MEMORIES)) {
  report(`${newName()}.old`, process.version);
  process.exit(2);
}
intercept(globalThis.WebAssembly, host);
around(fs, "readFile", noteFile);
around(fs, "readFileSync", noteFile);
around(fs, "createReadStream", noteFile);
around(fs.promises, "readFile", noteFile);
around(vm, "createContext", (_, call) => {
  const context = call();
  interceptIn(context);
  return context;
});
around(vm.Script.prototype, "runInContext", ([context], call) => {
  if (Object(context) === context) interceptIn(context);
  return call();
});
threads.Worker = new Proxy(threads.Worker, {
  construct(Worker, [file, options], target) {
    // A worker that is sent a rewritten module needs the hook, whatever variables it is given.
    const env = typeof options?.env === "object" && options.env && { NODE_OPTIONS, ...options.env };
    const worker = Reflect.construct(Worker, [file, env ? { ...options, env } : options], target);
    adopt(worker);
    return worker;
  },
});
// The program's own listeners may still call the guest, or exit themselves.
around(process, "emit", ([event], call) => {
  try {
    return call();
  } finally {
    if (event === "exit") finishAll();
  }
});
if ("reallyExit" in process) {
  around(process, "reallyExit", (_, call) => {
    finishAll();
    return call();
  });
}
syncBuiltinESMExports();
