// Draws the flame graph, with a button for each frame that is wide enough to see, and answers the
// pointer and the keyboard in it. frames.js works out the frames.
import { keptWhile } from "./cache.js";
import { colourFrame, drawColourKey } from "./colours.js";
import { functions, isDiff } from "./data.js";
import { byId, controlById, element } from "./dom.js";
import { formatAmount, formatChange, formatPercent } from "./format.js";
import { childrenOf, currentRoot, currentShape } from "./frames.js";
import { currentMetric } from "./metrics.js";
import { currentMatches, describeMatches } from "./search.js";
import { changeSettings, setting } from "./settings.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { followZoom, zoomTo } from "./zoom.js";

/** @import { Frame } from "./frames.js" */
/** @import { Matches } from "./search.js" */

/**
 * What all frames of one drawing have in common.
 * @typedef {object} Drawing
 * @property {DocumentFragment} buttons where they go
 * @property {number} pixels the width of the graph
 * @property {Matches | null} matches
 */

// In pixels.
const ROW_HEIGHT = 22;
const NARROWEST_FRAME = 2;
const NARROWEST_LABEL = 24;

/** How many of its callers stay in sight when the graph scrolls to a frame. */
const CALLERS_IN_SIGHT = 3;

/** @type {FunctionInfo} */
const ROOT_FUNCTION = { name: "all", short: "all", file: "", isOwn: false, language: null };

/** @type {WeakMap<EventTarget, Frame>} */
const framesByButton = new WeakMap();

/** The `zoom` setting of the latest drawing. */
let drawnZoom = "";

export const drawFlame = keptWhile(
  () => [currentRoot(), currentMatches(), setting("zoom"), byId("flame").offsetWidth],
  drawGraph,
);

/** Gives the focus to the frame that fills the width. */
export function focusFlame() {
  followZoom().top.button?.focus({ preventScroll: true });
}

function drawGraph() {
  const graph = byId("flame");
  const hadFocus = graph.contains(document.activeElement);
  const matches = currentMatches();
  const drawing = {
    buttons: document.createDocumentFragment(),
    pixels: graph.clientWidth,
    matches,
  };

  const { top, outer } = followZoom();
  for (const frame of outer) {
    drawFrame(frame, 0, 1, drawing).classList.add("outer");
  }
  const rows = drawSubtree(top, drawing);
  graph.replaceChildren(drawing.buttons);
  graph.style.height = `${rows * ROW_HEIGHT}px`;
  hideTooltip();

  // The graph is one stop for the Tab key. The arrow keys move within it.
  top.button?.setAttribute("tabindex", "0");
  if (hadFocus) {
    focusFlame();
  }
  controlById("reset").disabled = !top.parent;
  byId("detail").textContent = rows > 0 ? describeFrame(top) : "Nothing has this figure.";
  byId("matched").textContent = matches ? describeMatches(matches) : "";
  byId("hidden-matches").hidden = !matches || !areAllHidden(matches);
  if (setting("zoom") !== drawnZoom) {
    drawnZoom = setting("zoom");
    scrollToFrame(top);
  }
}

/**
 * Whether the search has found functions, but only ones that "Library frames" would show.
 * @param {Matches} matches
 * @returns {boolean}
 */
function areAllHidden({ functions: isFound }) {
  if (currentShape().showsLibrary || !isFound.includes(true)) {
    return false;
  }
  const isOwnFound = functions.some(({ isOwn }, id) => isOwn && isFound[id]);
  return !isOwnFound && !currentRoot().stacks.some(({ path }) => path.some((id) => isFound[id]));
}

/**
 * A deep graph scrolls within its box, and that box within the page.
 * @param {Frame} frame
 */
function scrollToFrame(frame) {
  byId("flame").scrollTop = (frame.depth - CALLERS_IN_SIGHT) * ROW_HEIGHT;
  byId("flame").scrollIntoView({ block: "nearest" });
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
function drawFrame(frame, left, share, { buttons, pixels, matches }) {
  const { short } = functionOf(frame);
  const label = share * pixels >= NARROWEST_LABEL ? short : "";
  const button = element("button", { class: "frame", tabindex: -1, "aria-label": short }, [label]);
  button.style.left = `${left * 100}%`;
  button.style.width = `${share * 100}%`;
  button.style.top = `${frame.depth * ROW_HEIGHT}px`;
  colourFrame(button, frame);
  if (matches?.functions[frame.id]) {
    button.classList.add("found");
  }
  framesByButton.set(button, frame);
  frame.button = button;
  buttons.append(button);
  return button;
}

/**
 * @param {Frame} frame
 * @returns {FunctionInfo}
 */
function functionOf(frame) {
  return frame.parent ? functions[frame.id] : ROOT_FUNCTION;
}

/**
 * @param {Frame} frame
 * @returns {string}
 */
function describeFrame(frame) {
  return `${functionOf(frame).name}: ${describeFigures(frame)}`;
}

/**
 * @param {Frame} frame
 * @returns {string}
 */
function describeFigures({ before, after }) {
  const { unit } = currentMetric();
  const amount = formatAmount(after, unit);
  if (isDiff) {
    return `${formatChange(after - before, unit)}, from ${formatAmount(before, unit)} to ${amount}`;
  }
  return `${amount}, ${formatPercent(after / currentRoot().after)}`;
}

/** Listens on the graph as a whole, since its buttons are made afresh for each drawing. */
export function connectFlame() {
  byId("colour-key").append(...drawColourKey());
  listenOnFrames("click", zoomTo);
  listenOnFrames("mouseover", showDetail);
  listenOnFrames("mousemove", showFrameTooltip);
  listenOnFrames("mouseout", hideTooltip);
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
function showDetail(frame) {
  byId("detail").textContent = describeFrame(frame);
}

/**
 * @param {Frame} frame
 * @param {MouseEvent} event
 */
function showFrameTooltip(frame, event) {
  const { name, file, language } = functionOf(frame);
  const origin = [language, file].filter(Boolean).join(" · ");
  showTooltip([name, describeFigures(frame), origin], event);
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
