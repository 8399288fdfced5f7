// Which frame fills the width of the flame graph.
import { childrenOf, currentRoot, currentShape, pathOfSample } from "./frames.js";
import { changeSettings, setting } from "./settings.js";

/** @import { Frame, Shape } from "./frames.js" */

/**
 * Follows the `zoom` setting as far as it leads.
 * @returns {{top: Frame, outer: Frame[]}} the frame that fills the width, and those above it
 */
export function followZoom() {
  const outer = [];
  let top = currentRoot();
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

/** @param {Frame} frame */
export function zoomTo(frame) {
  const ids = [];
  for (let step = frame; step.parent; step = step.parent) {
    ids.unshift(step.id);
  }
  changeSettings({ zoom: ids.join(".") });
}

/**
 * The `zoom` setting that stays on the same function when the graph takes another shape.
 *
 * There the function may be in many places, so it is the one on its widest stack. If it is hidden
 * there, the nearest frame above it that is not takes its place.
 * @param {Shape} newShape
 * @returns {string}
 */
export function zoomInShape(newShape) {
  const { top } = followZoom();
  if (!top.parent) {
    return "";
  }
  const widest = top.stacks.reduce((best, stack) => (stack.width > best.width ? stack : best));
  const path = pathOfSample(widest.side, widest.sample, newShape);
  const isTurned = newShape.isInverted !== currentShape().isInverted;
  for (let position = top.depth - 1; position >= 0; position--) {
    const id = widest.path[position];
    // A recursive function is on the path several times.
    const passed = isTurned ? widest.path.slice(position + 1) : widest.path.slice(0, position);
    const repeats = passed.filter((other) => other === id).length;
    const places = [...path.keys()].filter((place) => path[place] === id);
    const place = places[repeats] ?? places.at(-1);
    if (place !== undefined) {
      return path.slice(0, place + 1).join(".");
    }
  }
  return "";
}
