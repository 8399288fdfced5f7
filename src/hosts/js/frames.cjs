// Reads the engine's own call stack.

/**
 * The part of V8's `CallSite` that is used. Other engines have only a text, which gets this shape.
 * @typedef {object} EngineFrame
 * @property {() => string | null | undefined} getScriptNameOrSourceURL
 * @property {() => string | null} getFunctionName
 * @property {() => number | null} getLineNumber
 * @property {() => number | null} getColumnNumber
 * @property {() => boolean} [isConstructor]
 * @property {() => number} [getPosition] how many characters of the script come before it
 * @property {() => string} toString
 */

/** A frame as Firefox and Safari print it: `name@script:line:column`, or a module's function. */
const PRINTED_FRAME = /^(?:async\*)?([^@]*)@(.*?)(?::(\d+):(\d+)|:wasm-function\[.*)?$/;
/** Firefox names code that was made from a string after the place that made it. V8 gives no name. */
const MADE_FROM_STRING = / line \d+ > (eval|Function|injectedScript)$/;

/**
 * At most `limit` frames, innermost first.
 * @param {any} ErrorClass the `Error` whose settings are borrowed
 * @param {number} limit
 * @param {Function} [caller] V8 leaves out its frame and those inside it, which saves their cost
 * @returns {EngineFrame[]}
 */
function captureFrames(ErrorClass, limit, caller) {
  // The program may have set its own depth and format for stacks.
  const { stackTraceLimit, prepareStackTrace } = ErrorClass;
  ErrorClass.prepareStackTrace = keepFrames;
  try {
    const { stack } = errorWithStack(ErrorClass, limit, caller);
    return typeof stack === "string" ? parseFrames(stack) : stack;
  } finally {
    ErrorClass.stackTraceLimit = stackTraceLimit;
    ErrorClass.prepareStackTrace = prepareStackTrace;
  }
}

/**
 * @param {any} ErrorClass
 * @param {number} limit
 * @param {Function | undefined} caller
 * @returns {{stack: string | EngineFrame[]}}
 */
function errorWithStack(ErrorClass, limit, caller) {
  const canSkip = caller && ErrorClass.captureStackTrace;
  ErrorClass.stackTraceLimit = canSkip ? 0 : limit;
  const error = new ErrorClass();
  if (canSkip) {
    ErrorClass.stackTraceLimit = limit;
    ErrorClass.captureStackTrace(error, caller);
  }
  return error;
}

/**
 * @param {Error} _error
 * @param {EngineFrame[]} frames
 */
function keepFrames(_error, frames) {
  return frames;
}

/**
 * @param {string} stack
 * @returns {EngineFrame[]}
 */
function parseFrames(stack) {
  const frames = [];
  for (const text of stack.split("\n")) {
    const [, name, script, line, column] = PRINTED_FRAME.exec(text) ?? [];
    if (script) {
      frames.push({
        getScriptNameOrSourceURL: () => (line && MADE_FROM_STRING.test(script) ? "" : script),
        getFunctionName: () => name,
        getLineNumber: () => Number(line ?? 0),
        getColumnNumber: () => Number(column ?? 0),
        toString: () => text,
      });
    }
  }
  return frames;
}

module.exports = { captureFrames };
