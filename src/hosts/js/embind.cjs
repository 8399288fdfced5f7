// Sees the objects of embind's classes as they are made.
//
// The guest registers each class through an import. Among the arguments is a function in its table
// that gives an object's actual type, and the glue calls that for every address that it wraps. None
// of this depends on a name, so it holds for minified glue too.
const { toAddress } = require("./guests.cjs");

/** @import { Guest } from "./guests.cjs" */

/** The import `_embind_register_class` has this many arguments, and these are their positions. */
const REGISTER_ARGUMENTS = 13;
const TYPE_ARGUMENT = 0;
const TYPE_GETTER_SIGNATURE_ARGUMENT = 4;
const TYPE_GETTER_ARGUMENT = 5;
const NAME_ARGUMENT = 10;
/** How embind spells a function from an address to an address. */
const TYPE_GETTER_SIGNATURES = ["pp", "ii"];
const LONGEST_CLASS_NAME = 256;

class EmbindClasses {
  /** Whether the module has an import that may register classes. */
  isExpected = false;
  /**
   * By the address that stands for a type.
   * @type {Map<number, string>}
   */
  #namesByType = new Map();
  /**
   * By the place in the table of the class's function that gives a type.
   * @type {Map<number, string>}
   */
  #namesByGetter = new Map();
  /**
   * What is given in place of each of those functions. Glue checks that it stays the same.
   * @type {Map<number, Function>}
   */
  #watchers = new Map();

  /**
   * Whether an import may be the one that registers a class.
   * @param {string} name
   * @param {Function} imported
   * @returns {boolean}
   */
  static mayRegister(name, imported) {
    return name === "_embind_register_class" || imported.length === REGISTER_ARGUMENTS;
  }

  /**
   * Takes the arguments of a call of such an import, before the glue does.
   * @param {any[]} values
   * @param {WebAssembly.Memory} memory
   */
  register(values, memory) {
    const text = (/** @type {number} */ position) => readText(memory, values[position]);
    if (TYPE_GETTER_SIGNATURES.includes(text(TYPE_GETTER_SIGNATURE_ARGUMENT))) {
      const name = text(NAME_ARGUMENT);
      this.#namesByType.set(toAddress(values[TYPE_ARGUMENT]), name);
      this.#namesByGetter.set(toAddress(values[TYPE_GETTER_ARGUMENT]), name);
    }
  }

  /**
   * Gives nothing unless the function at a place in the table is one that gives a type.
   * @param {number} index
   * @param {Function} getType
   * @param {InstanceType<typeof Guest>} guest
   * @returns {Function | undefined}
   */
  watchTypeGetter(index, getType, guest) {
    const declaredName = this.#namesByGetter.get(index);
    if (declaredName === undefined) {
      return undefined;
    }
    let watcher = this.#watchers.get(index);
    watcher ??= (/** @type {number | bigint} */ address) =>
      this.#noteObject(address, getType(address), declaredName, guest);
    this.#watchers.set(index, watcher);
    return watcher;
  }

  /**
   * Old glue, and that of Asyncify, calls a function of the table through an export.
   * @param {Record<string, any>} exports
   * @param {InstanceType<typeof Guest>} guest
   * @returns {Record<string, Function>}
   */
  exportsToReplace({ dynCall_ii: callInTable }, guest) {
    if (!this.isExpected || !callInTable) {
      return {};
    }
    const watched = (/** @type {number} */ index, /** @type {number} */ argument) => {
      const result = callInTable(index, argument);
      const declaredName = this.#namesByGetter.get(index);
      return declaredName ? this.#noteObject(argument, result, declaredName, guest) : result;
    };
    return { dynCall_ii: watched };
  }

  /**
   * @param {number | bigint} address
   * @param {number | bigint} type
   * @param {string} declaredName
   * @param {InstanceType<typeof Guest>} guest
   * @returns {number | bigint} the type
   */
  #noteObject(address, type, declaredName, guest) {
    guest.noteRunning();
    // The actual type may be a subclass that is not registered.
    guest.noteObject(toAddress(address), this.#namesByType.get(toAddress(type)) ?? declaredName);
    return type;
  }
}

/**
 * The text that ends with a zero at an address. Empty for a value that is no address.
 * @param {WebAssembly.Memory} memory
 * @param {unknown} address
 * @returns {string}
 */
function readText(memory, address) {
  if (typeof address !== "number" && typeof address !== "bigint") {
    return "";
  }
  const start = toAddress(address);
  const bytes = new Uint8Array(memory.buffer).slice(start, start + LONGEST_CLASS_NAME);
  return new TextDecoder().decode(bytes).split("\0")[0];
}

module.exports = { EmbindClasses };
