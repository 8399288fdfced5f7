// The counter by which the threads of one shared memory order their events. src/wire/threads.rs
// has the format.
const { NEXT_TICKET, TICKETS_HOST_BYTES } = require("./wire.cjs");

// Taken before it is replaced. It is absent where the engine runs without WebAssembly.
const EnginesMemory = globalThis.WebAssembly?.Memory;

const NEXT_TICKET_WORD = NEXT_TICKET / Uint32Array.BYTES_PER_ELEMENT;
const ID_WORDS = 2;

// The host's bytes hold the id, and then these words.
const ID_WORD = TICKETS_HOST_BYTES / Uint32Array.BYTES_PER_ELEMENT;
const THREAD_COUNT_WORD = ID_WORD + ID_WORDS;
/** Set if the memory may have other tickets on other threads. */
const IS_STRAY_WORD = THREAD_COUNT_WORD + 1;
/** Under Node, set once one collector reads the logs of all threads. */
const IS_COLLECTED_WORD = THREAD_COUNT_WORD + 2;

/** Each thread has one of these for the one memory, so all that changes is kept in that. */
class Tickets {
  #words;

  /** @param {WebAssembly.Memory} memory */
  constructor(memory) {
    /** What each instance imports. */
    this.memory = memory;
    this.#words = new Uint32Array(memory.buffer);
  }

  /** @param {boolean} isStray whether the shared memory has come from another thread */
  static create(isStray) {
    const tickets = new Tickets(new EnginesMemory({ initial: 1, maximum: 1, shared: true }));
    tickets.#words.set(crypto.getRandomValues(new Uint32Array(ID_WORDS)), ID_WORD);
    tickets.#words[IS_STRAY_WORD] = Number(isStray);
    return tickets;
  }

  /** What tells the shared memory from others, as two words. */
  id() {
    return this.#words.slice(ID_WORD, ID_WORD + ID_WORDS);
  }

  isStray() {
    return this.#words[IS_STRAY_WORD] !== 0;
  }

  take() {
    return Atomics.add(this.#words, NEXT_TICKET_WORD, 1);
  }

  /** The ticket that the next event will have. */
  next() {
    return Atomics.load(this.#words, NEXT_TICKET_WORD);
  }

  takeThreadNumber() {
    return Atomics.add(this.#words, THREAD_COUNT_WORD, 1);
  }

  isCollected() {
    return Atomics.load(this.#words, IS_COLLECTED_WORD) !== 0;
  }

  markAsCollected() {
    Atomics.store(this.#words, IS_COLLECTED_WORD, 1);
  }
}

module.exports = { Tickets };
