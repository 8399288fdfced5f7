// The folder through which a Node process and memprofile talk, which is the one that these scripts
// are in. src/hosts/node/spool.rs describes its files.
//
// Files are the one channel that Node can use without its event loop, on every system.

// Taken at once, since preload.cjs and the program may replace them later.
const {
  accessSync,
  closeSync,
  existsSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  writevSync,
} = require("node:fs");
const { join } = require("node:path");
const { threadId } = require("node:worker_threads");
const { now } = require("./clock.cjs");
const { byteLengthOf } = require("./records.cjs");

/** @import { Parts } from "./records.cjs" */

const POLL_EVERY_MS = 1;
/** Nothing changes this word, so to wait on it is to sleep. */
const idleWord = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
const profilerPid = Number(readFileSync(join(__dirname, "pid"), "utf8"));

let namesMade = 0;

/**
 * A name that no other process or thread makes. Names sort in the order in which they were made.
 * @returns {string}
 */
function newName() {
  const numbers = [Math.floor(now()), process.pid, threadId, namesMade++];
  return numbers.map((number) => String(number).padStart(8, "0")).join("-");
}

/**
 * Sends memprofile a file, which it sees whole or not at all.
 * @param {string} name
 * @param {Parts} parts
 * @param {string} [usedFile] a file to write over, which is several times cheaper than making one
 */
function send(name, parts, usedFile) {
  // A used file may be longer than its content, so the length goes first.
  const length = new Uint8Array(Uint32Array.of(byteLengthOf(parts)).buffer);
  const content = [length, ...parts];
  const path = join(__dirname, usedFile ?? `${name}.unfinished`);
  const file = openSync(path, usedFile ? "r+" : "w");
  try {
    if (writevSync(file, content) < byteLengthOf(content)) {
      throw new Error("the disk is full");
    }
  } finally {
    closeSync(file);
  }
  renameSync(path, join(__dirname, name));
}

/**
 * Sends news that the program must not fail over. It never throws.
 * @param {string} name
 * @param {string} [text]
 */
function report(name, text = "") {
  try {
    send(name, [Buffer.from(text)]);
  } catch {
    // memprofile has gone, or the disk is full. On a full disk, the unfinished file tells it.
  }
}

/**
 * Blocks until a file is there. Throws if memprofile or the folder has gone.
 * @param {string} name
 */
function waitFor(name) {
  while (!existsSync(join(__dirname, name))) {
    // Signal 0 only asks whether the process exists.
    process.kill(profilerPid, 0);
    accessSync(__dirname);
    Atomics.wait(idleWord, 0, 0, POLL_EVERY_MS);
  }
}

/**
 * Waits for a file from memprofile, and takes it away.
 * @param {string} name
 * @returns {Uint8Array<ArrayBuffer>}
 */
function receive(name) {
  waitFor(name);
  const path = join(__dirname, name);
  const content = readFileSync(path);
  rmSync(path);
  return content;
}

module.exports = { newName, receive, report, send, waitFor };
