// Tells a guest which JavaScript has called it.
//
// Each call into the guest goes through an entry point, which pushes a frame onto the guest's
// shadow stack. Before such a frame is logged, the guest asks for it to be filled in. The entry
// points are on the engine's stack too, and split that into one run of JavaScript for each frame:
//
//   the engine's stack   main  run  [entry]  sort  [import]  compare  [entry]  malloc
//   the shadow stack     (main, run)         sort            (compare)         malloc
//
// A run is logged once, as a chain of callers, and its frame is the innermost of those.
const { now } = require("./clock.cjs");
const { BYTES_IN_WORD, WORD_RANGE } = require("./notices.cjs");
const { payForCapture, takeSkips, wantsCapture } = require("./pacing.cjs");
const { positionOf, scriptOf } = require("./scripts.cjs");
const {
  CALLER_NOTICE,
  ENTRY_FUNCTION,
  FIRST_CALLER_SITE,
  FIRST_ENTRY_SITE,
  FRAME_TAG,
  NO_CALLER_SITE,
  RESTART_SITE,
  SKIP_WORDS,
  SKIPS_START,
  STACK_START,
  TAG_BITS,
  UNKNOWN_CALLER_SITE,
} = require("./wire.cjs");

/** @import { EngineFrame } from "./frames.cjs" */
/** @import { Notices } from "./notices.cjs" */
/** @import { Script, ScriptHost } from "./scripts.cjs" */

/** How many frames are captured at first, with those of the guest. */
const FIRST_LIMIT = 72;
/** At least this many frames are captured outside the last entry point, if there are as many. */
const FEWEST_OUTER_FRAMES = 40;
const LONGEST_RUN = 128;
/** Past this many, a new stack counts as not captured. */
const MOST_CALLERS = 1 << 18;
/** No line is as long, so a line and a column make one number. */
const COLUMN_RANGE = 2 ** 28;
const FIRST_SKIP_INDEX = SKIPS_START / BYTES_IN_WORD;

/**
 * A caller that has been logged, with those that it has called.
 * @typedef {object} CallerNode
 * @property {number} site
 * @property {string} name
 * @property {Map<Script, Map<number, CallerNode[]>>} callees by their script and their position.
 *   Glue makes many functions of one piece of code, and gives each its own name
 */

/**
 * The frames of JavaScript between two entry points, innermost first.
 * @typedef {object} Run
 * @property {EngineFrame[]} frames
 * @property {boolean} isCut whether more lie outside them
 */

class Callers {
  #notices;
  #host;
  #capturesAll;
  #count = 0;
  /** @type {CallerNode} */
  #outermost = { site: NO_CALLER_SITE, name: "", callees: new Map() };
  /** @type {CallerNode} */
  #belowCut = { site: UNKNOWN_CALLER_SITE, name: "", callees: new Map() };
  /**
   * The entry points whose last call from inside the guest came from another module, with no
   * JavaScript in between.
   * @type {Set<number>}
   */
  #calledDirectly = new Set();

  /**
   * @param {InstanceType<typeof Notices>} notices
   * @param {ScriptHost} host
   * @param {boolean} capturesAll whether no call may be skipped, whatever that costs
   */
  constructor(notices, host, capturesAll) {
    this.#notices = notices;
    this.#host = host;
    this.#capturesAll = capturesAll;
  }

