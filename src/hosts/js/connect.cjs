// Connects one instance of a rewritten module to its host, as docs/recording-format.md lays down.
//
// That takes two steps, since imports are given before there is an instance, and the log can be
// reached only after. `connect` makes the imports, and its `start` then opens the log and runs the
// guest's start function.
const { leaveTurns, takeTurn } = require("./turns.cjs");
const {
  CURSOR,
  HOOK_MODULE,
  HOOK_NAME,
  LOG_FULL,
  MEMORY_EXPORT,
  REENTERED_NAME,
  START_EXPORT,
  UNWOUND_EXPORT,
} = require("./wire.cjs");

/**
 * Where the events of one instance go. It must not hold the instance, or that is never collected.
 * @typedef {object} Stream
 * @property {(restartAt: number) => void} flush takes the events, and sets the cursor to an address
 * @property {() => void} close is called once the instance is gone
 */

/**
 * What differs between Node and a page. A page is served modules that are rewritten already.
 * @typedef {object} Host
 * @property {(section: Uint8Array<ArrayBuffer>, log: ArrayBufferLike) => Stream} open is given
 *   the recording section and the log memory of each instance
 * @property {(bytes: Uint8Array, url?: string) => Uint8Array<ArrayBuffer> | undefined} [rewrite]
 *   gives nothing for a module that is to run as it is
 * @property {(rewritten: Uint8Array, error: unknown) => void} [rejected] is told of a rewritten
 *   module that did not compile, though its original did
 * @property {(section: Uint8Array) => void} [untouched] is told of each instance of a module that
 *   could not be rewritten, with the section that marks it
 */

/** @typedef {Record<string, Record<string, unknown>>} Imports */

/**
 * @typedef {object} Connection
 * @property {Imports | undefined} imports what to instantiate the module with
 * @property {(instance: WebAssembly.Instance) => void} start is called before the program gets
 *   the instance
 */

/** The exports that the rewriting adds, which the program is not shown. */
const ADDED_EXPORTS = [MEMORY_EXPORT, START_EXPORT, UNWOUND_EXPORT];

/** @type {FinalizationRegistry<Stream>} */
const streamsToClose = new FinalizationRegistry((stream) => {
  leaveTurns(stream);
  stream.close();
});

/**
 * @param {Uint8Array<ArrayBuffer>} section the module's recording section
 * @param {WebAssembly.ModuleImportDescriptor[]} wanted the imports that the module declares
 * @param {Imports | undefined} given the imports that the program supplies
 * @param {Host} host
 * @returns {Connection}
 */
function connect(section, wanted, given, host) {
  // The guest's calls to its imports. While none is under way, any frames on its shadow stack
  // were left by a trap.
  let callsUnderWay = 0;
  // These two do nothing until there is an instance.
  let flushIfFull = () => {};
  let noteUnwound = () => {};

  /**
   * Wraps an import so that its calls are counted. The wrapper runs on each call out of the guest.
   * @param {Function} imported
   */
  function countCalls(imported) {
    return (/** @type {unknown[]} */ ...values) => {
      callsUnderWay++;
      try {
        const result = imported(...values);
        callsUnderWay--;
        return result;
      } catch (error) {
        // The count comes first: after a stack overflow, the next call may throw too.
        callsUnderWay--;
        noteUnwound();
        throw error;
      }
    };
  }

  function hook() {
    flushIfFull();
  }

  function isReentered() {
    return callsUnderWay;
  }

  /** @param {WebAssembly.Instance} instance */
  function start(instance) {
    const { exports } = instance;
    hideAddedExports(instance);

    const log = /** @type {WebAssembly.Memory} */ (exports[MEMORY_EXPORT]).buffer;
    const stream = host.open(section, log);
    takeTurn(stream);
    const cursor = new Uint32Array(log, CURSOR, 1);
    noteUnwound = /** @type {() => void} */ (exports[UNWOUND_EXPORT]);
    flushIfFull = () => {
      if (cursor[0] >= LOG_FULL) {
        takeTurn(stream);
      }
    };
    // The program may drop the instance and keep a function of it. The engine holds the hook for
    // as long as any such function can be called.
    streamsToClose.register(hook, stream);

    const startGuest = /** @type {() => void} */ (exports[START_EXPORT]);
    startGuest();
  }

  const imports = copyImports(wanted, given, countCalls);
  imports[HOOK_MODULE] = {
    ...imports[HOOK_MODULE],
    [HOOK_NAME]: hook,
    [REENTERED_NAME]: isReentered,
  };
  return { imports, start };
}

/**
 * Copies the imports that a module declares, with its functions wrapped. Whatever is missing or of
 * the wrong type stays so, since the engine has its own message for that.
 * @param {WebAssembly.ModuleImportDescriptor[]} wanted
 * @param {Imports | undefined} given
 * @param {(imported: Function) => Function} wrap
 * @returns {Imports}
 */
function copyImports(wanted, given, wrap) {
  // With no prototype, a name such as `__proto__` is like any other.
  const imports = Object.create(null);
  for (const { module, name, kind } of wanted) {
    const namespace = given?.[module];
    if (!isObject(namespace)) {
      continue;
    }
    const value = namespace[name];
    const needsWrapper = kind === "function" && typeof value === "function" && !isFastNative(value);
    imports[module] ??= Object.create(null);
    imports[module][name] = needsWrapper ? wrap(value) : value;
  }
  return imports;
}

/**
 * Whether a function is another module's or one of `Math`. Those are fast only as they are.
 *
 * Other native functions need the wrapper: Node 22 crashes on its own, such as WASI's, in a module
 * with two memories.
 * @param {Function} imported
 * @returns {boolean}
 */
function isFastNative(imported) {
  const isNative = Function.prototype.toString.call(imported).endsWith("[native code] }");
  if (!isNative) {
    return false;
  }
  // A module's function is named by its index.
  return /^\d+$/.test(imported.name) || Reflect.get(Math, imported.name) === imported;
}

/**
 * Gives an instance the exports that it would have had. Like the engine's own, they are frozen and
 * have no prototype.
 * @param {WebAssembly.Instance} instance
 */
function hideAddedExports(instance) {
  const shown = Object.create(null);
  for (const [name, value] of Object.entries(instance.exports)) {
    if (!ADDED_EXPORTS.includes(name)) {
      shown[name] = value;
    }
  }
  Object.defineProperty(instance, "exports", { value: Object.freeze(shown) });
}

/**
 * Whether a value is an object or a function, from whichever context.
 * @param {unknown} value
 * @returns {value is object}
 */
function isObject(value) {
  return Object(value) === value;
}

module.exports = { ADDED_EXPORTS, connect, isObject };
