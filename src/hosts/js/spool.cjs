// The folder through which a Node process and memprofile talk. src/hosts/spool.rs describes its files.
// Files are the one channel that Node can use without its event loop, on every system.
const { accessSync, closeSync, existsSync, openSync, readFileSync, renameSync, writevSync } = require("node:fs");
const { join } = require("node:path");
const { threadId } = require("node:worker_threads");
const { LOG_START, eventsRecord, lengthOf, now, record } = require("./intercept.cjs");

/** How many pieces memprofile may fall behind before the guest waits for it. */
const PIECES_AHEAD = 32;
/** Words at the start of a log. The guest writes only the first; two threads of ours share the others. */
const [CURSOR, LOCK, COLLECTED, PIECES, IS_BROKEN] = [0, 1, 2, 3, 4];
const COLLECTED_AT_BYTE = 32;

const nap = new Int32Array(new SharedArrayBuffer(4));
const profiler = Number(readFileSync(join(__dirname, "pid"), "utf8"));

let names = 0;
/** Names sort in the order in which they were made. */
const newName = () => [Math.floor(now()), process.pid, threadId, names++].map((part) => String(part).padStart(8, "0")).join("-");

/**
 * @param {string} name
 * @param {Uint8Array[]} parts
 * @param {string} [used] a file to write over, which is several times cheaper than making one
 */
function put(name, parts, used) {
  const path = join(__dirname, used ?? `${name}.unfinished`);
  const content = [new Uint8Array(Uint32Array.of(lengthOf(parts)).buffer), ...parts];
  const file = openSync(path, used ? "r+" : "w");
  try {
    if (writevSync(file, content) < lengthOf(content)) throw new Error("the disk is full");
  } finally {
    closeSync(file);
  }
  renameSync(path, join(__dirname, name));
}

/** Throws if memprofile has gone. @param {string} name */
function waitFor(name) {
  while (!existsSync(join(__dirname, name))) {
    process.kill(profiler, 0);
    accessSync(__dirname);
    Atomics.wait(nap, 0, 0, 1);
  }
}

/** One instance's log, which its own thread and the collecting thread both read. */
class Log {
  /** @param {string} name @param {ArrayBufferLike} buffer */
  constructor(name, buffer) {
    this.name = name;
    this.buffer = buffer;
    this.words = new Int32Array(buffer, 0, IS_BROKEN + 1);
    this.collectedAt = new Float64Array(buffer, COLLECTED_AT_BYTE, 1);
  }

  /**
   * Writes the events that are new, and then `more`. Only the guest's own thread may empty the log.
   * @param {{empties?: boolean, more?: Uint8Array[]}} what
   */
  collect({ empties = false, more }) {
    const { words } = this;
    while (Atomics.compareExchange(words, LOCK, 0, 1) !== 0) Atomics.wait(words, LOCK, 1, 0.1);
    try {
      const [start, end, time] = [Math.max(words[COLLECTED], LOG_START), Atomics.load(words, CURSOR), now()];
      if (end > start) this.#write(eventsRecord(0, this.collectedAt[0], time, new Uint8Array(this.buffer, start, end - start)));
      words[COLLECTED] = empties ? LOG_START : end;
      if (empties) words[CURSOR] = LOG_START;
      this.collectedAt[0] = time;
      if (more) this.#write(more);
    } finally {
      Atomics.store(words, LOCK, 0);
    }
  }

  finish() {
    this.collect({ more: record("DONE", 0) });
  }

  /** For a log that gets no more events. The threads of one that is abandoned have ended, perhaps with the lock. */
  close({ isAbandoned = false } = {}) {
    if (isAbandoned) Atomics.store(this.words, LOCK, 0);
    this.finish();
    report(`${this.name}.${this.words[PIECES]}.closed`, "");
  }

  /** @param {Uint8Array[]} piece */
  #write(piece) {
    const { name, words } = this;
    if (words[IS_BROKEN]) return;
    try {
      const used = words[PIECES] >= PIECES_AHEAD ? join("read", `${name}.${words[PIECES] - PIECES_AHEAD}.piece`) : undefined;
      if (used) waitFor(used);
      put(`${name}.${words[PIECES]}.piece`, piece, used);
      words[PIECES]++;
    } catch (error) {
      // An overflow of the call stack is the program's own. A fault of the system must not reach it.
      if (error instanceof RangeError) throw error;
      words[IS_BROKEN] = 1;
      report(`${name}.broken`, "");
    }
  }
}

/** Like `put`, for news that the program must not fail over. @type {(name: string, text: string) => void} */
function report(name, text) {
  try {
    put(name, [Buffer.from(text)]);
  } catch {
    // memprofile has gone, or the disk is full. In that case the unfinished file tells.
  }
}

module.exports = { Log, newName, put, report, waitFor };
