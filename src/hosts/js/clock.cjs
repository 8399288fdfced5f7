// The clock that times a recording.

// Taken at once, since a test runner's fake timers may replace `performance` later.
const timeOrigin = performance.timeOrigin;
const timeSinceOrigin = performance.now.bind(performance);

/**
 * Milliseconds since 1970, on a clock that does not jump.
 * @returns {number}
 */
function now() {
  return timeOrigin + timeSinceOrigin();
}

module.exports = { now };
