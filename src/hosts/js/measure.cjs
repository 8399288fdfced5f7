// `memprofile.measure`, with which a program learns what a piece of its own work has allocated.
//
// memprofile keeps the figures. So this tells it when the work starts, and asks it at the end.
const { cancelSkips } = require("./callers.cjs");
const { ask, newId } = require("./channel.cjs");
const { allGuests } = require("./guests.cjs");
const { collectOwnLogs, keepLogsOpen } = require("./own-logs.cjs");
const { renewFreeCaptures } = require("./pacing.cjs");
const {
  ANSWERED,
  ASK_AGAIN,
  FINISH_MEASURING,
  MEASURED_NOTICE,
  START_MEASURING,
} = require("./wire.cjs");

/** @import { Guest } from "./guests.cjs" */

/** Other threads' logs are read every few milliseconds, so the first tries should do. */
const MOST_TRIES = 10_000;
const RETRY_AFTER_MS = 1;

/**
 * The instances that have had a measurement, and so a first mark for growth to count from.
 * @type {WeakSet<InstanceType<typeof Guest>>}
 */
const measuredGuests = new WeakSet();

/**
 * Calls `work`, and gives its result with what this thread's instances allocated meanwhile.
 * @template T
 * @param {() => T} work
 * @returns {Promise<{result: Awaited<T>}>} the npm package declares the other keys
 */
async function measure(work) {
  const id = newId();
  const letLogsClose = keepLogsOpen();
  try {
    markGuests([...allGuests()].filter((guest) => !measuredGuests.has(guest)));
    askAboutLogs(START_MEASURING, id);
    captureNextCalls();
    let result;
    let figures;
    try {
      result = await work();
    } finally {
      // If the work has failed, memprofile must still let go of the measurement.
      markGuests([...allGuests()]);
      figures = askAboutLogs(FINISH_MEASURING, id);
    }
    return { result, ...JSON.parse(figures), isMeasured: true };
  } finally {
    letLogsClose();
  }
}

function captureNextCalls() {
  renewFreeCaptures();
  for (const { notices } of allGuests()) {
    if (notices) {
      cancelSkips(notices);
    }
  }
}

/** @param {InstanceType<typeof Guest>[]} guests */
function markGuests(guests) {
  for (const guest of guests) {
    measuredGuests.add(guest);
    guest.haveGarbageFound();
    guest.notices?.write(MEASURED_NOTICE, 0);
    guest.notices?.flush();
  }
}

/**
 * @param {number} kind
 * @param {number} id the measurement
 * @returns {string}
 */
function askAboutLogs(kind, id) {
  for (const { notices } of allGuests()) {
    notices?.writeTicketAlone();
  }
  const question = Buffer.from(JSON.stringify({ id, logs: collectOwnLogs() }));
  let answer = ask(kind, [question]);
  for (let tries = 1; answer?.number === ASK_AGAIN && tries < MOST_TRIES; tries++) {
    sleep(RETRY_AFTER_MS);
    answer = ask(kind, [question]);
  }
  if (answer?.number !== ANSWERED) {
    throw new Error("memprofile has lost this process's events, so nothing can be measured");
  }
  return Buffer.from(answer.bytes).toString();
}

/** @param {number} milliseconds */
function sleep(milliseconds) {
  const neverChanged = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
  Atomics.wait(neverChanged, 0, 0, milliseconds);
}

module.exports = { measure };
