// Importing this module, before the wasm is instantiated, starts the recording. `memprofile import` reads it.
import { eventsRecord, FORMAT_VERSION, intercept, LOG_START, lengthOf, now, record } from "./intercept.cjs";

const COLLECT_EVERY_MS = 100;
/** Past this many bytes, what is pending moves to a Blob, which the browser keeps outside the JavaScript heap. */
const PENDING_BYTES = 4 << 20;
const MODULE_ID_BYTES = 32;

function startRecording() {
  /** @type {(Blob | Uint8Array<ArrayBuffer>)[]} */
  const parts = [];
  let [firstPending, pendingBytes, instanceCount] = [0, 0, 0];
  /** @type {((chunk: Blob) => void) | undefined} */
  let send;
  const described = new Set();
  /** @type {Map<number, () => void>} */
  const flushes = new Map();

  const settle = () => {
    if (parts.length > firstPending) parts.push(new Blob(parts.splice(firstPending)));
    if (send && parts.length > 0) send(new Blob(parts.splice(0)));
    [firstPending, pendingBytes] = [parts.length, 0];
  };
  /** @param {Uint8Array[]} record */
  const write = (record) => {
    for (const part of record) parts.push(part.slice());
    pendingBytes += lengthOf(record);
    if (pendingBytes >= PENDING_BYTES) settle();
  };

  write(record("MPRC", FORMAT_VERSION));
  intercept(WebAssembly, {
    open(section, log) {
      const [number, id, cursor] = [instanceCount++, section.subarray(0, MODULE_ID_BYTES), new Uint32Array(log, 0, 1)];
      write(record("INST", number, described.has(id.join()) ? id : section));
      described.add(id.join());
      let collected = now();
      const flush = () => {
        const [from, to] = [collected, now()];
        const events = new Uint8Array(log, LOG_START, Math.max(0, cursor[0] - LOG_START));
        [collected, cursor[0]] = [to, LOG_START];
        if (events.length > 0) write(eventsRecord(number, from, to, events));
      };
      flushes.set(number, flush);
      const close = () => {
        flush();
        flushes.delete(number);
        write(record("DONE", number));
      };
      return { flush, close };
    },
  });
  const timer = setInterval(() => {
    for (const flush of flushes.values()) flush();
    if (send) settle();
  }, COLLECT_EVERY_MS);
  // Outside a browser, the timer must not keep the program from ending.
  timer.unref?.();

  return {
    take() {
      for (const [number, flush] of flushes) {
        flush();
        write(record("DONE", number));
      }
      settle();
      return new Blob(parts);
    },
    /** @param {(chunk: Blob) => void} receiver */
    stream(receiver) {
      send = receiver;
      settle();
    },
  };
}

// Each instrumented module comes with a copy of this file, and all copies share one recording.
const KEY = Symbol.for(`memprofile.recording.${FORMAT_VERSION}`);
const shared = /** @type {Record<symbol, ReturnType<typeof startRecording>>} */ (globalThis);
shared[KEY] ??= startRecording();

/** All that has been recorded so far. After {@link stream}, this sends the rest and is itself empty. */
export function recording() {
  return shared[KEY].take();
}

/** Has the browser save the recording so far. @param {string} [name] */
export function download(name = "memprofile.recording") {
  const link = Object.assign(document.createElement("a"), { download: name, href: URL.createObjectURL(recording()) });
  link.click();
  URL.revokeObjectURL(link.href);
}

/**
 * Hands over the recording piece by piece, and keeps none of it. Joined in order, the pieces are the file.
 * @param {(chunk: Blob) => void} send
 */
export function stream(send) {
  shared[KEY].stream(send);
}
