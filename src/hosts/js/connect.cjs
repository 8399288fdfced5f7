// Connects one instance of a rewritten module to its host, as docs/recording-format.md lays down.
//
// That takes two steps, since imports are given before there is an instance, and the log can be
// reached only after. A `Connection` makes the imports, and its `start` then opens the log and runs
// the guest's start function.
const { watchOldConstructors } = require("./bindgen.cjs");
const { Callers } = require("./callers.cjs");
const { EmbindClasses } = require("./embind.cjs");
const { Guest, toAddress } = require("./guests.cjs");
const { copyImports, passesThrough, tagOf } = require("./imports.cjs");
const { BYTES_IN_WORD, Notices } = require("./notices.cjs");
const { isSharedMemory, ticketsOf } = require("./shared-memories.cjs");
const { EntryPoints, watchTable } = require("./tables.cjs");
const { leaveTurns, takeTurn } = require("./turns.cjs");
const {
  ASK_FOR_CALLER,
  ASKING_TOP,
  CALLER_MODE,
  COLLECTED_EXPORT,
  DISORDER_NOTICE,
  ENTRIES_EXPORT,
  FINALIZER_NOTICE,
  HANDED_OVER_NOTICE,
  HEAP_EXPORT,
  HOOK_MODULE,
  HOOK_NAME,
  MEMORY_EXPORT,
  OFFERS_HEAP,
  PASS_THROUGH,
  REENTERED_NAME,
  START_EXPORT,
  TICKETS_IMPORT,
  TICKETS_NOT_PASSED,
  UNWOUND_EXPORT,
} = require("./wire.cjs");

/** @import { Imports } from "./imports.cjs" */
/** @import { ScriptHost } from "./scripts.cjs" */
/** @import { Tickets } from "./tickets.cjs" */

/**
 * Where the events of one instance go. It must not hold the instance, or that is never collected.
 * @typedef {object} Stream
 * @property {(restartAt: number) => void} flush takes the events, and sets the cursor to an address
 * @property {() => void} [sendHeap] takes the events and the guest's memory, if the host can
 * @property {() => void} close is called once the instance is gone
 */

/**
 * An instance as one of those that share a memory.
 * @typedef {object} Thread
 * @property {InstanceType<typeof Tickets>} tickets
 * @property {number} number
 */

/**
 * What a host is given of an instance that is about to start.
 * @typedef {object} Opening
 * @property {Uint8Array<ArrayBuffer>} section the module's recording section
 * @property {ArrayBufferLike} log
 * @property {WebAssembly.Memory} [heap] the guest's memory, if that is to be scanned for leaks
 * @property {WebAssembly.Memory} [collected] the same, if a garbage collector frees its blocks
 * @property {Thread} [thread]
 */

/**
 * What differs between Node and a page. A page may be served modules that are rewritten already.
 * @typedef {object} Host
 * @property {(opening: Opening) => Stream} open
 * @property {ScriptHost} scripts
 * @property {(bytes: Uint8Array, url?: string) => Uint8Array<ArrayBuffer> | undefined} [rewrite]
 *   gives nothing for a module that is to run as it is
 * @property {(rewritten: Uint8Array, error: unknown) => void} [rejected] is told of a rewritten
 *   module that did not compile, though its original did
 * @property {(section: Uint8Array) => void} [untouched] is told of each instance of a module that
 *   could not be rewritten, with the section that marks it
 */

/**
 * What a rewritten module says of itself.
 * @typedef {object} Rewritten
 * @property {Uint8Array<ArrayBuffer>} section its recording section
 * @property {WebAssembly.ModuleImportDescriptor[]} wanted the imports that it declares
 * @property {boolean} capturesAll whether every call's stack is to be captured
 */

/** The exports that the rewriting adds, which the program is not shown. */
const ADDED_EXPORTS = [
  MEMORY_EXPORT,
  START_EXPORT,
  UNWOUND_EXPORT,
  ENTRIES_EXPORT,
  HEAP_EXPORT,
  COLLECTED_EXPORT,
];
const CALLER_MODE_INDEX = CALLER_MODE / BYTES_IN_WORD;
const ASKING_TOP_INDEX = ASKING_TOP / BYTES_IN_WORD;
const OFFERS_HEAP_INDEX = OFFERS_HEAP / BYTES_IN_WORD;
/** Linkers leave the first addresses unused, so a smaller number is no block. */
const LOWEST_ADDRESS = 1024;

/**
 * It is made before registries are watched.
 * @type {FinalizationRegistry<InstanceType<typeof Guest>>}
 */
