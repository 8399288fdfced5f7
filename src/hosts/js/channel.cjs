// This thread's two pipes to memprofile. src/wire/channel.rs says how it gets them.
//
// Node can use a named pipe without its event loop, and the kernel closes a pipe when its other end
// dies. So a call here blocks only for as long as memprofile lives. Once it has gone, or anything
// else has failed, the program runs on unprofiled.

// Taken at once, since preload.cjs and the program may replace them later.
const { closeSync, constants, openSync, readSync, writeSync, writevSync } = require("node:fs");
const { join } = require("node:path");
const { buildRecord } = require("./records.cjs");
const {
  COMPLAINT,
  DOOR,
  DOWN_SUFFIX,
  HELLO,
  NO_TICKET,
  PIECE,
  PIPES_FOLDER,
  TICKETS,
  UP_SUFFIX,
} = require("./wire.cjs");

/** @import { Answer } from "./questions.cjs" */
/** @import { Parts } from "./records.cjs" */

const { O_NONBLOCK, O_RDONLY, O_RDWR, O_WRONLY } = constants;
const WORD_BYTES = Uint32Array.BYTES_PER_ELEMENT;

/** @type {{up: number, down: number} | undefined} */
let pipes;
let ticket = NO_TICKET;
let idsGiven = 0;

/**
 * Gets the pipes. It is done before the program runs, which may leave no descriptor to spare.
 * @param {number} knock
 * @returns {boolean} whether it could
 */
function openChannel(knock) {
  try {
    tellDoor(knock);
    ticket = takeTicket();
    if (ticket === NO_TICKET) {
      return false;
    }
    pipes = {
      up: openEnd(`${ticket}${UP_SUFFIX}`, O_WRONLY),
      down: openEnd(`${ticket}${DOWN_SUFFIX}`, O_RDONLY),
    };
  } catch {
    return false;
  }
  send(HELLO, process.pid, []);
  return true;
}

/** Tells memprofile, if it still runs, that it will miss what this thread allocates. */
function complain() {
  try {
    tellDoor(COMPLAINT);
  } catch {
    // It has gone, or its folder has, which it notices by itself.
  }
}

/**
 * An id that no other log, script or measurement has, in any process.
 * @returns {number}
 */
function newId() {
  return ticket * 2 ** 32 + idsGiven++;
}

/**
 * Blocks while memprofile is too far behind.
 * @param {number} kind
 * @param {number} number
 * @param {Parts} payload
 */
function send(kind, number, payload) {
  sendRecord(buildRecord(kind, number, payload));
}

/**
 * Sends a piece of a log's recording.
 * @param {number} log its id
 * @param {number} piece
 * @param {Parts} records
 */
function sendPiece(log, piece, records) {
  send(PIECE, piece, [new Uint8Array(Float64Array.of(log).buffer), ...records]);
}

/** @param {Parts} record a whole message */
function sendRecord(record) {
  usePipes(({ up }) => writevSync(up, record));
}

/**
 * Blocks until memprofile has answered. Gives nothing if it has gone.
 * @param {number} kind
 * @param {Parts} question
 * @returns {Answer | undefined}
 */
function ask(kind, question) {
  send(kind, 0, question);
  return usePipes(({ down }) => {
    const number = readWord(down);
    return { number, bytes: readBytes(down, readWord(down)) };
  });
}

/**
 * @template T
 * @param {(pipes: {up: number, down: number}) => T} work
 * @returns {T | undefined}
 */
function usePipes(work) {
  try {
    return pipes && work(pipes);
  } catch (error) {
    // An overflow of the call stack is the program's own. A fault of the system must not reach the
    // program.
    if (error instanceof RangeError) {
      throw error;
    }
    pipes = undefined;
    complain();
    return undefined;
  }
}

/** @param {number} byte */
function tellDoor(byte) {
  // This fails at once if nobody reads the pipe.
  const door = openSync(join(__dirname, PIPES_FOLDER, DOOR), O_WRONLY | O_NONBLOCK);
  try {
    writeSync(door, Uint8Array.of(byte));
  } finally {
    closeSync(door);
  }
}

/** @returns {number} */
function takeTicket() {
  const tickets = openEnd(TICKETS, O_RDONLY);
  try {
    return readWord(tickets);
  } finally {
    closeSync(tickets);
  }
}

/**
 * Opening one end of a pipe waits for the other, and would do so for ever if memprofile has just
 * died. So this holds both for a moment.
 * @param {string} name
 * @param {number} end
 * @returns {number}
 */
function openEnd(name, end) {
  const path = join(__dirname, PIPES_FOLDER, name);
  const bothEnds = openSync(path, O_RDWR);
  try {
    return openSync(path, end);
  } finally {
    closeSync(bothEnds);
  }
}

/**
 * @param {number} pipe
 * @returns {number}
 */
function readWord(pipe) {
  return Buffer.from(readBytes(pipe, WORD_BYTES)).readUInt32LE();
}

/**
 * @param {number} pipe
 * @param {number} length
 * @returns {Uint8Array<ArrayBuffer>}
 */
function readBytes(pipe, length) {
  const bytes = new Uint8Array(length);
  let filled = 0;
  while (filled < length) {
    try {
      const added = readSync(pipe, bytes, filled, length - filled, null);
      if (added === 0) {
        throw new Error("memprofile has gone");
      }
      filled += added;
    } catch (error) {
      const wasInterrupted = /** @type {NodeJS.ErrnoException} */ (error).code === "EINTR";
      if (!wasInterrupted) {
        throw error;
      }
    }
  }
  return bytes;
}

module.exports = { ask, complain, newId, openChannel, send, sendPiece, sendRecord };
