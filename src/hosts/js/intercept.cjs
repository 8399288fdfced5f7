// Catches every way of compiling and instantiating in one context, without the program noticing.
//
// Compiling asks the host for a rewritten module, and falls back on the program's own bytes.
// Instantiating connects any module that has a recording section. That section travels with the
// module, so it is found in a worker or a context that did not compile the module too.
//
// Node's `rewrite` looks a few frames up the stack for the caller. So it is called before any
// `await` where that can be, and `FRAMES_TO_CALLER` in rewrite.cjs must cover each way to it.
const { ADDED_EXPORTS, Connection } = require("./connect.cjs");
const { watchFinalizers } = require("./finalizers.cjs");
const { tagOf } = require("./imports.cjs");
const { noteMemoryMade } = require("./shared-memories.cjs");
const {
  ALL_CALLERS_SECTION,
  HOOK_MODULE,
  RECORDING_SECTION,
  UNTOUCHED_SECTION,
} = require("./wire.cjs");

/** @import { Host } from "./connect.cjs" */
/** @import { Imports } from "./imports.cjs" */

/**
 * The `WebAssembly` object of some context. The standard types have neither its compile options
 * nor room to replace its members.
 * @typedef {any} Api
 */

/**
 * A context's own functions, taken before they are replaced.
 * @typedef {object} Engine
 * @property {(source: unknown, options: unknown) => Promise<WebAssembly.Module>} compile
 * @property {typeof WebAssembly.Module.imports} importsOf
 * @property {typeof WebAssembly.Module.customSections} customSectionsOf
 */

/** Marks an `Api` that is dealt with. The symbol is shared with any other copy of this script. */
const INTERCEPTED = Symbol.for("memprofile.intercepted");

/**
 * @param {any} global the context's global object
 * @param {Host} host
 */
function intercept(global, host) {
  // It is absent where the engine runs without WebAssembly.
  const api = global.WebAssembly;
  if (!api || api[INTERCEPTED]) {
    return;
  }
  Object.defineProperty(api, INTERCEPTED, { value: true });
  const engine = {
    compile: api.compile,
    importsOf: api.Module.imports,
    customSectionsOf: api.Module.customSections,
  };
  watchFinalizers(global);
  interceptReflection(api, engine);
  interceptModuleConstructor(api, host);
  interceptInstanceConstructor(api, engine, host);
  interceptMemoryConstructor(api);
  interceptCompile(api, engine, host);
  interceptInstantiate(api, engine, host);
  if (api.compileStreaming) {
    interceptStreaming(api, engine, host);
  }
}

/**
 * Has `Module.imports` and `Module.exports` leave out what the rewriting adds.
 * @param {Api} api
 * @param {Engine} engine
 */
function interceptReflection(api, engine) {
  const { importsOf } = engine;
  /** @type {typeof WebAssembly.Module.exports} */
  const exportsOf = api.Module.exports;
  api.Module.imports = (/** @type {WebAssembly.Module} */ module) =>
    importsOf(module).filter((each) => each.module !== HOOK_MODULE || !sectionOf(module, engine));
  api.Module.exports = (/** @type {WebAssembly.Module} */ module) =>
    exportsOf(module).filter((each) => !ADDED_EXPORTS.includes(each.name));
}

/**
 * @param {Api} api
 * @param {Host} host
 */
function interceptModuleConstructor(api, host) {
  replaceConstructor(api, "Module", (Module, [source, ...rest], newTarget) => {
    const rewritten = rewriteSource(source, host);
    const compileOriginal = () => Reflect.construct(Module, [source, ...rest], newTarget);
    if (!rewritten) {
      return compileOriginal();
    }
    try {
      return Reflect.construct(Module, [rewritten, ...rest], newTarget);
    } catch (error) {
      const module = compileOriginal();
      host.rejected?.(rewritten, error);
      return module;
    }
  });
}

/**
 * @param {Api} api
 * @param {Engine} engine
 * @param {Host} host
 */
function interceptInstanceConstructor(api, engine, host) {
  replaceConstructor(api, "Instance", (Instance, [module, given], newTarget) => {
    const connection = connectIfRewritten(module, given, engine, host);
    const instance = Reflect.construct(Instance, [module, connection.imports], newTarget);
    connection.start(instance);
    return instance;
  });
}

/** @param {Api} api */
function interceptMemoryConstructor(api) {
  replaceConstructor(api, "Memory", (Memory, values, newTarget) => {
    const memory = Reflect.construct(Memory, values, newTarget);
    noteMemoryMade(memory);
    return memory;
  });
}

/**
 * A proxy keeps `instanceof`, subclasses and the static functions working.
 * @param {Api} api
 * @param {"Module" | "Instance" | "Memory"} name
 * @param {(original: Function, values: any[], newTarget: Function) => object} construct
 */
function replaceConstructor(api, name, construct) {
  const replacement = new Proxy(api[name], { construct });
  api[name].prototype.constructor = replacement;
  api[name] = replacement;
}

/**
 * @param {Api} api
 * @param {Engine} engine
 * @param {Host} host
 */