const guestsToClose = new FinalizationRegistry((guest) => {
  const stream = guest.notices?.stream;
  guest.close();
  if (stream) {
    leaveTurns(stream);
    stream.close();
  }
});

class Connection {
  #module;
  #host;
  #tickets;
  /**
   * The guest's calls to its imports. While none is under way, any frames on its shadow stack were
   * left by a trap.
   */
  #callsUnderWay = 0;
  #embind = new EmbindClasses();

  // These are set once there is an instance.
  /** @type {InstanceType<typeof Guest> | undefined} */
  #guest;
  /** @type {InstanceType<typeof Notices> | undefined} */
  #notices;
  /** @type {InstanceType<typeof Callers> | undefined} */
  #callers;
  /** @type {WebAssembly.Memory | undefined} */
  #memory;
  #logsHandover = false;
  #hasOpened = false;
  #noteUnwound = () => {};

  /**
   * @param {Rewritten} module
   * @param {Imports | undefined} given the imports that the program supplies
   * @param {Host} host
   */
  constructor(module, given, host) {
    this.#module = module;
    this.#host = host;
    /** What to instantiate the module with. */
    this.imports = copyImports(module.wanted, given, (name, value) => this.#wrap(name, value));
    this.#tickets = ticketsToImport(module.wanted, this.imports);
    this.imports[HOOK_MODULE] = {
      ...this.imports[HOOK_MODULE],
      [TICKETS_IMPORT]: this.#tickets?.memory,
      [HOOK_NAME]: () => this.#hook(),
      [REENTERED_NAME]: () => this.#callsUnderWay,
    };
  }

  /**
   * Is called before the program gets the instance.
   * @param {WebAssembly.Instance} instance
   */
  start(instance) {
    const added = /** @type {Record<string, any>} */ (instance.exports);
    const log = added[MEMORY_EXPORT].buffer;
    const entries = added[ENTRIES_EXPORT];
    const heap = added[HEAP_EXPORT];
    const collected = added[COLLECTED_EXPORT];
    const { section } = this.#module;
    const tickets = this.#tickets;
    const thread = tickets && { tickets, number: tickets.takeThreadNumber() };
    const stream = this.#host.open({ section, log, heap, collected, thread });
    takeTurn(stream);
    const notices = new Notices(log, stream, thread);
    const guest = new Guest(notices, Boolean(collected));
    this.#notices = notices;
    this.#guest = guest;
    this.#logsHandover = Boolean(heap) && !collected;
    this.#noteUnwound = added[UNWOUND_EXPORT];
    if (entries) {
      this.#callers = new Callers(notices, this.#host.scripts, this.#module.capturesAll);
      notices.words[CALLER_MODE_INDEX] = ASK_FOR_CALLER;
      this.#watchGlue(instance, new EntryPoints(entries), guest);
    }
    showExports(instance, entries ? this.#embind.exportsToReplace(added, guest) : {});
    // The program may drop the instance and keep a function of it. The engine holds the hook, and
    // so this connection, for as long as any such function can be called.
    guestsToClose.register(this, guest);
    added[START_EXPORT]();
  }

  /**
   * @param {WebAssembly.Instance} instance
   * @param {InstanceType<typeof EntryPoints>} entryPoints
   * @param {InstanceType<typeof Guest>} guest
   */
  #watchGlue(instance, entryPoints, guest) {
    const namespaces = [ownExports(instance), ...Object.values(this.imports)];
    /** @type {Set<any>} */
    const shared = new Set(namespaces.flatMap((namespace) => Object.values(namespace)));
    for (const value of shared) {
      if (tagOf(value) === "[object WebAssembly.Memory]") {
        this.#memory ??= value;
      } else if (tagOf(value) === "[object WebAssembly.Table]" && !entryPoints.isEmpty()) {
        watchTable(value, (index, found) => {
          const entry = entryPoints.of(found);
          return this.#embind.watchTypeGetter(index, entry, guest) ?? entry;
        });
      }
    }
    // The last prototype of an instance is that of all objects in its context.
    watchOldConstructors(instance.exports, lastPrototypeOf(instance));
  }

  #hook() {
    const notices = this.#notices;
    if (!notices) {
      return;
    }
    if (!this.#hasOpened) {
      this.#open();
    }
    const top = notices.words[ASKING_TOP_INDEX];
    if (top !== 0) {
      notices.words[ASKING_TOP_INDEX] = 0;
      this.#guest?.noteRunning();
      this.#callers?.fillIn(top);
    }
    if (notices.words[OFFERS_HEAP_INDEX] !== 0) {
      this.#guest?.haveGarbageFound();
    }
    notices.flushIfFull();
  }

