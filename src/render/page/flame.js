// The flame graph. A frame's children are worked out only when it is wide enough to show, so large profiles stay quick.
import { amount, byId, data, element, percent, signed } from "./dom.js";
import { change, currentMetric, currentSearch, labelValues, setting } from "./view.js";

const ROW_HEIGHT = 22;
const NARROWEST_FRAME = 2;
const NARROWEST_LABEL = 24;

/**
 * @typedef {{path: number[], after: number, before: number, width: number}} Stack
 * @typedef {object} Frame
 * @property {number} id a position in `data.functions`, or -1 for the root
 * @property {number} depth
 * @property {Frame | null} parent
 * @property {Stack[]} stacks
 * @property {number} after
 * @property {number} before
 * @property {number} width
 * @property {Frame[]} [children]
 * @property {HTMLElement} [button]
 */

/** @type {WeakMap<EventTarget, Frame>} */
const frames = new WeakMap();
let graph = { key: "", root: newFrame(-1, null) };
export const hasOwnCode = data.functions.some(([, , isOwn]) => isOwn);

/** @type {(id: number, parent: Frame | null) => Frame} */
function newFrame(id, parent) {
  return { id, depth: parent ? parent.depth + 1 : 0, parent, stacks: [], after: 0, before: 0, width: 0 };
}

/** @type {(frame: Frame, stack: Stack) => void} */
function addStack(frame, stack) {
  frame.stacks.push(stack);
  frame.after += stack.after;
  frame.before += stack.before;
  frame.width += stack.width;
}

function buildRoot() {
  const { values, position = 0 } = currentMetric();
  const [showsLibrary, isInverted] = [setting("library") || !hasOwnCode, setting("invert")];
  /** @type {Map<string | number, Stack>} */
  const stacks = new Map();
  /** @type {(samples: Samples, figures: number[], side: "before" | "after") => void} */
  const add = (samples, figures, side) => {
    figures.forEach((value, sample) => {
      if (value === 0) return;
      // Inverted, the graph starts from the sites, and not from the library functions that they call.
      const leaf = showsLibrary ? -1 : samples.leaves[sample];
      const path = [];
      for (let node = samples.nodes[sample]; node !== 0; node = data.parents[node]) {
        const id = data.nodeFunctions[node];
        if (showsLibrary || data.functions[id][2]) path.push(id);
      }
      if (leaf >= 0 && !(isInverted && path.length > 0)) path.unshift(leaf);
      if (!isInverted) path.reverse();
      const key = data.before ? path.join() : sample;
      const stack = stacks.get(key) ?? { path, after: 0, before: 0, width: 0 };
      stack[side] += value;
      // In a diff, what has vanished still takes room.
      stack.width = Math.max(Math.abs(stack.after), Math.abs(stack.before));
      stacks.set(key, stack);
    });
  };
  add(data.samples, values(), "after");
  if (data.before) add(data.before, data.before.values[position], "before");
  const root = newFrame(-1, null);
  for (const stack of stacks.values()) addStack(root, stack);
  return root;
}

/** Widest first. @param {Frame} frame */
function childrenOf(frame) {
  if (frame.children) return frame.children;
  /** @type {Map<number, Frame>} */
  const children = new Map();
  for (const stack of frame.stacks) {
    const id = stack.path[frame.depth];
    if (id === undefined) continue;
    const child = children.get(id) ?? newFrame(id, frame);
    children.set(id, child);
    addStack(child, stack);
  }
  frame.children = [...children.values()].sort((a, b) => b.width - a.width || a.id - b.id);
  return frame.children;
}

/** @param {Frame} frame */
function describe(frame) {
  const { unit } = currentMetric();
  const name = frame.parent ? data.functions[frame.id][0] : "all";
  const figures = data.before
    ? `${signed(frame.after - frame.before, unit)}, from ${amount(frame.before, unit)} to ${amount(frame.after, unit)}`
    : `${amount(frame.after, unit)}, ${percent(frame.after / graph.root.after)}`;
  return `${name}: ${figures}`;
}