function interceptCompile(api, engine, host) {
  const { compile } = engine;
  api.compile = async (/** @type {unknown} */ source, /** @type {unknown} */ options) => {
    const rewritten = rewriteSource(source, host);
    if (!rewritten) {
      return compile(source, options);
    }
    return compileRewritten(rewritten, options, engine, host, () => compile(source, options));
  };
}

/**
 * @param {Api} api
 * @param {Engine} engine
 * @param {Host} host
 */
function interceptInstantiate(api, engine, host) {
  const { instantiate } = api;
  api.instantiate = async (
    /** @type {unknown} */ source,
    /** @type {Imports | undefined} */ given,
    /** @type {unknown} */ options,
  ) => {
    const isCompiled = isModule(source);
    const module = isCompiled ? source : await api.compile(source, options);
    const connection = connectIfRewritten(module, given, engine, host);
    const instance = await instantiate(module, connection.imports);
    connection.start(instance);
    return isCompiled ? instance : { module, instance };
  };
}

/**
 * @param {Api} api
 * @param {Engine} engine
 * @param {Host} host
 */
function interceptStreaming(api, engine, host) {
  const { compileStreaming } = api;
  api.compileStreaming = async (
    /** @type {Response | Promise<Response>} */ source,
    /** @type {unknown} */ options,
  ) => {
    const response = await source;
    // Glue falls back to reading the body when the engine refuses a response, so such a response
    // stays unread.
    if (!host.rewrite || !isCompilable(response)) {
      return compileStreaming(response, options);
    }
    const body = await response.clone().arrayBuffer();
    const rewritten = rewriteSource(body, host, response.url);
    if (!rewritten) {
      return compileStreaming(response, options);
    }
    const compileOriginal = () => compileStreaming(response, options);
    return compileRewritten(rewritten, options, engine, host, compileOriginal);
  };
  api.instantiateStreaming = async (
    /** @type {unknown} */ source,
    /** @type {unknown} */ given,
    /** @type {unknown} */ options,
  ) => {
    const module = await api.compileStreaming(source, options);
    const instance = await api.instantiate(module, given);
    return { module, instance };
  };
}

/**
 * Whether the engine would read a response's body.
 * @param {Response | undefined} response
 * @returns {boolean}
 */
function isCompilable(response) {
  if (!response?.ok || response.bodyUsed) {
    return false;
  }
  return response.headers.get("content-type") === "application/wasm";
}

/**
 * Gives nothing if the engine is to have the source as it is.
 * @param {unknown} source whatever the program has passed for a module's bytes
 * @param {Host} host
 * @param {string} [url]
 * @returns {Uint8Array<ArrayBuffer> | undefined}
 */
function rewriteSource(source, host, url) {
  if (!host.rewrite) {
    return undefined;
  }
  const bytes = bytesOf(source);
  return bytes ? host.rewrite(bytes, url) : undefined;
}

/**
 * If the engine takes only the original, this gives that and tells the host.
 * @param {Uint8Array} rewritten
 * @param {unknown} options
 * @param {Engine} engine
 * @param {Host} host
 * @param {() => Promise<WebAssembly.Module>} compileOriginal
 * @returns {Promise<WebAssembly.Module>}
 */
function compileRewritten(rewritten, options, { compile }, host, compileOriginal) {
  return compile(rewritten, options).catch(async (error) => {
    const module = await compileOriginal();
    host.rejected?.(rewritten, error);
    return module;
  });
}

/**
 * @param {WebAssembly.Module} module
 * @param {Imports | undefined} given
 * @param {Engine} engine
 * @param {Host} host
 * @returns {{imports: Imports | undefined, start: (instance: WebAssembly.Instance) => void}}
 */
function connectIfRewritten(module, given, engine, host) {
  const section = sectionOf(module, engine);
  if (section) {
    const rewritten = {
      section: new Uint8Array(section),
      wanted: engine.importsOf(module),
      capturesAll: Boolean(sectionOf(module, engine, ALL_CALLERS_SECTION)),
    };
    return new Connection(rewritten, given, host);
  }
  const mark = sectionOf(module, engine, UNTOUCHED_SECTION);
  return { imports: given, start: () => mark && host.untouched?.(new Uint8Array(mark)) };
}

/**
 * @param {unknown} module
 * @param {Engine} engine
 * @param {string} [name] by default that of the section which only a rewritten module has
 * @returns {ArrayBuffer | undefined}
 */
function sectionOf(module, { customSectionsOf }, name = RECORDING_SECTION) {
  return isModule(module) ? customSectionsOf(module, name)[0] : undefined;
}

/**
 * @param {unknown} value
 * @returns {value is WebAssembly.Module}
 */
function isModule(value) {
  return tagOf(value) === "[object WebAssembly.Module]";
}

/**
 * Gives nothing for what is neither a buffer nor a view of one.
 * @param {unknown} source
 * @returns {Uint8Array | undefined}
 */
function bytesOf(source) {
  if (ArrayBuffer.isView(source)) {
    return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  }
  // The ending is also that of a `SharedArrayBuffer`.
  if (tagOf(source).endsWith("ArrayBuffer]")) {
    return new Uint8Array(/** @type {ArrayBufferLike} */ (source));
  }
  return undefined;
}

module.exports = { intercept };
