// What a development server puts into its pages and their workers. The server relays this script's
// messages to memprofile, which rewrites each module as it is compiled and keeps the figures.
//
// The messages are those of src/wire/channel.rs, each in a request of its own. The request has a
// length, so that in a message's head is not used.
import { mark } from "./guests.cjs";
import { intercept } from "./intercept.cjs";
import { PageRecorder } from "./page-recorder.js";
import { pageScripts, randomId, readScriptFile } from "./page-scripts.js";
import { joinWorkers } from "./page-workers.js";
import { Questions } from "./questions.cjs";
import { buildRecord } from "./records.cjs";
import { HELLO, PIECE } from "./wire.cjs";

/** @import { Answer } from "./questions.cjs" */
/** @import { Parts } from "./records.cjs" */

// Taken at once, since the page may replace it.
const ownFetch = fetch.bind(globalThis);
/** A worker that was made from a `blob:` has no path to count from. */
const RELAY_URL = `${globalThis.origin}/__memprofile/message`;
const SCRIPT_URL = `${globalThis.origin}/__memprofile/script.js`;
const WORKER_PARAMETER = "memprofile-worker";
/** Another site's page may not send this type without asking first. */
const MESSAGE_TYPE = "application/octet-stream";
const SEND_EVERY_MS = 100;
const ANSWER_HEAD_BYTES = 4;
/** Enough to get past our own frames. */
const FRAMES_TO_LOADER = 13;

/** Tells this thread's recording from those of the page's workers. */
const recordingNumber = randomId() % 2 ** 32;
/** The pieces are sent one after another, since their order matters. */
let lastPiece = Promise.resolve();

if (!("memprofile" in globalThis)) {
  startRelaying();
}

function startRelaying() {
  const isWholePage = Boolean(globalThis.document) && window.top === window;
  exchange(HELLO, recordingNumber, [Uint8Array.of(Number(isWholePage))]);

  const recorder = new PageRecorder();
  const questions = new Questions({
    ask: (kind, question) => exchange(kind, 0, question),
    send: exchange,
  });
  intercept(globalThis, {
    open: (opening) => recorder.open(opening),
    scripts: recorder.scriptHost(),
    rewrite: (bytes, url) => questions.rewrite({ scripts: loadingScripts(), url }, bytes),
    rejected: (rewritten, error) => questions.rejected(rewritten, error),
    untouched: (section) => questions.untouched(section),
  });
  joinWorkers(recorder.threads, withThisScript);
  recorder.stream(sendPiece);
  setInterval(() => recorder.takeIfChanged(), SEND_EVERY_MS);
  Object.assign(globalThis, { memprofile: { mark } });
}

/**
 * A worker that is sent a rewritten module needs this script, and the server sees only those that
 * Vite has found. For another file it is asked to answer with a loader of both.
 * @param {string} url
 * @param {WorkerOptions | undefined} options
 * @returns {string}
 */
function withThisScript(url, options) {
  const type = options?.type ?? "classic";
  const target = new URL(url, globalThis.document?.baseURI ?? location.href);
  if (target.protocol === "blob:") {
    const loader =
      type === "module" ? `import "${SCRIPT_URL}";` : `importScripts("${SCRIPT_URL}");`;
    const code = [loader, readScriptFile(target)];
    return URL.createObjectURL(new Blob(code, { type: "text/javascript" }));
  }
  if (target.origin === origin && !target.searchParams.has("worker_file")) {
    target.searchParams.set(WORKER_PARAMETER, type);
  }
  return target.href;
}

/**
 * The paths on the server of the scripts that are loading a module, innermost first.
 * @returns {string[]}
 */
function loadingScripts() {
  const scripts = pageScripts(() => {});
  const names = scripts.capture(FRAMES_TO_LOADER).map((it) => it.getScriptNameOrSourceURL());
  const served = names.filter((name) => name?.startsWith("http") && !scripts.isHidden(name));
  return served.map((name) => decodeURI(new URL(name ?? "").pathname).replace(/^\/(@fs)?/, ""));
}

/**
 * Sends a message, and blocks for the answer: a module may be compiled without a promise. Gives
 * nothing if the server has gone, and the page then runs on unprofiled.
 * @param {number} kind
 * @param {number} number
 * @param {Parts} payload
 * @returns {Answer | undefined}
 */
function exchange(kind, number, payload) {
  const request = new XMLHttpRequest();
  request.open("POST", RELAY_URL, false);
  request.setRequestHeader("content-type", MESSAGE_TYPE);
  // A request that blocks can only give text. In this encoding, each character is a byte.
  request.overrideMimeType("text/plain; charset=x-user-defined");
  try {
    request.send(blobOf(buildRecord(kind, number, payload)));
  } catch {
    return undefined;
  }
  const text = request.responseText;
  if (request.status !== 200 || text.length < ANSWER_HEAD_BYTES) {
    return undefined;
  }
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) {
    bytes[index] = text.charCodeAt(index);
  }
  const answerNumber = new DataView(bytes.buffer).getUint32(0, true);
  return { number: answerNumber, bytes: bytes.subarray(ANSWER_HEAD_BYTES) };
}

/** @param {Blob} piece */
function sendPiece(piece) {
  const [head] = buildRecord(PIECE, recordingNumber, []);
  const request = {
    method: "POST",
    headers: { "content-type": MESSAGE_TYPE },
    body: new Blob([blobOf([head]), piece]),
  };
  // Once a piece is lost, the later ones would be misread, so none is sent.
  lastPiece = lastPiece.then(async () => {
    await (await ownFetch(RELAY_URL, request)).arrayBuffer();
  });
  lastPiece.catch(() => {});
}

/** @param {Parts} parts */
function blobOf(parts) {
  return new Blob(/** @type {Uint8Array<ArrayBuffer>[]} */ (parts));
}