  /**
   * Fills in the frames that have not been logged. Those are the words at the top that are not zero.
   * @param {number} top the size of the shadow stack, in bytes
   */
  fillIn(top) {
    const { words } = this.#notices;
    const innermost = (STACK_START + top) / BYTES_IN_WORD - 1;
    const unfilled = [];
    for (let slot = innermost; words[slot] !== 0; slot--) {
      const site = words[slot] >>> TAG_BITS;
      if (isUnfilled(site)) {
        unfilled.push({ slot, site, entry: entryOf(site) });
      }
    }
    const wanted = unfilled.find(({ entry }) => this.#capturesAll || wantsCapture(entry));
    if (wanted) {
      const startedAt = now();
      this.#captureUnlessOverflowing(innermost);
      if (!this.#capturesAll) {
        payForCapture(wanted.entry, startedAt);
      }
    }

    for (const { slot, site, entry } of unfilled) {
      const isDirect = this.#calledDirectly.has(entry);
      if (words[slot] === frameOf(site)) {
        words[slot] = frameOf(isDirect && isReentry(site) ? NO_CALLER_SITE : UNKNOWN_CALLER_SITE);
      }
      words[FIRST_SKIP_INDEX + (entry % SKIP_WORDS)] = 2 * takeSkips(entry) + Number(isDirect);
    }
  }

  /**
   * The guest may have nearly used up the stack, and must not be the worse for that.
   * @param {number} innermost
   */
  #captureUnlessOverflowing(innermost) {
    try {
      this.#capture(innermost);
    } catch {
      // The frames that are left count as not captured.
    }
  }

  /** @param {number} innermost the index of the word at the top of the shadow stack */
  #capture(innermost) {
    const { words } = this.#notices;
    const slots = slotsOfEntries(words, innermost);
    if (slots.length === 0) {
      return;
    }
    const lastSite = words[slots[slots.length - 1]] >>> TAG_BITS;
    const runs = this.#captureRuns(slots.length, !isReentry(lastSite));
    for (const [position, run] of runs.entries()) {
      const site = words[slots[position]] >>> TAG_BITS;
      if (isUnfilled(site)) {
        this.#noteKindOfCall(site, run);
        words[slots[position]] = frameOf(this.#siteOf(run));
      }
    }
  }

