// The tree of frames that the flame graph shows.
//
// A frame holds the stacks that pass through it. Its children are worked out from those only when
// they are asked for, which is when it is wide enough to show. So a large profile costs one pass
// over its samples, and then only as much as fits on the screen.
//
// With the stacks main > parse (3) and main > draw (1), the root and its one child `main` each hold
// both, and have a width of 4. Asked for its children, `main` parts them by their second function.
import { keptWhile } from "./cache.js";
import { data, functions, hasOwnCode, isDiff, samplesOf, sides } from "./data.js";
import { currentFilters, currentMetric } from "./metrics.js";
import { isOn } from "./settings.js";

/**
 * @typedef {object} Stack
 * @property {number[]} path positions in `functions`, from the root of the graph on
 * @property {number} after the figure, or in a diff that of the later profile
 * @property {number} before in a diff, the figure of the earlier profile
 * @property {Side} side
 * @property {number} sample one of that side's that has this path
 * @property {number} width how much room it takes, in the metric's unit
 */

/**
 * Its figures are the sums of those of its stacks.
 * @typedef {object} Frame
 * @property {number} id a position in `functions`, or `NO_FUNCTION` for the root
 * @property {number} depth
 * @property {Frame | null} parent
 * @property {Stack[]} stacks
 * @property {number} after
 * @property {number} before
 * @property {number} width
 * @property {Frame[]} [children] kept by `childrenOf`
 * @property {HTMLElement} [button] what it was last drawn as
 */

/** @typedef {{showsLibrary: boolean, isInverted: boolean}} Shape */

const NO_FUNCTION = -1;
const ROOT_NODE = 0;

/** The root of the tree for the settings as they are. A zoom or a search builds nothing. */
export const currentRoot = keptWhile(
  () => [currentMetric(), currentFilters(), isOn("invert"), isOn("library")],
  buildRoot,
);

/** @returns {Shape} */
export function currentShape() {
  return shapeFor(isOn("library"), isOn("invert"));
}

/**
 * @param {boolean} wantsLibrary
 * @param {boolean} isInverted
 * @returns {Shape}
 */
export function shapeFor(wantsLibrary, isInverted) {
  return { showsLibrary: wantsLibrary || !hasOwnCode, isInverted };
}

/**
 * @param {Frame} frame
 * @returns {Frame[]} widest first
 */
export function childrenOf(frame) {
  if (frame.children) {
    return frame.children;
  }
  /** @type {Map<number, Frame>} */
  const childrenById = new Map();
  for (const stack of frame.stacks) {
    const id = stack.path[frame.depth];
    if (id === undefined) {
      continue;
    }
    let child = childrenById.get(id);
    if (!child) {
      child = newFrame(id, frame);
      childrenById.set(id, child);
    }
    addStack(child, stack);
  }
  frame.children = [...childrenById.values()].sort((a, b) => b.width - a.width || a.id - b.id);
  return frame.children;
}

/** @returns {Frame} */
function buildRoot() {
  /** @type {Map<string | number, Stack>} */
  const stacks = new Map();
  for (const side of sides) {
    addSamples(stacks, side, currentShape());
  }
  const root = newFrame(NO_FUNCTION, null);
  for (const stack of stacks.values()) {
    addStack(root, stack);
  }
  return root;
}

/**
 * @param {Map<string | number, Stack>} stacks what to add to
 * @param {Side} side
 * @param {Shape} graphShape
 */
function addSamples(stacks, side, graphShape) {
  const values = currentMetric().values(side);
  for (let sample = 0; sample < values.length; sample++) {
    if (values[sample] === 0) {
      continue;
    }
    const path = pathOfSample(side, sample, graphShape);
    // Only a diff must match up equal stacks, and a key that does so is slow to make.
    const key = isDiff ? path.join() : sample;
    let stack = stacks.get(key);
    if (!stack) {
      stack = { path, side, sample, after: 0, before: 0, width: 0 };
      stacks.set(key, stack);
    }
    stack[side] += values[sample];
    // In a diff, what has vanished still takes room.
    stack.width = Math.max(Math.abs(stack.after), Math.abs(stack.before));
  }
}

/**
 * The functions that the graph shows for a sample, from its root on.
 * @param {Side} side
 * @param {number} sample
 * @param {Shape} graphShape
 * @returns {number[]}
 */
export function pathOfSample(side, sample, { showsLibrary, isInverted }) {
  const samples = samplesOf(side);
  const path = [];
  for (let node = samples.nodes[sample]; node !== ROOT_NODE; node = data.parents[node]) {
    const id = data.nodeFunctions[node];
    if (showsLibrary || functions[id].isOwn) {
      path.push(id);
    }
  }
  // Of the hidden library frames, one stays as the innermost. But an inverted graph starts from
  // the sites, and not from the library functions that they call.
  const leaf = showsLibrary ? NO_FUNCTION : samples.leaves[sample];
  const startsFromSite = isInverted && path.length > 0;
  if (leaf !== NO_FUNCTION && !startsFromSite) {
    path.unshift(leaf);
  }
  if (!isInverted) {
    path.reverse();
  }
  return path;
}

/**
 * @param {number} id
 * @param {Frame | null} parent
 * @returns {Frame}
 */
function newFrame(id, parent) {
  const depth = parent ? parent.depth + 1 : 0;
  return { id, depth, parent, stacks: [], after: 0, before: 0, width: 0 };
}

/**
 * @param {Frame} frame
 * @param {Stack} stack
 */
function addStack(frame, stack) {
  frame.stacks.push(stack);
  frame.after += stack.after;
  frame.before += stack.before;
  frame.width += stack.width;
}
