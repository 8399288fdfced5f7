// The instances that this thread records, for what concerns them all or the one that ran last.
const { CLASS_NOTICE, MARK_NOTICE, MOST_OFFERS_AT_MARKS, OBJECT_NOTICE } = require("./wire.cjs");

/** @import { Notices } from "./notices.cjs" */

/** @type {Set<Guest>} */
const openGuests = new Set();
/** @type {Guest | undefined} */
let latestGuest;
/** The name of the last mark. An instance that starts later is in that phase too. */
let currentPhase = "";

/** One instance, as those outside it see it. It outlasts the instance, and then does nothing. */
class Guest {
  /** @type {Map<string, number>} */
  #classes = new Map();
  #hasCollector;
  #marksMade = 0;

  /**
   * @param {InstanceType<typeof Notices>} notices
   * @param {boolean} hasCollector whether a garbage collector frees its blocks
   */
  constructor(notices, hasCollector) {
    this.#hasCollector = hasCollector;
    /** @type {InstanceType<typeof Notices> | undefined} */
    this.notices = notices;
  }

  /** Is called once the guest has set up its log. */
  open() {
    openGuests.add(this);
    if (currentPhase) {
      this.mark(currentPhase);
    }
  }

  /** Lets go of the log, once the instance is gone. */
  close() {
    openGuests.delete(this);
    this.notices = undefined;
  }

  /** Notes that this is the instance that has run last. */
  noteRunning() {
    latestGuest = this;
  }

  /** Comes before any look at what is live. */
  haveGarbageFound() {
    if (this.#hasCollector) {
      this.notices?.stream.sendHeap?.();
    }
  }

  /** @param {string} name */
  mark(name) {
    if (this.#marksMade++ < MOST_OFFERS_AT_MARKS) {
      this.haveGarbageFound();
    }
    this.notices?.writeNamed(MARK_NOTICE, name, lengthAsValue);
    this.notices?.flush();
  }

  /**
   * Notes that JavaScript has made an object of a block.
   * @param {number} address
   * @param {string} className
   */
  noteObject(address, className) {
    let number = this.#classes.get(className);
    if (number === undefined) {
      this.notices?.writeNamed(CLASS_NOTICE, className, lengthAsValue);
      number = this.#classes.size;
      this.#classes.set(className, number);
    }
    this.notices?.writePair(OBJECT_NOTICE, address, number);
  }
}

/** @param {number} length */
function lengthAsValue(length) {
  return [length, 0];
}

/**
 * Starts a phase in every instance, as the guest's own import `mark` does in one.
 * @param {string} [name] none ends a phase without starting another
 */
function mark(name = "") {
  currentPhase = String(name);
  for (const guest of openGuests) {
    guest.mark(currentPhase);
  }
}

/** @returns {Iterable<Guest>} */
function allGuests() {
  return openGuests;
}

/**
 * The instance that has allocated or been returned to last. Glue wraps an address straight after
 * the call that gives it, so this is whose address it is.
 * @returns {Guest | undefined}
 */
function guestThatRanLast() {
  return latestGuest;
}

/**
 * An address as a guest passes it: a signed word, or a `bigint` where memory has 64 bits.
 * @param {number | bigint} value
 * @returns {number}
 */
function toAddress(value) {
  const number = Number(value);
  return number < 0 ? number >>> 0 : number;
}

module.exports = { Guest, allGuests, guestThatRanLast, mark, toAddress };