  /**
   * @param {number} site that of an entry point's own frame
   * @param {Run} run
   */
  #noteKindOfCall(site, run) {
    if (isReentry(site) && run.frames.length === 0) {
      this.#calledDirectly.add(entryOf(site));
    } else if (isReentry(site)) {
      this.#calledDirectly.delete(entryOf(site));
    }
  }

  /**
   * Gives fewer runs if the engine shows fewer entry points.
   * @param {number} count
   * @param {boolean} takesRest whether the last run goes on to the bottom of the stack
   * @returns {Run[]}
   */
  #captureRuns(count, takesRest) {
    for (let limit = FIRST_LIMIT; ; limit *= 4) {
      const frames = this.#host.capture(limit, this.fillIn);
      const starts = this.#findEntries(frames, takesRest ? count : count + 1);
      const isWhole = frames.length < limit || starts.length > count;
      if (isWhole || starts[count - 1] + FEWEST_OUTER_FRAMES <= limit) {
        return starts.slice(0, count).map((start, position) => {
          const isCut = !isWhole && position === count - 1;
          return this.#runOf(frames.slice(start, starts[position + 1]), isCut);
        });
      }
    }
  }

  /**
   * The positions of the first `most` entry points of the module that has asked.
   * @param {EngineFrame[]} frames
   * @param {number} most
   * @returns {number[]}
   */
  #findEntries(frames, most) {
    const positions = [];
    let ownModule;
    for (let position = 0; position < frames.length && positions.length < most; position++) {
      const frame = frames[position];
      const script = scriptOf(frame, this.#host);
      if (script.kind === "wasm") {
        ownModule ??= script;
        if (script === ownModule && frame.getFunctionName()?.endsWith(ENTRY_FUNCTION)) {
          positions.push(position);
        }
      }
    }
    return positions;
  }

  /**
   * @param {EngineFrame[]} all
   * @param {boolean} isCut
   * @returns {Run}
   */
  #runOf(all, isCut) {
    const frames = all.filter((frame) => scriptOf(frame, this.#host).kind === "code");
    return { frames: frames.slice(0, LONGEST_RUN), isCut: isCut || frames.length > LONGEST_RUN };
  }

  /**
   * Logs those of a run's callers that are new.
   * @param {Run} run
   * @returns {number} the site that stands for the run
   */
  #siteOf({ frames, isCut }) {
    let node = isCut ? this.#belowCut : this.#outermost;
    for (const frame of frames.reverse()) {
      const script = scriptOf(frame, this.#host);
      const name = frame.getFunctionName() ?? "";
      const alike = calleesAt(node, script, frame);
      let callee = alike.find((known) => known.name === name);
      if (!callee) {
        if (this.#count >= MOST_CALLERS) {
          return UNKNOWN_CALLER_SITE;
        }
        callee = { site: this.#define(frame, script, node.site), name, callees: new Map() };
        alike.push(callee);
      }
      node = callee;
    }
    return node.site;
  }

  /**
   * @param {EngineFrame} frame
   * @param {Script} script
   * @param {number} outerSite
   * @returns {number} the new caller's site
   */
  #define(frame, script, outerSite) {
    const name = frame.getFunctionName() ?? "";
    const title = name && frame.isConstructor?.() ? `new ${name}` : name;
    const { id, line, column } = positionOf(frame, script, this.#host);
    const position = [id % WORD_RANGE, id / WORD_RANGE, line, column];
    const fields = (/** @type {number} */ length) => [outerSite, length, ...position];
    this.#notices.writeNamed(CALLER_NOTICE, title, fields);
    return FIRST_CALLER_SITE + this.#count++;
  }
}

/**
 * The list of a caller's callees that are at a frame's position, which is added if it is new.
 * @param {CallerNode} caller
 * @param {Script} script
 * @param {EngineFrame} frame
 * @returns {CallerNode[]}
 */
function calleesAt(caller, script, frame) {
  let inScript = caller.callees.get(script);
  if (!inScript) {
    inScript = new Map();
    caller.callees.set(script, inScript);
  }
  const position = (frame.getLineNumber() ?? 0) * COLUMN_RANGE + (frame.getColumnNumber() ?? 0);
  let callees = inScript.get(position);
  if (!callees) {
    callees = [];
    inScript.set(position, callees);
  }
  return callees;
}

/**
 * The places of the frames that entry points have pushed, innermost first, up to the last that is
 * not filled in.
 * @param {Uint32Array} words
 * @param {number} innermost
 * @returns {number[]}
 */
function slotsOfEntries(words, innermost) {
  const slots = [];
  let needed = 0;
  // The frames outside a restart were left by a trap.
  for (let slot = innermost; words[slot] !== 0 && words[slot] !== frameOf(RESTART_SITE); slot--) {
    const site = words[slot] >>> TAG_BITS;
    if (site >= FIRST_CALLER_SITE) {
      slots.push(slot);
      needed = isUnfilled(site) ? slots.length : needed;
    }
  }
  return slots.slice(0, needed);
}

/**
 * Has a guest ask about its next calls, whatever it has been told to skip.
 * @param {InstanceType<typeof Notices>} notices
 */
function cancelSkips({ words }) {
  words.fill(0, FIRST_SKIP_INDEX, FIRST_SKIP_INDEX + SKIP_WORDS);
}

/** @param {number} site */
function isUnfilled(site) {
  return site >= FIRST_ENTRY_SITE && site < UNKNOWN_CALLER_SITE;
}

/**
 * The number of the entry point that has pushed a frame.
 * @param {number} site
 */
function entryOf(site) {
  return (site - FIRST_ENTRY_SITE) >>> 1;
}

/**
 * Whether the guest was running already when an entry point pushed a frame.
 * @param {number} site
 */
function isReentry(site) {
  return (site - FIRST_ENTRY_SITE) % 2 === 1;
}

/** @param {number} site */
function frameOf(site) {
  return ((site << TAG_BITS) | FRAME_TAG) >>> 0;
}

module.exports = { Callers, cancelSkips };