  /** The guest calls the hook before any of its own code runs, and only then is its log ready. */
  #open() {
    this.#hasOpened = true;
    this.#guest?.open();
    if (this.#tickets?.isStray()) {
      this.#notices?.write(DISORDER_NOTICE, TICKETS_NOT_PASSED);
    }
    if (this.#callers) {
      // This says that finalizers are watched.
      this.#notices?.write(FINALIZER_NOTICE, 0);
    }
  }

  /**
   * @param {string} name
   * @param {Function} imported
   * @returns {Function}
   */
  #wrap(name, imported) {
    if (passesThrough(name, imported)) {
      return this.#counted(this.#passingThrough(imported), false);
    }
    if (EmbindClasses.mayRegister(name, imported)) {
      this.#embind.isExpected = true;
      return this.#counted(this.#registeringClasses(imported), true);
    }
    return this.#counted(imported, true);
  }

  /**
   * Wraps an import so that its calls are counted. The wrapper runs on each call out of the guest.
   * @param {Function} imported
   * @param {boolean} mayKeepAddresses
   */
  #counted(imported, mayKeepAddresses) {
    return (/** @type {unknown[]} */ ...values) => {
      if (this.#logsHandover && mayKeepAddresses) {
        this.#logHandover(values);
      }
      this.#callsUnderWay++;
      let result;
      try {
        result = imported(...values);
      } catch (error) {
        // The count comes first: after a stack overflow, the next call may throw too.
        this.#callsUnderWay--;
        this.#noteUnwound();
        throw error;
      }
      this.#callsUnderWay--;
      if (this.#callers) {
        this.#guest?.noteRunning();
      }
      return result;
    };
  }

  /** @param {Function} imported */
  #passingThrough(imported) {
    return (/** @type {unknown[]} */ ...values) => {
      const words = this.#callers && this.#notices?.words;
      if (!words) {
        return imported(...values);
      }
      words[CALLER_MODE_INDEX] = PASS_THROUGH;
      try {
        return imported(...values);
      } finally {
        words[CALLER_MODE_INDEX] = ASK_FOR_CALLER;
      }
    };
  }

  /** @param {Function} imported */
  #registeringClasses(imported) {
    return (/** @type {unknown[]} */ ...values) => {
      if (this.#memory) {
        this.#embind.register(values, this.#memory);
      }
      return imported(...values);
    };
  }

  /** @param {unknown[]} values the arguments of a call out of the guest */
  #logHandover(values) {
    for (const value of values) {
      const isInteger = typeof value === "bigint" || Number.isInteger(value);
      const address = isInteger ? toAddress(/** @type {number | bigint} */ (value)) : 0;
      if (address >= LOWEST_ADDRESS) {
        this.#notices?.write(HANDED_OVER_NOTICE, address);
      }
    }
  }
}

/**
 * Gives nothing unless the module's heap is a shared memory that it imports.
 * @param {WebAssembly.ModuleImportDescriptor[]} wanted
 * @param {Imports} imports
 * @returns {InstanceType<typeof Tickets> | undefined}
 */
function ticketsToImport(wanted, imports) {
  const memories = wanted.filter(({ kind }) => kind === "memory");
  if (!memories.some(({ module, name }) => module === HOOK_MODULE && name === TICKETS_IMPORT)) {
    return undefined;
  }
  const heap = imports[memories[0].module]?.[memories[0].name];
  return isSharedMemory(heap) ? ticketsOf(heap) : undefined;
}

/**
 * The exports that an instance would have had, with no prototype, like the engine's.
 * @param {WebAssembly.Instance} instance
 * @returns {WebAssembly.Exports}
 */
function ownExports(instance) {
  const own = Object.create(null);
  for (const [name, value] of Object.entries(instance.exports)) {
    if (!ADDED_EXPORTS.includes(name)) {
      own[name] = value;
    }
  }
  return own;
}

/**
 * Hides the added exports from the program.
 * @param {WebAssembly.Instance} instance
 * @param {Record<string, Function>} replaced
 */
function showExports(instance, replaced) {
  const shown = Object.assign(ownExports(instance), replaced);
  // Otherwise a proxy of the instance could not give other exports, as that of napi-rs does.
  Object.defineProperty(instance, "exports", { value: Object.freeze(shown), configurable: true });
}

/**
 * @param {object} object
 * @returns {object}
 */
function lastPrototypeOf(object) {
  const prototype = Object.getPrototypeOf(object);
  return prototype ? lastPrototypeOf(prototype) : object;
}

module.exports = { ADDED_EXPORTS, Connection };
