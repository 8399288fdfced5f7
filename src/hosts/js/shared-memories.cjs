// Gives each shared memory its tickets, and has those follow it from thread to thread.
//
// A thread gets an object of its own for a memory that it is sent, and nothing tells it which memory
// that is. So a message with a shared memory in it gains one more property, which pairs the memory
// with its tickets. The receiver takes that off before the program sees the message.
const { tagOf } = require("./imports.cjs");
const { Tickets } = require("./tickets.cjs");

/** @typedef {InstanceType<typeof Tickets>} Tickets */
/** @typedef {[shared: WebAssembly.Memory, tickets: WebAssembly.Memory][]} Pairs */

const PAIRS_KEY = "memprofile.tickets";
/** Glue puts a memory near the top of a small message. This keeps a large one quick to post. */
const MOST_VALUES_SEARCHED = 200;

/** @type {WeakSet<WebAssembly.Memory>} */
const memoriesMadeHere = new WeakSet();
/** @type {WeakMap<WebAssembly.Memory, Tickets>} */
const ticketsByMemory = new WeakMap();
/**
 * These are in messages too, and need no tickets themselves.
 * @type {WeakSet<WebAssembly.Memory>}
 */
const ticketMemories = new WeakSet();
/** Until then, no message is searched. */
let hasSharedMemory = false;
/** @type {((tickets: Tickets) => void) | undefined} */
let onNewTickets;

/** @param {(tickets: Tickets) => void} listener is told of the tickets that this thread creates */
function listenForTickets(listener) {
  onNewTickets = listener;
}

/** @param {WebAssembly.Memory} memory one that the program has just constructed */
function noteMemoryMade(memory) {
  if (isSharedMemory(memory)) {
    memoriesMadeHere.add(memory);
    hasSharedMemory = true;
  }
}

/**
 * @param {WebAssembly.Memory} memory
 * @returns {Tickets}
 */
function ticketsOf(memory) {
  let tickets = ticketsByMemory.get(memory);
  if (!tickets) {
    tickets = Tickets.create(!memoriesMadeHere.has(memory));
    remember(memory, tickets);
    onNewTickets?.(tickets);
  }
  return tickets;
}

/**
 * @param {unknown} value
 * @returns {value is WebAssembly.Memory}
 */
function isSharedMemory(value) {
  if (tagOf(value) !== "[object WebAssembly.Memory]") {
    return false;
  }
  return tagOf(/** @type {WebAssembly.Memory} */ (value).buffer) === "[object SharedArrayBuffer]";
}

/**
 * The shared memories in a message, each with its tickets.
 * @param {unknown} message
 * @returns {Pairs}
 */
function pairsIn(message) {
  /** @type {Pairs} */
  const pairs = [];
  const values = hasSharedMemory ? [message] : [];
  // The list grows as it is gone through, so the shallowest values come first.
  for (const value of values) {
    if (isSharedMemory(value) && !ticketMemories.has(value)) {
      pairs.push([value, ticketsOf(value).memory]);
    } else if (isPlainContainer(value)) {
      values.push(...firstValuesOf(value, MOST_VALUES_SEARCHED - values.length));
    }
  }
  return pairs;
}

/**
 * Whether a value is copied by its properties when it is posted.
 * @param {unknown} value
 * @returns {value is object}
 */
function isPlainContainer(value) {
  return Array.isArray(value) || tagOf(value) === "[object Object]";
}

/**
 * No getter is called, since the program would notice.
 * @param {object} container
 * @param {number} count
 * @returns {unknown[]}
 */
function firstValuesOf(container, count) {
  const keys = Array.isArray(container)
    ? Array.from({ length: Math.min(container.length, count) }, (_, index) => index)
    : Object.keys(container).slice(0, count);
  return keys.map((key) => Object.getOwnPropertyDescriptor(container, key)?.value);
}

/** @param {Pairs} pairs those that another thread has sent */
function adoptPairs(pairs) {
  for (const [shared, tickets] of pairs) {
    remember(shared, new Tickets(tickets));
  }
}

/**
 * @param {WebAssembly.Memory} memory
 * @param {Tickets} tickets
 */
function remember(memory, tickets) {
  ticketsByMemory.set(memory, tickets);
  ticketMemories.add(tickets.memory);
  hasSharedMemory = true;
}

/**
 * What to post in place of a message.
 * @param {unknown} message
 * @returns {unknown}
 */
function withPairs(message) {
  const pairs = pairsIn(message);
  if (pairs.length === 0 || !isPlainContainer(message)) {
    return message;
  }
  return Object.assign(Array.isArray(message) ? [] : {}, message, { [PAIRS_KEY]: pairs });
}

/**
 * Leaves a message that has arrived as the program posted it.
 * @param {any} message
 */
function takePairs(message) {
  if (typeof message === "object" && message !== null && Object.hasOwn(message, PAIRS_KEY)) {
    adoptPairs(message[PAIRS_KEY]);
    delete message[PAIRS_KEY];
  }
}

/**
 * Has an object's `postMessage` send tickets along.
 * @param {any} owner
 */
function pairPostedMemories(owner) {
  owner.postMessage = new Proxy(owner.postMessage, {
    apply: (post, self, values) =>
      Reflect.apply(post, self, values.length > 0 ? values.with(0, withPairs(values[0])) : values),
  });
}

module.exports = {
  adoptPairs,
  isSharedMemory,
  listenForTickets,
  noteMemoryMade,
  pairPostedMemories,
  pairsIn,
  takePairs,
  ticketsOf,
};
