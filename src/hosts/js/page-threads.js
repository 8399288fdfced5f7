// In a page, the logs of instances that share a memory. All of them go into one recording.
//
// A worker sends the pieces of its logs through a port. The page can read those logs itself too, so
// a worker that is blocked or terminated loses nothing. Pieces can then overtake each other.
import { Log } from "./log.cjs";
import { progressRecord, renumbered } from "./records.cjs";
import { Tickets } from "./tickets.cjs";

/** @import { Opening, Stream, Thread } from "./connect.cjs" */
/** @import { Parts } from "./records.cjs" */

/**
 * What a thread tells the page.
 * @typedef {{opened: Announcement}
 *   | {id: number, piece: number, record: Parts}
 *   | {gone: number}
 *   | {script: Parts}
 *   | {unread: {id: number, name: string}}} ThreadMessage
 */

/**
 * @typedef {object} Announcement
 * @property {number} id
 * @property {Uint8Array} section
 * @property {ArrayBufferLike} buffer the log memory
 * @property {WebAssembly.Memory} tickets
 * @property {number} number the thread's
 */

/**
 * The recording, as this file needs it.
 * @typedef {object} Recording
 * @property {(section: Uint8Array, thread: Thread) => number} addThread gives its instance's number
 * @property {(record: Parts) => void} write
 * @property {(id: number, name: string) => void} readScript
 */

/** A browser gives a worker this long to end, and tells nobody when it has. */
const TERMINATION_MS = 2500;

/**
 * Starts to record an instance on this thread.
 * @param {Opening} opening
 * @param {Thread} thread
 * @param {number} id
 * @param {(message: ThreadMessage) => void} tellPage
 * @returns {Stream}
 */
function openThreadLog({ section, log: buffer }, { tickets, number }, id, tellPage) {
  tellPage({ opened: { id, section, buffer, tickets: tickets.memory, number } });
  const log = new Log(id, buffer, (_, piece, record) =>
    // Copies, since the guest writes over its log.
    tellPage({ id, piece, record: record.map((part) => part.slice()) }),
  );
  log.begin([]);
  return { flush: (restartAt) => log.flush(restartAt), close: () => tellPage({ gone: id }) };
}

/** The page's end of one log. */
class ReceivedLog {
  #write;
  #nextPiece = 0;
  /**
   * By number.
   * @type {Map<number, Parts>}
   */
  #waitingPieces = new Map();
  /** The piece that the page itself has read last. */
  #ownPiece = -1;
  /**
   * While a recording is being taken, the piece that ends this log in it. Later pieces wait.
   * @type {number | undefined}
   */
  #lastPiece;

  /**
   * @param {Announcement} announcement
   * @param {unknown} sender
   * @param {Recording} recording
   */
  constructor({ id, section, buffer, tickets, number }, sender, recording) {
    this.sender = sender;
    this.tickets = new Tickets(tickets);
    this.log = new Log(id, buffer, (_, piece, record) => {
      this.#ownPiece = piece;
      this.receive(piece, record);
    });
    const instance = recording.addThread(section, { tickets: this.tickets, number });
    this.#write = (/** @type {Parts} */ record) => recording.write(renumbered(record, instance));
  }

  /**
   * @param {number} piece
   * @param {Parts} record
   */
  receive(piece, record) {
    if (piece === this.#nextPiece && !this.#isFinished()) {
      this.#writeNext(record);
      this.#writeWaiting();
    } else if (piece >= this.#nextPiece) {
      this.#waitingPieces.set(
        piece,
        record.map((part) => part.slice()),
      );
    }
  }

  /**
   * Ends the log where it stood when it was first found unlocked. A busy thread always has more.
   * @returns {boolean} whether all pieces up to there have come
   */
  finish() {
    if (this.#lastPiece === undefined && this.log.finishUnlessLocked()) {
      this.#lastPiece = this.#ownPiece;
    }
    return this.#isFinished();
  }

  /** Writes what has come since {@link finish}. */
  goOn() {
    this.#lastPiece = undefined;
    this.#writeWaiting();
  }

  #isFinished() {
    return this.#lastPiece !== undefined && this.#nextPiece > this.#lastPiece;
  }

  #writeWaiting() {
    let next = this.#waitingPieces.get(this.#nextPiece);
    while (next && !this.#isFinished()) {
      this.#writeNext(next);
      next = this.#waitingPieces.get(this.#nextPiece);
    }
  }

  /** @param {Parts} record */
  #writeNext(record) {
    this.#write(record);
    this.#waitingPieces.delete(this.#nextPiece++);
  }

  /** @param {number} ticket */
  writeProgress(ticket) {
    this.#write(progressRecord(0, ticket, false));
  }
}

class PageThreads {
  #recording;
  /**
   * By id.
   * @type {Map<number, ReceivedLog>}
   */
  #logs = new Map();
  #isFinishing = false;

  /** @param {Recording} recording */
  constructor(recording) {
    this.#recording = recording;
  }

  /**
   * @param {ThreadMessage} message
   * @param {unknown} sender the worker that it has come through
   */
  hear(message, sender) {
    if ("opened" in message) {
      this.#logs.set(message.opened.id, new ReceivedLog(message.opened, sender, this.#recording));
    } else if ("script" in message) {
      this.#recording.write(message.script);
    } else if ("unread" in message) {
      this.#recording.readScript(message.unread.id, message.unread.name);
    } else if ("gone" in message) {
      this.#close(message.gone);
    } else {
      this.#logs.get(message.id)?.receive(message.piece, message.record);
    }
  }

  /** @param {unknown} worker one that has just been terminated */
  closeLogsOf(worker) {
    setTimeout(() => {
      for (const [id, { log, sender }] of this.#logs) {
        if (sender === worker) {
          log.takeOver();
          this.#close(id);
        }
      }
    }, TERMINATION_MS);
  }

  /** Takes the new events of every log. */
  collect() {
    for (const { log } of this.#logs.values()) {
      log.collectFromOutside();
    }
  }

  /**
   * Makes the recordings whole, as far as that can be done without waiting. Until {@link goOn},
   * each call aims at the moment of the first.
   * @returns {boolean} whether they are whole
   */
  finish() {
    const logs = [...this.#logs.values()];
    if (!this.#isFinishing) {
      for (const received of logs) {
        received.writeProgress(received.tickets.next());
      }
      this.#isFinishing = true;
    }
    return logs.filter((received) => received.finish()).length === logs.length;
  }

  /** Lets the recording go on past {@link finish}. */
  goOn() {
    this.#isFinishing = false;
    for (const received of this.#logs.values()) {
      received.goOn();
    }
  }

  hasLogs() {
    return this.#logs.size > 0;
  }

  /** @param {number} id */
  #close(id) {
    const received = this.#logs.get(id);
    received?.goOn();
    received?.log.close();
    this.#logs.delete(id);
  }
}

export { openThreadLog, PageThreads, TERMINATION_MS };
