// Runs a WASI command that uses wasi-threads, which needs a worker for each thread:
//
//   node -e "require('memprofile/wasi')" -- --pages=LEAST,MOST [--dir HOST::GUEST]...
//       [--env NAME=VALUE]... app.wasm ARGS
//
// The program's first thread is a worker too. So the main thread is always free to start another,
// and to end the process when any thread exits.
const { readFileSync } = require("node:fs");
const { isMainThread, parentPort, Worker, workerData } = require("node:worker_threads");

/**
 * What all threads of the program have in common.
 * @typedef {object} Program
 * @property {WebAssembly.Module} module
 * @property {WebAssembly.Memory} memory
 * @property {{args: string[], env: Record<string, string>, preopens: Record<string, string>}} settings
 * @property {Int32Array} lastThreadId
 */

/** @typedef {{id: number, argument: number}} Spawn */

const PAGE_LIMITS = /^--pages=(\d+),(\d+)$/;
const TRAP_STATUS = 134;
const USAGE_STATUS = 2;

if (isMainThread) {
  startWorker(readProgram(process.argv.slice(1)));
} else {
  runThread(workerData.program, workerData.spawn);
}

/**
 * @param {string[]} words
 * @returns {Program}
 */
function readProgram(words) {
  /** @type {Program["settings"]} */
  const settings = { args: [], env: {}, preopens: {} };
  const [, initial, maximum] = PAGE_LIMITS.exec(words.shift() ?? "") ?? [];
  while (words[0] === "--dir" || words[0] === "--env") {
    const [flag, value] = words.splice(0, 2);
    if (flag === "--dir") {
      const [host, guest = host] = value.split("::");
      settings.preopens[guest] = host;
    } else {
      const [name, ...rest] = value.split("=");
      settings.env[name] = rest.join("=");
    }
  }
  if (!initial || words.length === 0) {
    console.error("run `memprofile app.wasm`, which prints the whole command");
    process.exit(USAGE_STATUS);
  }
  const [path, ...args] = words;
  settings.args = ["guest", ...args];
  const limits = { initial: Number(initial), maximum: Number(maximum), shared: true };
  return {
    module: new WebAssembly.Module(readFileSync(path)),
    memory: new WebAssembly.Memory(limits),
    settings,
    lastThreadId: new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT)),
  };
}

/**
 * @param {Program} program
 * @param {Spawn} [spawn] absent for the first thread
 */
function startWorker(program, spawn) {
  const options = { workerData: { program, spawn }, execArgv: ["--no-warnings"] };
  const worker = new Worker(__filename, options);
  worker.on("message", (/** @type {{spawn: Spawn} | {status: number}} */ message) => {
    if ("status" in message) {
      process.exit(message.status);
    }
    startWorker(program, message.spawn);
  });
  worker.on("error", (error) => {
    console.error(error);
    process.exit(TRAP_STATUS);
  });
}

/**
 * @param {Program} program
 * @param {Spawn} [spawn]
 */
function runThread({ module, memory, settings, lastThreadId }, spawn) {
  const { WASI } = require("node:wasi");
  const wasi = new WASI({ version: "preview1", ...settings });
  const spawnThread = (/** @type {number} */ argument) => {
    const id = Atomics.add(lastThreadId, 0, 1) + 1;
    parentPort?.postMessage({ spawn: { id, argument } });
    return id;
  };
  /** @type {Record<string, Record<string, any>>} */
  const imports = {
    wasi_snapshot_preview1: { ...wasi.wasiImport, proc_exit: exitProgram },
    wasi: { "thread-spawn": spawnThread },
  };
  for (const wanted of WebAssembly.Module.imports(module)) {
    if (wanted.kind === "memory") {
      imports[wanted.module] = { ...imports[wanted.module], [wanted.name]: memory };
    }
  }
  const exports = /** @type {Record<string, any>} */ (
    new WebAssembly.Instance(module, imports).exports
  );
  // This only gives WASI the memory.
  wasi.initialize({ exports: { memory } });
  if (spawn) {
    exports.wasi_thread_start(spawn.id, spawn.argument);
  } else {
    exports._start();
    exitProgram(0);
  }
}

/**
 * Never returns.
 * @param {number} status
 */
function exitProgram(status) {
  parentPort?.postMessage({ status });
  Atomics.wait(new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT)), 0, 0);
}
