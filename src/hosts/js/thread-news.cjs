// How a thread under Node tells the main thread, and its collector, of a log whose instance shares
// its memory.
const { BroadcastChannel, receiveMessageOnPort } = require("node:worker_threads");

/**
 * @typedef {object} Opened
 * @property {number} id
 * @property {SharedArrayBuffer} buffer the log memory
 * @property {WebAssembly.Memory} tickets
 * @property {number} worker the id of the thread that has the instance
 * @property {boolean} needsCollector whether that thread has no collector of its own for the log
 * @property {WebAssembly.Memory} [heap] the guest's memory, if that is to be scanned for leaks
 */

/** @typedef {{opened: Opened} | {gone: number} | {closed: number}} ThreadNews */

const THREAD_CHANNEL = "memprofile.threads";

/**
 * The channel is closed again, or a thread that is blocked would keep all that others announce.
 * @param {ThreadNews} news
 */
function announceThreadNews(news) {
  const channel = new BroadcastChannel(THREAD_CHANNEL);
  channel.postMessage(news);
  channel.close();
}

/**
 * @param {(news: ThreadNews) => void} hear
 * @returns {() => void} hears what has been announced, without waiting for the event loop
 */
function listenForThreadNews(hear) {
  const channel = new BroadcastChannel(THREAD_CHANNEL);
  channel.onmessage = (event) => hear(event.data);
  channel.unref();
  // Node takes a channel for a port here, though its types do not say so.
  const port = /** @type {any} */ (channel);
  return () => {
    for (let got = receiveMessageOnPort(port); got; got = receiveMessageOnPort(port)) {
      hear(got.message);
    }
  };
}

module.exports = { announceThreadNews, listenForThreadNews };