/** @type {(frame: Frame, left: number, share: number, pixels: number) => HTMLElement} */
function drawFrame(frame, left, share, pixels) {
  const [name, short, isOwn] = data.functions[frame.id] ?? ["", "all", false];
  const label = share * pixels >= NARROWEST_LABEL ? short : "";
  const button = element("button", { class: "frame", tabindex: -1, "aria-label": short }, [label]);
  Object.assign(button.style, { left: `${left * 100}%`, width: `${share * 100}%`, top: `${frame.depth * ROW_HEIGHT}px` });
  const growth = frame.after - frame.before;
  if (data.before && growth !== 0) {
    button.classList.add("changed", growth > 0 ? "more" : "less");
    button.style.setProperty("--strength", `${20 + (80 * Math.abs(growth)) / frame.width}%`);
  } else if (isOwn && !data.before) {
    button.classList.add("own");
    button.style.setProperty("--hue", String(12 + ((frame.id * 13) % 36)));
  }
  button.classList.toggle("found", currentSearch()?.(name) ?? false);
  frames.set(button, frame);
  frame.button = button;
  return button;
}

export function drawFlame() {
  const filters = [...labelValues.keys()].map((label) => `label.${label}`);
  const key = JSON.stringify(["metric", "invert", "library", ...filters].map(setting));
  if (key !== graph.key) graph = { key, root: buildRoot() };
  const [flame, buttons] = [byId("flame"), document.createDocumentFragment()];
  const [pixels, hadFocus] = [flame.clientWidth, flame.contains(document.activeElement)];

  let top = graph.root;
  for (const id of setting("zoom").split(".")) {
    const child = childrenOf(top).find((frame) => String(frame.id) === id);
    if (!child) break;
    buttons.appendChild(drawFrame(top, 0, 1, pixels)).classList.add("outer");
    top = child;
  }
  let rows = 0;
  const pending = top.width > 0 ? [{ frame: top, left: 0 }] : [];
  for (let next = pending.pop(); next; next = pending.pop()) {
    let { frame, left } = next;
    buttons.append(drawFrame(frame, left, frame.width / top.width, pixels));
    rows = Math.max(rows, frame.depth + 1);
    for (const child of childrenOf(frame)) {
      if ((child.width / top.width) * pixels < NARROWEST_FRAME) break;
      pending.push({ frame: child, left });
      left += child.width / top.width;
    }
  }
  flame.replaceChildren(buttons);
  flame.style.height = `${rows * ROW_HEIGHT}px`;
  if (top.button) top.button.tabIndex = 0;
  if (hadFocus) top.button?.focus();
  byId("reset").disabled = top === graph.root;
  const legend = data.before ? ". Red has grown and blue has shrunk." : "";
  byId("detail").textContent = rows > 0 ? describe(top) + legend : "Nothing has this figure.";
  byId("matched").textContent = describeMatches();
}

function describeMatches() {
  const search = currentSearch();
  if (!search) return "";
  const isFound = data.functions.map(([name]) => search(name));
  const found = graph.root.stacks.filter(({ path }) => path.some((id) => isFound[id]));
  const sum = found.reduce((total, { after }) => total + after, 0);
  return `Found ${amount(sum, currentMetric().unit)}, ${percent(sum / graph.root.after)}`;
}

/** @param {Frame} frame */
function zoomTo(frame) {
  const path = [];
  for (let step = frame; step.parent; step = step.parent) path.unshift(step.id);
  change({ zoom: path.join(".") });
}

/** @type {(frame: Frame, key: string) => Frame | null | undefined} */
function neighbour(frame, key) {
  const siblings = frame.parent ? childrenOf(frame.parent) : [];
  const at = siblings.indexOf(frame);
  return { ArrowUp: frame.parent, ArrowDown: childrenOf(frame)[0], ArrowLeft: siblings[at - 1], ArrowRight: siblings[at + 1] }[key];
}

export function connectFlame() {
  /** @type {(type: string, act: (frame: Frame, event: Event) => void) => void} */
  const on = (type, act) =>
    byId("flame").addEventListener(type, (event) => {
      const frame = event.target && frames.get(event.target);
      if (frame) act(frame, event);
    });
  on("click", zoomTo);
  for (const type of ["mouseover", "focusin"]) on(type, (frame) => byId("detail").replaceChildren(describe(frame)));
  on("keydown", (frame, event) => {
    const { key, altKey } = /** @type {KeyboardEvent} */ (event);
    if (key === "Escape") change({ zoom: "" });
    if (!key.startsWith("Arrow") || altKey) return;
    event.preventDefault();
    neighbour(frame, key)?.button?.focus();
  });
}
