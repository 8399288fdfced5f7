// Draws the flame graph, with a button for each frame that is wide enough to see, and answers the
// pointer and the keyboard in it. frames.js works out the frames.
import { data, functions } from "./data.js";
import { byId, controlById, element } from "./dom.js";
import { formatAmount, formatChange, formatPercent } from "./format.js";
import { childrenOf, currentRoot } from "./frames.js";
import { currentMetric } from "./metrics.js";
import { changeSettings, currentSearch, setting } from "./settings.js";

/** @import { Frame } from "./frames.js" */
/** @import { Search } from "./settings.js" */

/**
 * What all frames of one drawing have in common.
 * @typedef {object} Drawing
 * @property {DocumentFragment} buttons where they go
 * @property {number} pixels the width of the graph
 * @property {Search | null} search
 */

// In pixels.
const ROW_HEIGHT = 22;
const NARROWEST_FRAME = 2;
const NARROWEST_LABEL = 24;

/**
 * The root has no name, so that no search finds it.
 * @type {FunctionInfo}
 */
const ROOT_FUNCTION = { name: "", short: "all", isOwn: false };

/** @type {WeakMap<EventTarget, Frame>} */
const framesByButton = new WeakMap();

export function drawFlame() {
  const root = currentRoot();
  const graph = byId("flame");
  const hadFocus = graph.contains(document.activeElement);
  const drawing = {
    buttons: document.createDocumentFragment(),
    pixels: graph.clientWidth,
    search: currentSearch(),
  };

  const { top, outer } = followZoom(root);
  for (const frame of outer) {
    drawFrame(frame, 0, 1, drawing).classList.add("outer");
  }
  const rows = drawSubtree(top, drawing);
  graph.replaceChildren(drawing.buttons);
  graph.style.height = `${rows * ROW_HEIGHT}px`;

  // The graph is one stop for the Tab key. The arrow keys move within it.
  if (top.button) {
    top.button.tabIndex = 0;
    if (hadFocus) {
      top.button.focus();
    }
  }
  controlById("reset").disabled = top === root;
  const legend = data.before ? ". Red has grown and blue has shrunk." : "";
  byId("detail").textContent = rows > 0 ? describeFrame(top) + legend : "Nothing has this figure.";
  byId("matched").textContent = drawing.search ? describeMatches(root, drawing.search) : "";
}

/**
 * Follows the `zoom` setting as far as it leads.
 * @param {Frame} root
 * @returns {{top: Frame, outer: Frame[]}} the frame that fills the width, and those above it
 */
function followZoom(root) {
  const outer = [];
  let top = root;
  for (const id of setting("zoom").split(".")) {
    const child = childrenOf(top).find((frame) => String(frame.id) === id);
    if (!child) {
      break;
    }
    outer.push(top);
    top = child;
  }
  return { top, outer };
}

/**
 * Draws a frame at full width, and all below it that is wide enough.
 * @param {Frame} top
 * @param {Drawing} drawing
 * @returns {number} how many rows the whole graph takes, or 0 if the frame is empty
 */
function drawSubtree(top, drawing) {
  let rows = 0;
  // A list and not recursion, since the profile's stacks may be deeper than the browser's.
  const pending = top.width > 0 ? [{ frame: top, left: 0 }] : [];
  for (let next = pending.pop(); next; next = pending.pop()) {
    const { frame, left } = next;
    drawFrame(frame, left, frame.width / top.width, drawing);
    rows = Math.max(rows, frame.depth + 1);
    let childLeft = left;
    for (const child of childrenOf(frame)) {
      const share = child.width / top.width;
      if (share * drawing.pixels < NARROWEST_FRAME) {
        // The rest are narrower still.
        break;
      }
      pending.push({ frame: child, left: childLeft });
      childLeft += share;
    }
  }
  return rows;
}

/**
 * @param {Frame} frame
 * @param {number} left where it starts, as a share of the graph's width
 * @param {number} share how much of that width it takes
 * @param {Drawing} drawing
 * @returns {HTMLElement}
 */
function drawFrame(frame, left, share, { buttons, pixels, search }) {
  const { name, short, isOwn } = frame.parent ? functions[frame.id] : ROOT_FUNCTION;
  const label = share * pixels >= NARROWEST_LABEL ? short : "";
  const button = element("button", { class: "frame", tabindex: -1, "aria-label": short }, [label]);
  button.style.left = `${left * 100}%`;
  button.style.width = `${share * 100}%`;
  button.style.top = `${frame.depth * ROW_HEIGHT}px`;
  if (data.before) {
    colourByChange(button, frame);
  } else if (isOwn) {
    colourAsOwn(button, frame);
  }
  if (search?.(name)) {
    button.classList.add("found");
  }
  framesByButton.set(button, frame);
  frame.button = button;
  buttons.append(button);
  return button;
}

