// Gives rewritten modules their hook, and hides from the program that they were rewritten.
// The names and addresses here are those of src/instrument/log_memory.rs.

const HOOK_MODULE = "memprofile";
const SECTION = "memprofile.recording";
const LOG_EXPORT = "memprofile:log";
const START_EXPORT = "memprofile:start";
const UNWOUND_EXPORT = "memprofile:unwound";
const INTERCEPTED = Symbol.for("memprofile.intercepted");
const LOG_START = 64;
const LOG_FULL = 256 << 10;
const FORMAT_VERSION = 1;

/**
 * @typedef {object} Stream where the events of one instance go
 * @property {() => void} flush empties the log
 * @property {() => void} close is called once the instance is gone
 *
 * @typedef {object} Host
 * @property {(section: Uint8Array<ArrayBuffer>, log: ArrayBufferLike) => Stream} open
 * @property {(bytes: Uint8Array, url?: string) => Uint8Array<ArrayBuffer> | undefined} [rewrite]
 * @property {(rewritten: Uint8Array, error: unknown) => void} [rejected] is told of a rewritten module that did not compile
 */

/** Milliseconds since 1970, on a clock that does not jump. */
const now = (
  (origin, clock) => () =>
    origin + clock()
)(performance.timeOrigin, performance.now.bind(performance));

/**
 * One record of a recording, as docs/recording-format.md defines it. It is left in parts, so that nothing is copied.
 * @param {"MPRC" | "INST" | "EVTS" | "DONE"} kind
 * @param {number} number
 * @param {Uint8Array[]} payload
 * @returns {Uint8Array[]}
 */
function record(kind, number, ...payload) {
  const head = new Uint8Array(12);
  for (let at = 0; at < 4; at++) head[at] = kind.charCodeAt(at);
  const view = new DataView(head.buffer);
  view.setUint32(4, number, true);
  view.setUint32(8, lengthOf(payload), true);
  return [head, ...payload];
}

/** @param {Uint8Array[]} parts */
const lengthOf = (parts) => parts.reduce((length, part) => length + part.length, 0);

/** @type {(instance: number, from: number, to: number, events: Uint8Array) => Uint8Array[]} */
const eventsRecord = (instance, from, to, events) => record("EVTS", instance, new Uint8Array(Float64Array.of(from, to).buffer), events);

/** @type {FinalizationRegistry<Stream>} */
const instances = new FinalizationRegistry((stream) => stream.close());

/**
 * Returns the imports to instantiate a rewritten module with, and what to do with the instance.
 * @param {Uint8Array<ArrayBuffer>} section
 * @param {WebAssembly.ModuleImportDescriptor[]} wanted
 * @param {Record<string, Record<string, unknown>> | undefined} given
 * @param {Host} host
 */
function connect(section, wanted, given, host) {
  // How many of the guest's calls to its imports are under way. With none, frames on its stack were left by a trap.
  let depth = 0;
  let [flush, unwound] = [() => {}, () => {}];
  /** @param {unknown} value */
  const counted = (value) => {
    if (typeof value !== "function") return value;
    // Another module's function is named by its index. That and Math's are fast only as they are. Other native
    // functions need the wrapper: Node 22 crashes on its own, such as WASI's, in a module with two memories.
    const isNative = Function.prototype.toString.call(value).endsWith("[native code] }");
    if (isNative && (/^\d+$/.test(value.name) || Reflect.get(Math, value.name) === value)) return value;
    return (/** @type {unknown[]} */ ...values) => {
      depth++;
      try {
        const result = value(...values);
        depth--;
        return result;
      } catch (error) {
        depth--;
        unwound();
        throw error;
      }
    };
  };
  const imports = Object.create(null);
  for (const { module, name, kind } of wanted) {
    const from = given?.[module];
    // The engine has its own message for what is missing.
    if (Object(from) !== from || !from) continue;
    imports[module] ??= Object.create(null);
    imports[module][name] = kind === "function" ? counted(from[name]) : from[name];
  }
  const hook = { flush: () => flush(), is_reentered: () => depth };
  imports[HOOK_MODULE] = { ...imports[HOOK_MODULE], ...hook };

  /** @param {WebAssembly.Instance} instance */
  const start = (instance) => {
    const { [LOG_EXPORT]: memory, [START_EXPORT]: startGuest, [UNWOUND_EXPORT]: onThrow, ...own } = instance.exports;
    Object.defineProperty(instance, "exports", { value: Object.freeze(Object.assign(Object.create(null), own)) });
    const log = /** @type {WebAssembly.Memory} */ (memory).buffer;
    const [stream, cursor] = [host.open(section, log), new Uint32Array(log, 0, 1)];
    unwound = /** @type {() => void} */ (onThrow);
    flush = () => {
      if (cursor[0] >= LOG_FULL) stream.flush();
    };
    // The instance holds its imports for as long as any of its functions can be called.
    instances.register(hook.flush, stream);
    /** @type {() => void} */ (startGuest)();
    return instance;
  };
  return { imports, start };
}

