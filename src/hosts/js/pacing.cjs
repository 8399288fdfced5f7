// Decides which calls into a guest get their stack captured.
//
// A capture takes a microsecond or so for each frame, which is a hundred times a small call. So a
// thread earns credit as time passes, and each capture spends some. While the credit is spent, a
// busy entry point is sampled ever more thinly. One that is called less often is never sampled, so
// a tight loop does not hide a slow leak elsewhere.
//
// The first captures cost no credit, so that a short program gives the same profile every time.
const { now } = require("./clock.cjs");

const FREE_CAPTURES = 1000;
const FREE_CAPTURES_OF_ENTRY = 100;
/** The share of all time that the other captures may take. Their garbage costs as much again. */
const CAPTURE_SHARE = 0.025;
/** What a quiet time can save up for a busy one. */
const MOST_CREDIT_MS = 200;
/** A capture that seems to take longer has been held up by something else. */
const MOST_COST_MS = 1;
/** An entry point is calm if its captures lie at least this far apart. */
const CALM_MS = 5;
/** The guest skips at most this many calls by itself, so one that has calmed down is soon noticed. */
const MOST_SKIPS_AT_ONCE = 15;

/**
 * @typedef {object} Pace
 * @property {number} captures how many the entry point has had
 * @property {number} capturedAt when it had the last
 * @property {number} stride about one call in this many is captured
 * @property {number} skips how many calls are still to be skipped
 */

/**
 * By the number of the entry point. All instances share them, so that many cannot add up.
 * @type {Map<number, Pace>}
 */
const paces = new Map();
let freeCaptures = FREE_CAPTURES;
let creditMs = 0;
let creditedAt = now();
let randomState = 1;

/**
 * Whether to capture the stack of a call that the guest has asked about.
 * @param {number} entry
 * @returns {boolean}
 */
function wantsCapture(entry) {
  const pace = paces.get(entry);
  return !pace || pace.skips === 0 || now() - pace.capturedAt > CALM_MS;
}

/**
 * How many of its next calls an entry point is not to ask about.
 * @param {number} entry
 * @returns {number}
 */
function takeSkips(entry) {
  const pace = paces.get(entry);
  if (!pace) {
    return 0;
  }
  const skips = Math.min(pace.skips, MOST_SKIPS_AT_ONCE);
  pace.skips -= skips;
  return skips;
}

/**
 * Pays for a capture that has just ended, and chooses when the entry point has its next.
 * @param {number} entry
 * @param {number} startedAt
 */
function payForCapture(entry, startedAt) {
  const time = now();
  const pace = paces.get(entry) ?? { captures: 0, capturedAt: 0, stride: 1, skips: 0 };
  paces.set(entry, pace);
  const isCalm = startedAt - pace.capturedAt >= CALM_MS;
  pace.capturedAt = time;
  pace.captures++;
  creditMs = Math.min(MOST_CREDIT_MS, creditMs + (time - creditedAt) * CAPTURE_SHARE);
  creditedAt = time;
  if (pace.captures <= FREE_CAPTURES_OF_ENTRY) {
    return;
  }
  if (freeCaptures > 0) {
    freeCaptures--;
    return;
  }

  creditMs -= Math.min(time - startedAt, MOST_COST_MS);
  if (creditMs >= MOST_COST_MS) {
    pace.stride = 1;
  } else if (creditMs >= 0 || isCalm) {
    pace.stride = Math.ceil(pace.stride / 2);
  } else {
    pace.stride *= 2;
  }
  // At even steps, a loop with two calls might only ever show one of them.
  pace.skips = Math.floor(nextRandom() * (2 * pace.stride - 1));
}

/** Gives a measurement free captures of its own, whatever the program has done before. */
function renewFreeCaptures() {
  freeCaptures = FREE_CAPTURES;
  for (const pace of paces.values()) {
    pace.skips = 0;
  }
}

/**
 * A number from zero up to one. `Math.random` belongs to the program, which may have seeded it.
 * @returns {number}
 */
function nextRandom() {
  randomState = (Math.imul(randomState, 1664525) + 1013904223) >>> 0;
  return randomState / 2 ** 32;
}

module.exports = { payForCapture, renewFreeCaptures, takeSkips, wantsCapture };
