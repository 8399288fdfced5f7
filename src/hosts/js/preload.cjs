// Loaded into every Node process and worker of `memprofile exec`, before the program.
const fs = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");
const { join, resolve } = require("node:path");
const { fileURLToPath } = require("node:url");
const { types } = require("node:util");
const vm = require("node:vm");
const { Worker, threadId } = require("node:worker_threads");
const { FORMAT_VERSION, intercept, now, record } = require("./intercept.cjs");
const { Log, put, report, waitFor } = require("./spool.cjs");

const FILES_TO_REMEMBER = 16;
const TWO_MEMORIES = Uint8Array.of(0, 97, 115, 109, 1, 0, 0, 0, 5, 5, 2, 0, 0, 0, 0);
const { readFileSync, rmSync } = fs;

let names = 0;
/** Names sort in the order in which they were made. */
const newName = () => [Math.floor(now()), process.pid, threadId, names++].map((part) => String(part).padStart(8, "0")).join("-");

/** The engine is given only bytes, so these are how a module's name and source map are found. @type {string[]} */
const filesRead = [];
/** @type {Set<InstanceType<typeof Log>>} */
const logs = new Set();
/** @type {WeakMap<Uint8Array, string>} */
const questions = new WeakMap();
/** @type {Worker | null | undefined} */
let collector;

function startCollector() {
  try {
    // With no options and no variables, it does not load this file again.
    const worker = new Worker(join(__dirname, "collector.cjs"), { execArgv: [], env: {} });
    worker.on("error", () => {}).unref();
    return worker;
  } catch {
    // The logs are still written when they fill and when the program exits.
    return null;
  }
}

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
    if (collector === undefined) collector = startCollector();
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
  open(section, buffer) {
    const log = new Log(newName(), buffer);
    log.collect({ more: [...record("MPRC", FORMAT_VERSION), ...record("INST", 0, section)] });
    logs.add(log);
    if (collector === undefined) collector = startCollector();
    if (types.isSharedArrayBuffer(buffer)) collector?.postMessage({ name: log.name, buffer });
    const close = () => {
      finish(log);
      logs.delete(log);
      collector?.postMessage({ name: log.name });
    };
    return { flush: () => log.collect({ empties: true }), close };
  },
};

/** @param {InstanceType<typeof Log>} log */
function finish(log) {
  log.collect({ more: record("DONE", 0) });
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
// Test runners such as Jest give each test a context, and each context has a WebAssembly of its own.
around(vm, "createContext", (_, call) => {
  const context = call();
  intercept(vm.runInContext("globalThis.WebAssembly", context), host);
  return context;
});
// The program's own listeners may still call the guest, or exit themselves.
around(process, "emit", ([event], call) => {
  try {
    return call();
  } finally {
    if (event === "exit") logs.forEach(finish);
  }
});
if ("reallyExit" in process) {
  around(process, "reallyExit", (_, call) => {
    logs.forEach(finish);
    return call();
  });
}
syncBuiltinESMExports();
