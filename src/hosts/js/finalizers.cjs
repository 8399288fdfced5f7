// Tells the frees that a `FinalizationRegistry` makes from those that the program makes itself.
const { isBindgenObject, noteRegistered } = require("./bindgen.cjs");
const { guestThatRanLast } = require("./guests.cjs");
const { FINALIZER_NOTICE } = require("./wire.cjs");

/** @import { Guest } from "./guests.cjs" */
/** @typedef {Set<InstanceType<typeof Guest>>} Guests */

/**
 * For each registry, the instances whose blocks its callback may free.
 * @type {WeakMap<object, Guests>}
 */
const guestsByRegistry = new WeakMap();

/**
 * Watches the registries that a context makes from here on.
 * @param {any} global
 */
function watchFinalizers(global) {
  const Registry = global.FinalizationRegistry;
  if (!Registry) {
    return;
  }
  global.FinalizationRegistry = new Proxy(Registry, { construct: constructRegistry });
  Registry.prototype.constructor = global.FinalizationRegistry;

  const { register } = Registry.prototype;
  Registry.prototype.register = {
    /**
     * @param {object} target
     * @param {unknown} held
     * @param {object} [token]
     */
    register(target, held, token = undefined) {
      const guest = guestThatRanLast();
      const guests = guestsByRegistry.get(this);
      const needsAlarm = guest && !guests && typeof held === "number" && isBindgenObject(target);
      register.call(this, target, needsAlarm ? addressWithAlarm(held, guest) : held, token);
      if (guest) {
        guests?.add(guest);
        noteRegistered(target);
      }
    },
  }.register;
}

/**
 * @param {Function} Registry
 * @param {unknown[]} values
 * @param {Function} newTarget
 * @returns {object}
 */
function constructRegistry(Registry, [callback], newTarget) {
  /** @type {Guests} */
  const guests = new Set();
  // The engine has its own error for what is no function.
  const watched = typeof callback === "function" ? asFinalizer(callback, guests) : callback;
  const registry = Reflect.construct(Registry, [watched], newTarget);
  guestsByRegistry.set(registry, guests);
  return registry;
}

/**
 * @param {Function} callback
 * @param {Guests} guests
 */
function asFinalizer(callback, guests) {
  return (/** @type {unknown} */ held) => {
    tellOfFinalizer(guests, 1);
    try {
      callback(held);
    } finally {
      tellOfFinalizer(guests, 0);
    }
  };
}

/**
 * Glue that was loaded before this script has a registry whose callback cannot be wrapped. But that
 * callback uses what it is given as a number, and so tells when it runs.
 * @param {number} address
 * @param {InstanceType<typeof Guest>} guest
 */
function addressWithAlarm(address, guest) {
  return {
    valueOf() {
      const guests = new Set([guest]);
      tellOfFinalizer(guests, 1);
      // Only other finalizers can run before this.
      Promise.resolve().then(() => tellOfFinalizer(guests, 0));
      return address;
    },
  };
}

/**
 * @param {Guests} guests
 * @param {0 | 1} isRunning
 */
function tellOfFinalizer(guests, isRunning) {
  for (const guest of guests) {
    if (guest.notices) {
      guest.notices.write(FINALIZER_NOTICE, isRunning);
    } else {
      guests.delete(guest);
    }
  }
}

module.exports = { watchFinalizers };
