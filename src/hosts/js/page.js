// What a page loads before its wasm is instantiated. That starts the recording, and the functions
// here hand it over for `memprofile import` to read.
//
// The page is given this script and those that it uses as one file. That is an ES module, or a
// classic script without its exports. Both put their functions on `globalThis.memprofile`.
import { mark } from "./guests.cjs";
import { intercept } from "./intercept.cjs";
import { saveFile, saveFilesOfWorkers } from "./page-download.js";
import { PageRecorder } from "./page-recorder.js";
import { joinWorkers } from "./page-workers.js";

const COLLECT_EVERY_MS = 100;

// Each instrumented module comes with a copy of this file, and all copies share one recorder.
const RECORDER_KEY = Symbol.for("memprofile.recording.1");
const globals = /** @type {any} */ (globalThis);
globals[RECORDER_KEY] ??= startRecorder();

/** @returns {PageRecorder} */
function startRecorder() {
  const recorder = new PageRecorder();
  const scripts = recorder.scriptHost();
  joinWorkers(recorder.threads);
  intercept(globalThis, { open: (opening) => recorder.open(opening), scripts });
  const timer = setInterval(() => recorder.collect(), COLLECT_EVERY_MS);
  // Outside a browser, the timer must not keep the program from ending.
  timer.unref?.();
  saveFilesOfWorkers();
  globals.memprofile ??= { mark, download, recording, stream };
  return recorder;
}

/**
 * All that has been recorded so far. After {@link stream}, it sends the rest and gives no bytes.
 * @returns {Blob}
 */
function recording() {
  return globals[RECORDER_KEY].take();
}

/**
 * Has the browser save the recording so far.
 * @param {string} [name] the file's name
 * @returns {Promise<void>} fails in a worker whose page has not loaded this script
 */
async function download(name = "memprofile.recording") {
  // The recorder may be that of an older copy of this script.
  const recorder = globals[RECORDER_KEY];
  return saveFile(name, recorder.threads?.hasLogs() ? await recorder.takePatiently() : recording());
}

/**
 * Hands over the recording piece by piece, and keeps none of it. Joined in order, the pieces are
 * the file.
 * @param {(chunk: Blob) => void} send
 */
function stream(send) {
  globals[RECORDER_KEY].stream(send);
}

/**
 * Starts a phase in every instance.
 * @param {string} [name]
 */
function markThroughFirstCopy(name) {
  globals.memprofile?.mark(name);
}

export { download, markThroughFirstCopy as mark, recording, stream };
