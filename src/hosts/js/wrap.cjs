// Wraps Node's functions in proxies, so that their names and their other properties stay the same.

/**
 * Runs in place of a function, and gives its result.
 * @callback Wrapper
 * @param {any[]} values the arguments of the call
 * @param {() => any} callOriginal makes the call as the program meant it
 * @param {any} self what the function was called on
 * @returns {any}
 */

/**
 * @param {any} owner
 * @param {string} name
 * @param {Wrapper} wrapper
 */
function wrapFunction(owner, name, wrapper) {
  owner[name] = new Proxy(owner[name], {
    apply(original, self, values) {
      return wrapper(values, () => Reflect.apply(original, self, values), self);
    },
  });
}

/**
 * Shows `watch` the arguments of each call, or of each `new`. Nothing of ours is on the stack while
 * the function runs but this.
 * @param {any} owner
 * @param {string} name
 * @param {(values: any[]) => void} watch
 */
function watchCalls(owner, name, watch) {
  owner[name] = new Proxy(owner[name], {
    apply(original, self, values) {
      watch(values);
      return Reflect.apply(original, self, values);
    },
    construct(original, values, newTarget) {
      watch(values);
      return Reflect.construct(original, values, newTarget);
    },
  });
}

module.exports = { watchCalls, wrapFunction };
