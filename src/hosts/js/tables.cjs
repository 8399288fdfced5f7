// Leads the calls that JavaScript makes through a guest's table into the guest's entry points.
//
// The table itself stays as it is, so the guest's own indirect calls cost nothing more. Only its
// `get` answers with the function's entry point, which is a function of the module too.

/**
 * @param {WebAssembly.Table} table one that the guest shares with JavaScript
 * @param {(index: number, found: Function) => Function} replace
 */
function watchTable(table, replace) {
  // Another instance may share the table, and have replaced it already.
  const { get } = table;
  Object.defineProperty(table, "get", {
    configurable: true,
    writable: true,
    value(/** @type {number} */ index) {
      const found = get.call(this, index);
      return typeof found === "function" ? replace(Number(index), found) : found;
    },
  });
}

/** The table of functions and their entry points that a rewritten module exports. */
class EntryPoints {
  #pairs;
  /**
   * By pair, the function's index in the module. Each is read when it is first needed.
   * @type {number[]}
   */
  #indices;
  /** @type {WeakMap<Function, Function>} */
  #found = new WeakMap();

  /** @param {WebAssembly.Table} pairs */
  constructor(pairs) {
    this.#pairs = pairs;
    this.#indices = new Array(pairs.length / 2);
  }

  isEmpty() {
    return this.#indices.length === 0;
  }

  /**
   * Gives the function itself if it has no entry point, as when it cannot allocate.
   * @param {Function} target
   * @returns {Function}
   */
  of(target) {
    let entry = this.#found.get(target);
    if (!entry) {
      entry = this.#search(target);
      this.#found.set(target, entry);
    }
    return entry;
  }

  /**
   * @param {Function} target
   * @returns {Function}
   */
  #search(target) {
    // A module's function is named by its index.
    const wanted = Number(target.name);
    let low = 0;
    let high = this.#indices.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      this.#indices[middle] ??= Number(this.#pairs.get(2 * middle).name);
      if (this.#indices[middle] < wanted) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    // Another module's function may have the same index.
    const isOwn = low < this.#indices.length && this.#pairs.get(2 * low) === target;
    return isOwn ? this.#pairs.get(2 * low + 1) : target;
  }
}

module.exports = { EntryPoints, watchTable };
