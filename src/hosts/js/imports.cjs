// Copies the imports that a program gives to a rewritten module, and tells their kinds apart.

/** @typedef {Record<string, Record<string, unknown>>} Imports */

/**
 * Emscripten's `invoke_` functions as a minifier leaves them. One calls a function of the table,
 * and reports an exception with `setThrew(1, 0)`.
 */
const INVOKE_SOURCE =
  /^[^{]*\{[^{}]*try\s*\{[^{}]*\}\s*catch\s*\(\w+\)\s*\{[^{}]*\(1,\s*0\)[^{}]*\}\s*\}$/;

/**
 * Copies the imports that a module declares, with its functions wrapped. Whatever is missing or of
 * the wrong type stays so, since the engine has its own message for that.
 * @param {WebAssembly.ModuleImportDescriptor[]} wanted
 * @param {Imports | undefined} given
 * @param {(name: string, imported: Function) => Function} wrap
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
    imports[module][name] = needsWrapper ? wrap(name, value) : value;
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
  if (!sourceOf(imported).endsWith("[native code] }")) {
    return false;
  }
  // A module's function is named by its index.
  return /^\d+$/.test(imported.name) || Reflect.get(Math, imported.name) === imported;
}

/**
 * Whether an import only calls back into the guest, in order to catch an exception for it. C++ can
 * make most of its calls that way, and none of them has a line of the user's to capture.
 * @param {string} name
 * @param {Function} imported
 * @returns {boolean}
 */
function passesThrough(name, imported) {
  return /^invoke_[vipjfd]+$/.test(name) || INVOKE_SOURCE.test(sourceOf(imported));
}

/** @param {Function} imported */
function sourceOf(imported) {
  return Function.prototype.toString.call(imported);
}

/**
 * Whether a value is an object or a function, from whichever context.
 * @param {unknown} value
 * @returns {value is object}
 */
function isObject(value) {
  return Object(value) === value;
}

/**
 * Tells a value's class where `instanceof` cannot, since the value may be from another context.
 * @param {unknown} value
 * @returns {string}
 */
function tagOf(value) {
  return Object.prototype.toString.call(value);
}

module.exports = { copyImports, isObject, passesThrough, tagOf };