/**
 * The more of a frame has changed, the stronger its colour. Any change at all can be seen.
 * @param {HTMLElement} button
 * @param {Frame} frame
 */
function colourByChange(button, frame) {
  const growth = frame.after - frame.before;
  if (growth !== 0) {
    button.classList.add("changed", growth > 0 ? "more" : "less");
    button.style.setProperty("--strength", `${20 + (80 * Math.abs(growth)) / frame.width}%`);
  }
}

/**
 * A function's hue lies between red and yellow, and differs from those of the ids next to it.
 * @param {HTMLElement} button
 * @param {Frame} frame
 */
function colourAsOwn(button, frame) {
  button.classList.add("own");
  button.style.setProperty("--hue", String(12 + ((frame.id * 13) % 36)));
}

/**
 * @param {Frame} frame
 * @returns {string}
 */
function describeFrame(frame) {
  const { unit } = currentMetric();
  const name = frame.parent ? functions[frame.id].name : ROOT_FUNCTION.short;
  const after = formatAmount(frame.after, unit);
  if (data.before) {
    const change = formatChange(frame.after - frame.before, unit);
    return `${name}: ${change}, from ${formatAmount(frame.before, unit)} to ${after}`;
  }
  return `${name}: ${after}, ${formatPercent(frame.after / rootOf(frame).after)}`;
}

/**
 * @param {Frame} frame
 * @returns {Frame}
 */
function rootOf(frame) {
  let root = frame;
  while (root.parent) {
    root = root.parent;
  }
  return root;
}

/**
 * Counts each stack that has a match once, whether it is drawn or not.
 * @param {Frame} root
 * @param {Search} search
 * @returns {string}
 */
function describeMatches(root, search) {
  const isFound = functions.map(({ name }) => search(name));
  const found = root.stacks.filter(({ path }) => path.some((id) => isFound[id]));
  const sum = found.reduce((total, { after }) => total + after, 0);
  return `Found ${formatAmount(sum, currentMetric().unit)}, ${formatPercent(sum / root.after)}`;
}

/** Listens on the graph as a whole, since its buttons are made afresh for each drawing. */
export function connectFlame() {
  listenOnFrames("click", zoomTo);
  listenOnFrames("mouseover", showDetail);
  listenOnFrames("focusin", showDetail);
  listenOnFrames("keydown", answerKey);
}

/**
 * @template {keyof HTMLElementEventMap} Type
 * @param {Type} type
 * @param {(frame: Frame, event: HTMLElementEventMap[Type]) => void} listener
 */
function listenOnFrames(type, listener) {
  byId("flame").addEventListener(type, (event) => {
    const frame = event.target ? framesByButton.get(event.target) : undefined;
    if (frame) {
      listener(frame, event);
    }
  });
}

/** @param {Frame} frame */
function zoomTo(frame) {
  const ids = [];
  for (let step = frame; step.parent; step = step.parent) {
    ids.unshift(step.id);
  }
  changeSettings({ zoom: ids.join(".") });
}

/** @param {Frame} frame */
function showDetail(frame) {
  byId("detail").textContent = describeFrame(frame);
}

/**
 * Enter needs nothing here, since it clicks the button.
 * @param {Frame} frame
 * @param {KeyboardEvent} event
 */
function answerKey(frame, event) {
  if (event.key === "Escape") {
    changeSettings({ zoom: "" });
  }
  // With Alt, the arrows move through the browser's history.
  if (event.key.startsWith("Arrow") && !event.altKey) {
    event.preventDefault();
    neighbourOf(frame, event.key)?.button?.focus();
  }
}

/**
 * @param {Frame} frame
 * @param {string} arrow the name of an arrow key
 * @returns {Frame | null | undefined}
 */
function neighbourOf(frame, arrow) {
  if (arrow === "ArrowUp") {
    return frame.parent;
  }
  if (arrow === "ArrowDown") {
    return childrenOf(frame)[0];
  }
  const siblings = frame.parent ? childrenOf(frame.parent) : [];
  const step = arrow === "ArrowLeft" ? -1 : 1;
  return siblings[siblings.indexOf(frame) + step];
}
