// Keeps the recording of a page: the events of all its instances, in the order they were collected.
import { now } from "./clock.cjs";
import { pageScripts, randomId, sendPassedScript } from "./page-scripts.js";
import { openThreadLog, PageThreads, TERMINATION_MS } from "./page-threads.js";
import { feedsPage, tellPage } from "./page-workers.js";
import {
  byteLengthOf,
  doneRecord,
  endRecord,
  eventsRecord,
  instanceRecord,
  scriptRecord,
  startRecord,
} from "./records.cjs";
import { CURSOR, LOG_START, MODULE_ID_BYTES } from "./wire.cjs";

/** @import { Opening, Stream, Thread } from "./connect.cjs" */
/** @import { Parts } from "./records.cjs" */

/** At this size, what is pending moves to a Blob, which is kept outside the JavaScript heap. */
const MOST_PENDING_BYTES = 4 << 20;

/** Other copies of this script use its public members, so those keep their names. */
class PageRecorder {
  /**
   * The start of the recording, less what has been sent.
   * @type {Blob[]}
   */
  #settled = [];
  /**
   * The rest of the recording.
   * @type {Uint8Array<ArrayBuffer>[]}
   */
  #pending = [];
  #pendingBytes = 0;
  /** @type {((chunk: Blob) => void) | undefined} */
  #send;

  /** The record that opens the recording waits until there is something to send. */
  #hasStarted = false;
  /** Whether anything has been written since the recording was last made whole. */
  #hasChanged = false;
  #instanceCount = 0;
  /**
   * The ids of the modules whose whole section is in the recording.
   * @type {Set<string>}
   */
  #describedModules = new Set();
  /**
   * For each instance that is still alive, by number, the function that takes its new events.
   * @type {Map<number, () => void>}
   */
  #collectors = new Map();
  /** The instances that share a memory, on this thread and on its workers. */
  threads = new PageThreads(this);

  /**
   * Starts to record an instance.
   * @param {Opening} opening
   * @returns {Stream}
   */
  open(opening) {
    const { section, log, thread } = opening;
    if (thread) {
      return openThreadLog(opening, thread, randomId(), (it) => tellPage(it, this.threads));
    }
    const instance = this.#announce(section);

    const cursor = new Uint32Array(log, CURSOR, 1);
    let collectedAt = now();
    let start = LOG_START;
    const flush = (/** @type {number} */ restartAt) => {
      const time = now();
      // The cursor is zero until the guest has started.
      const events = new Uint8Array(log, start, Math.max(0, cursor[0] - start));
      if (events.length > 0) {
        this.write(eventsRecord(instance, collectedAt, time, events));
      }
      collectedAt = time;
      start = restartAt;
      cursor[0] = restartAt;
      this.#settleIfLarge();
    };
    const close = () => {
      flush(start);
      this.#collectors.delete(instance);
      this.write(endRecord(instance, now()));
    };
    this.#collectors.set(instance, () => flush(start));
    return { flush, close };
  }

  /**
   * @param {Uint8Array} section
   * @param {Thread} thread
   * @returns {number} the number of its instance
   */
  addThread(section, thread) {
    return this.#announce(section, thread);
  }

  /** How this thread gets at the scripts that its callers lie in. */
  scriptHost() {
    return pageScripts(
      (record) => this.addScript(record),
      (id, name) => this.#passScriptOn(id, name),
    );
  }

  /**
   * Firefox makes a worker's requests on the page's thread. If that were waiting for this one, as it
   * does when it joins a thread, neither would ever go on. So the page reads the script later.
   * @param {number} id
   * @param {string} name
   * @returns {boolean} false if this thread needs the script for a recording of its own
   */
  #passScriptOn(id, name) {
    if (!feedsPage() || this.#collectors.size > 0) {
      return false;
    }
    tellPage({ unread: { id, name } }, this.threads);
    this.write(scriptRecord(id, false, [name, "", "", ""]));
    return true;
  }

  /**
   * @param {number} id
   * @param {string} name that of a script which a worker has passed on
   */
  readScript(id, name) {
    sendPassedScript(id, name, (record) => this.write(record));
  }

  /** @param {Parts} record that of a script which this thread's callers lie in */
  addScript(record) {
    if (feedsPage()) {
      tellPage({ script: record }, this.threads);
    }
    this.write(record);
  }

  /** Takes the events of every instance, and sends them on if there is a receiver. */
  collect() {
    this.#collectAll();
    if (this.#send) {
      this.#settle();
    }
  }

  /**
   * Makes the recording whole up to this moment, and returns what has not been sent of it.
   * @returns {Blob}
   */
  take() {
    this.#start();
    for (const [instance, collectEvents] of this.#collectors) {
      collectEvents();
      this.write(doneRecord(instance));
    }
    const isWhole = this.threads.finish();
    this.#settle();
    this.#hasChanged = !isWhole;
    const taken = new Blob(this.#settled);
    this.threads.goOn();
    return taken;
  }

  /**
   * As {@link take}, but waits while a thread's events are on their way or its log is locked.
   * @returns {Promise<Blob>}
   */
  async takePatiently() {
    const giveUpAt = now() + 2 * TERMINATION_MS;
    do {
      // The first wait lets the page hear of workers that have only just started.
      await new Promise((resolve) => setTimeout(resolve, 1));
    } while (!this.threads.finish() && now() < giveUpAt);
    return this.take();
  }

  /** As {@link take} after {@link stream}, but sends nothing while the page allocates nothing. */
  takeIfChanged() {
    this.#collectAll();
    if (this.#hasChanged) {
      this.take();
    }
  }

  /**
   * Sends what there is, and from here on all that comes.
   * @param {(chunk: Blob) => void} send
   */
  stream(send) {
    this.#send = send;
    this.#settle();
  }

  #collectAll() {
    for (const collectEvents of this.#collectors.values()) {
      collectEvents();
    }
    this.threads.collect();
    this.#settleIfLarge();
  }

  #start() {
    if (!this.#hasStarted) {
      this.write(startRecord());
      this.#hasStarted = true;
    }
  }

  /**
   * A section holds a whole table of call sites, so a module's later instances give only its id.
   * @param {Uint8Array} section
   * @param {Thread} [thread]
   * @returns {number} the number of the instance
   */
  #announce(section, thread) {
    this.#start();
    const instance = this.#instanceCount++;
    const id = section.subarray(0, MODULE_ID_BYTES);
    const key = id.join();
    this.write(instanceRecord(instance, this.#describedModules.has(key) ? id : section, thread));
    this.#describedModules.add(key);
    return instance;
  }

  /** @param {Parts} record */
  write(record) {
    // Copies, since the guest writes over its log. They come first, as any call can overflow the
    // guest's stack, and half a record would spoil all that follows.
    const copies = record.map((part) => part.slice());
    this.#pendingBytes += byteLengthOf(record);
    this.#pending.push(...copies);
    this.#hasChanged = true;
  }

  #settleIfLarge() {
    if (this.#pendingBytes >= MOST_PENDING_BYTES) {
      this.#settle();
    }
  }

  /** Moves what is pending out of the JavaScript heap, and to the receiver if there is one. */
  #settle() {
    if (this.#pending.length > 0) {
      this.#settled.push(new Blob(this.#pending.splice(0)));
    }
    // Called through a variable, so that the receiver does not get the recorder as `this`.
    const send = this.#send;
    if (send && this.#settled.length > 0) {
      send(new Blob(this.#settled.splice(0)));
    }
    this.#pendingBytes = 0;
  }
}

export { PageRecorder };
