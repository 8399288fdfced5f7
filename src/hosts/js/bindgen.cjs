// Sees the objects of wasm-bindgen's classes as they are made.
//
// Its glue keeps an object's address in `__wbg_ptr`, and frees it through an export that is named
// after the class. No minifier changes either name.
const { guestThatRanLast, toAddress } = require("./guests.cjs");

const ADDRESS_KEY = "__wbg_ptr";
const FREE_EXPORT = /__wbg_(\w+)_free/;

/**
 * By prototype. The name is empty for one that is not wasm-bindgen's.
 * @type {WeakMap<object, string>}
 */
const bindgenClassNames = new WeakMap();

/** @param {unknown} value */
function isBindgenObject(value) {
  return Object.hasOwn(Object(value), ADDRESS_KEY);
}

/**
 * Notes an object that has been given to a `FinalizationRegistry`, if it is wasm-bindgen's.
 * @param {any} object
 */
function noteRegistered(object) {
  if (isBindgenObject(object)) {
    noteBindgenObject(object, object[ADDRESS_KEY]);
  }
}

/**
 * Before version 0.2.93, a constructor gives its object to no registry. All that shows it then is
 * the assignment of its address, so for such a module every object inherits a setter.
 * @param {WebAssembly.Exports} exports
 * @param {object} objectPrototype that of the context in which the module runs
 */
function watchOldConstructors(exports, objectPrototype) {
  // Since that version, the export also takes whether a finalizer calls it.
  const isOld = Object.entries(exports).some(
    ([name, value]) => FREE_EXPORT.test(name) && typeof value === "function" && value.length === 1,
  );
  if (!isOld || ADDRESS_KEY in objectPrototype) {
    return;
  }
  // This does nothing where the prototype is frozen.
  Reflect.defineProperty(objectPrototype, ADDRESS_KEY, {
    configurable: true,
    set(value) {
      const property = { value, writable: true, enumerable: true, configurable: true };
      Reflect.defineProperty(this, ADDRESS_KEY, property);
      noteBindgenObject(this, value);
    },
  });
}

/**
 * @param {object} object
 * @param {unknown} address
 */
function noteBindgenObject(object, address) {
  const prototype = Object.getPrototypeOf(object);
  if (!prototype || typeof address !== "number") {
    return;
  }
  let name = bindgenClassNames.get(prototype);
  if (name === undefined) {
    name = bindgenClassName(prototype);
    bindgenClassNames.set(prototype, name);
  }
  if (name) {
    guestThatRanLast()?.noteObject(toAddress(address), name);
  }
}

/**
 * The name of the generated class that a prototype is of, or inherits from.
 * @param {any} start
 * @returns {string}
 */
function bindgenClassName(start) {
  for (let prototype = start; prototype; prototype = Object.getPrototypeOf(prototype)) {
    const free = Object.getOwnPropertyDescriptor(prototype, "free")?.value;
    const lowerCase = FREE_EXPORT.exec(String(free))?.[1];
    if (lowerCase) {
      // A minifier may have renamed the class, and a bundler may have put a mark before its name.
      const name = String(prototype.constructor?.name).slice(-lowerCase.length);
      return name.toLowerCase() === lowerCase ? name : lowerCase;
    }
  }
  return "";
}

module.exports = { isBindgenObject, noteRegistered, watchOldConstructors };
