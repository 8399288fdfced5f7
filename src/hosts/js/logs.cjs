// The logs of one thread's instances, and all that makes sure that their last events get written.
const { join } = require("node:path");
const { types } = require("node:util");
const { BroadcastChannel, Worker, isMainThread, receiveMessageOnPort, threadId } = require("node:worker_threads");
const { FORMAT_VERSION, record } = require("./intercept.cjs");
const { Log, newName } = require("./spool.cjs");

/** An idle thread never collects its garbage, and each log takes gigabytes of address space. So it is replaced. */
const LOGS_PER_COLLECTOR = 500;

/** @typedef {InstanceType<typeof Log>} OpenLog */
/** @typedef {{name: string, buffer?: ArrayBufferLike, thread: number}} News of a log that opens, or without a buffer closes */

/** @type {Set<OpenLog>} */
const open = new Set();
/** By thread, the logs of the workers that this thread started. @type {Map<number, Map<string, OpenLog>>} */
const ofWorkers = new Map();
/** @type {Worker | null | undefined} */
let collector;
let closed = 0;
/** @type {BroadcastChannel | undefined} */
let channel;

/** Early, since a thread takes a while to start. */
function startCollector() {
  if (collector !== undefined) return;
  try {
    // With no options and no variables, it does not load our hook again.
    collector = new Worker(join(__dirname, "collector.cjs"), { execArgv: [], env: {} });
    collector.on("error", () => {}).unref();
    for (const { name, buffer } of open) if (types.isSharedArrayBuffer(buffer)) collector.postMessage({ name, buffer });
  } catch {
    // The logs are still written when they fill and when the program exits.
    collector = null;
  }
}

/** @param {News} news */
function hear({ name, buffer, thread }) {
  if (buffer) ofWorkers.get(thread)?.set(name, new Log(name, buffer));
  else ofWorkers.get(thread)?.delete(name);
}

function betweenThreads() {
  channel ??= Object.assign(new BroadcastChannel("memprofile"), { onmessage: (/** @type {any} */ { data }) => hear(data) }).unref();
  return channel;
}

/** Does not wait for the event loop. */
function hearAll() {
  const next = () => channel && receiveMessageOnPort(/** @type {any} */ (channel));
  for (let received = next(); received; received = next()) hear(received.message);
}

/** @param {News} news */
function announce(news) {
  collector?.postMessage(news);
  if (!isMainThread) betweenThreads().postMessage(news);
}

/** @type {Parameters<typeof import("./intercept.cjs").intercept>[1]["open"]} */
function openLog(section, buffer) {
  const log = new Log(newName(), buffer);
  log.collect({ more: [...record("MPRC", FORMAT_VERSION), ...record("INST", 0, section)] });
  startCollector();
  open.add(log);
  // That of a module from `memprofile instrument` is not shared.
  if (types.isSharedArrayBuffer(buffer)) announce({ name: log.name, buffer, thread: threadId });
  const close = () => {
    log.close();
    open.delete(log);
    announce({ name: log.name, thread: threadId });
    if (++closed % LOGS_PER_COLLECTOR > 0) return;
    collector?.postMessage(null);
    collector = undefined;
    startCollector();
  };
  return { flush: () => log.collect({ empties: true }), close };
}

/** A worker that is terminated runs nothing more, so its parent finishes its logs. @param {Worker} worker */
function adopt(worker) {
  const thread = worker.threadId;
  betweenThreads();
  ofWorkers.set(thread, new Map());
  worker.once("exit", () => {
    hearAll();
    for (const log of ofWorkers.get(thread)?.values() ?? []) log.close({ isAbandoned: true });
    ofWorkers.delete(thread);
  });
}

function finishAll() {
  hearAll();
  for (const logs of [open, ...ofWorkers.values()]) for (const log of logs.values()) log.finish();
}

module.exports = { adopt, finishAll, openLog, startCollector };
