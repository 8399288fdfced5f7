// The folder through which a Node process and memprofile talk. src/hosts/spool.rs describes its files.
// Files are the one channel that Node can use without its event loop, on every system.
const { existsSync, readFileSync, renameSync, writeFileSync } = require("node:fs");
const { join } = require("node:path");
const { LOG_START, eventsRecord, now } = require("./intercept.cjs");

/** How many pieces memprofile may fall behind before the guest waits for it. */
const PIECES_AHEAD = 64;
/** Words at the start of a log. The guest writes only the first; two threads of ours share the others. */
const [CURSOR, LOCK, COLLECTED, PIECES, IS_BROKEN] = [0, 1, 2, 3, 4];
const COLLECTED_AT_BYTE = 32;

const nap = new Int32Array(new SharedArrayBuffer(4));
const profiler = Number(readFileSync(join(__dirname, "pid"), "utf8"));

/** @type {(name: string, content: Uint8Array | string) => void} */
function put(name, content) {
  const path = join(__dirname, name);
  writeFileSync(`${path}.unfinished`, content);
  renameSync(`${path}.unfinished`, path);
}

/** Throws if memprofile has gone. @type {(name: string, exists: boolean) => void} */
function waitUntil(name, exists) {
  while (existsSync(join(__dirname, name)) !== exists) {
    process.kill(profiler, 0);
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
   * @param {{empties?: boolean, more?: Uint8Array}} what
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

  /** @param {Uint8Array} piece */
  #write(piece) {
    const { name, words } = this;
    if (words[IS_BROKEN]) return;
    try {
      waitUntil(`${name}.${words[PIECES] - PIECES_AHEAD}.piece`, false);
      put(`${name}.${words[PIECES]}.piece`, piece);
      words[PIECES]++;
    } catch (error) {
      // An overflow of the call stack is the program's own. A fault of the system must not reach it.
      if (error instanceof RangeError) throw error;
      words[IS_BROKEN] = 1;
      report(`${name}.broken`, "");
    }
  }
}

/** Like `put`, for news that the program must not fail over. @type {typeof put} */
function report(name, content) {
  try {
    put(name, content);
  } catch {
    // memprofile has gone, or the disk is full.
  }
}

module.exports = { Log, put, report, waitUntil };
