// Joins a page and its workers, so that threads which share a memory have one recording.
//
// A page that has this script ends the URL of each worker with a mark. A worker that has the script
// and sees the mark knows that it may post to its parent, which keeps such a message from the
// program. It posts one port, which goes on up to the page.
import { pairPostedMemories, takePairs } from "./shared-memories.cjs";

/** @import { PageThreads, ThreadMessage } from "./page-threads.js" */

/**
 * Gives the URL that a worker is to be started from.
 * @typedef {(url: string, options: WorkerOptions | undefined) => string} WorkerRouting
 */

const WORKER_MARK = "#memprofile";
const PORT_KEY = "memprofile.port";

const hasPageAbove = !globalThis.document && globalThis.location?.hash === WORKER_MARK;
/** @type {MessagePort | undefined} */
let portToPage;

/**
 * Does nothing in a page that cannot share a memory.
 * @param {InstanceType<typeof PageThreads>} threads
 * @param {WorkerRouting} [route]
 */
function joinWorkers(threads, route = (url) => url) {
  if (!globalThis.crossOriginIsolated || !globalThis.Worker) {
    return;
  }
  followMemories();
  globalThis.Worker = new Proxy(Worker, {
    construct(Original, [url, options], newTarget) {
      const worker = Reflect.construct(Original, [marked(url, options, route), options], newTarget);
      // This is the first listener, so it can keep a message from all others.
      worker.addEventListener("message", (/** @type {MessageEvent} */ event) =>
        takePort(event, worker, threads),
      );
      return worker;
    },
  });
  Worker.prototype.terminate = new Proxy(Worker.prototype.terminate, {
    apply(terminate, worker, values) {
      threads.closeLogsOf(worker);
      return Reflect.apply(terminate, worker, values);
    },
  });
}

/** Has a memory's tickets go with it, in any message. */
function followMemories() {
  pairPostedMemories(Worker.prototype);
  pairPostedMemories(MessagePort.prototype);
  if (!globalThis.document) {
    pairPostedMemories(globalThis);
  }
  const readData = Object.getOwnPropertyDescriptor(MessageEvent.prototype, "data")?.get;
  Object.defineProperty(MessageEvent.prototype, "data", {
    get() {
      const data = readData?.call(this);
      takePairs(data);
      return data;
    },
  });
}

/**
 * A URL that has a fragment of its own, or is of a trusted type, stays as it is.
 * @param {unknown} url
 * @param {WorkerOptions | undefined} options
 * @param {WorkerRouting} route
 */
function marked(url, options, route) {
  if (typeof url !== "string" && !(url instanceof URL)) {
    return url;
  }
  const plain = String(url).replace(WORKER_MARK, "");
  return plain.includes("#") ? url : `${route(plain, options)}${WORKER_MARK}`;
}

/**
 * @param {MessageEvent} event
 * @param {Worker} worker
 * @param {InstanceType<typeof PageThreads>} threads
 */
function takePort(event, worker, threads) {
  const port = event.data?.[PORT_KEY];
  if (!(port instanceof MessagePort)) {
    return;
  }
  event.stopImmediatePropagation();
  if (hasPageAbove) {
    postPortUp(port);
  } else {
    port.onmessage = ({ data }) => threads.hear(data, worker);
  }
}

/** @param {MessagePort} port */
function postPortUp(port) {
  postMessage({ [PORT_KEY]: port }, { transfer: [port] });
}

/**
 * @param {ThreadMessage} message
 * @param {InstanceType<typeof PageThreads>} threads this thread's, for when it has no page above it
 */
function tellPage(message, threads) {
  if (!hasPageAbove) {
    threads.hear(message, undefined);
    return;
  }
  if (!portToPage) {
    const { port1, port2 } = new MessageChannel();
    postPortUp(port2);
    portToPage = port1;
  }
  portToPage.postMessage(message, buffersOf(message));
}

/**
 * @param {ThreadMessage} message
 * @returns {Transferable[]}
 */
function buffersOf(message) {
  return "record" in message ? message.record.map((part) => part.buffer) : [];
}

/** Whether this worker's threads are in its page's recording. */
function feedsPage() {
  return portToPage !== undefined;
}

export { feedsPage, joinWorkers, tellPage };
