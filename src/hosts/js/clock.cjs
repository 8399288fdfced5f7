// The clock that times a recording.

// Taken at once, since a test runner's fake timers may replace `performance` later.
const timeOrigin = performance.timeOrigin;
const timeSinceOrigin = performance.now.bind(performance);

/** A profile counts in microseconds, and rounding may take one away. */
const SMALLEST_STEP_MS = 0.002;

let lastReading = 0;

/**
 * Milliseconds since 1970, on a clock that does not jump. Each reading is later than the last, even
 * in a browser that blurs its clock.
 * @returns {number}
 */
function now() {
  lastReading = Math.max(timeOrigin + timeSinceOrigin(), lastReading + SMALLEST_STEP_MS);
  return lastReading;
}

module.exports = { now };
