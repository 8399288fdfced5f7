// What a page imports, before its wasm is instantiated. That starts the recording, and the
// functions here hand it over for `memprofile import` to read.
//
// The page is given this script and those that it uses as one file.
import { intercept } from "./intercept.cjs";
import { PageRecorder } from "./page-recorder.js";
import { FORMAT_VERSION } from "./wire.cjs";

const COLLECT_EVERY_MS = 100;

// Each instrumented module comes with a copy of this file, and all copies share one recorder.
const RECORDER_KEY = Symbol.for(`memprofile.recording.${FORMAT_VERSION}`);
const globals = /** @type {Record<symbol, PageRecorder>} */ (globalThis);
globals[RECORDER_KEY] ??= startRecorder();

/** @returns {PageRecorder} */
function startRecorder() {
  const recorder = new PageRecorder();
  intercept(WebAssembly, { open: (section, log) => recorder.open(section, log) });
  const timer = setInterval(() => recorder.collect(), COLLECT_EVERY_MS);
  // Outside a browser, the timer must not keep the program from ending.
  timer.unref?.();
  return recorder;
}

/**
 * All that has been recorded so far. After {@link stream}, it sends the rest and gives no bytes.
 * @returns {Blob}
 */
export function recording() {
  return globals[RECORDER_KEY].take();
}

/**
 * Has the browser save the recording so far.
 * @param {string} [name] the file's name
 */
export function download(name = "memprofile.recording") {
  const link = document.createElement("a");
  link.download = name;
  link.href = URL.createObjectURL(recording());
  link.click();
  URL.revokeObjectURL(link.href);
}

/**
 * Hands over the recording piece by piece, and keeps none of it. Joined in order, the pieces are
 * the file.
 * @param {(chunk: Blob) => void} send
 */
export function stream(send) {
  globals[RECORDER_KEY].stream(send);
}