/** @param {unknown} source */
function bytesOf(source) {
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  // `instanceof` fails for a buffer from another context.
  const isBuffer = /ArrayBuffer]$/.test(Object.prototype.toString.call(source));
  return isBuffer ? new Uint8Array(/** @type {ArrayBuffer} */ (source)) : undefined;
}

/**
 * Catches every way of compiling and instantiating in one context.
 * @param {any} api that context's `WebAssembly`
 * @param {Host} host
 */
function intercept(api, host) {
  if (!api || api[INTERCEPTED]) return;
  Object.defineProperty(api, INTERCEPTED, { value: true });
  const { Module, Instance, compile, instantiate, compileStreaming } = api;
  const { imports, exports, customSections } = Module;
  /** @param {unknown} value */
  const isModule = (value) => Object.prototype.toString.call(value) === "[object WebAssembly.Module]";
  // The section travels with the module, to a worker too.
  /** @type {(module: unknown) => ArrayBuffer | undefined} */
  const sectionOf = (module) => (isModule(module) ? customSections(module, SECTION)[0] : undefined);
  /** @type {(module: unknown, given: any) => ReturnType<typeof connect>} */
  const connection = (module, given) => {
    const section = sectionOf(module);
    return section ? connect(new Uint8Array(section), imports(module), given, host) : { imports: given, start: (instance) => instance };
  };
  /** @type {(source: unknown, url?: string) => Uint8Array<ArrayBuffer> | undefined} */
  const rewritten = (source, url) => {
    const bytes = host.rewrite && bytesOf(source);
    return bytes && host.rewrite?.(bytes, url);
  };
  /** @type {(bytes: Uint8Array) => (error: unknown) => undefined} */
  const rejected = (bytes) => (error) => void host.rejected?.(bytes, error);

  Module.imports = (/** @type {unknown} */ module) =>
    imports(module).filter((/** @type {{module: string}} */ each) => each.module !== HOOK_MODULE || !sectionOf(module));
  Module.exports = (/** @type {unknown} */ module) =>
    exports(module).filter((/** @type {{name: string}} */ each) => ![LOG_EXPORT, START_EXPORT, UNWOUND_EXPORT].includes(each.name));
  api.Module = Module.prototype.constructor = new Proxy(Module, {
    construct(_, [source, ...rest], target) {
      const bytes = rewritten(source);
      try {
        if (bytes) return Reflect.construct(Module, [bytes, ...rest], target);
      } catch (error) {
        if (bytes) rejected(bytes)(error);
      }
      return Reflect.construct(Module, [source, ...rest], target);
    },
  });
  api.Instance = Instance.prototype.constructor = new Proxy(Instance, {
    construct(_, [module, given], target) {
      const { imports, start } = connection(module, given);
      return start(Reflect.construct(Instance, [module, imports], target));
    },
  });
  api.compile = async (/** @type {unknown} */ source, /** @type {unknown} */ options) => {
    const bytes = rewritten(source);
    return (bytes && (await compile(bytes, options).catch(rejected(bytes)))) ?? compile(source, options);
  };
  api.instantiate = async (/** @type {unknown} */ source, /** @type {unknown} */ given, /** @type {unknown} */ options) => {
    const module = isModule(source) ? source : await api.compile(source, options);
    const { imports, start } = connection(module, given);
    const instance = start(await instantiate(module, imports));
    return module === source ? instance : { module, instance };
  };
  if (!compileStreaming) return;
  api.compileStreaming = async (/** @type {Response | Promise<Response>} */ source, /** @type {unknown} */ options) => {
    const response = await source;
    // Glue falls back to reading the body when the engine refuses a response, so that one stays unread.
    const isUsable = host.rewrite && response?.ok && !response.bodyUsed && response.headers.get("content-type") === "application/wasm";
    const bytes = isUsable ? rewritten(await response.clone().arrayBuffer(), response.url) : undefined;
    return (bytes && (await compile(bytes, options).catch(rejected(bytes)))) ?? compileStreaming(response, options);
  };
  api.instantiateStreaming = async (/** @type {unknown} */ source, /** @type {unknown} */ given, /** @type {unknown} */ options) => {
    const module = await api.compileStreaming(source, options);
    return { module, instance: await api.instantiate(module, given) };
  };
}

module.exports = { FORMAT_VERSION, LOG_START, eventsRecord, intercept, lengthOf, now, record };
