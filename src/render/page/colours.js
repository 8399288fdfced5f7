// The colours of the flame graph, and the key to them.
import { functions, isDiff } from "./data.js";
import { element } from "./dom.js";

/** @import { Frame } from "./frames.js" */

/** Each language has a range of hues. WebAssembly's lies between red and yellow. */
const FIRST_HUES = new Map([
  ["JavaScript", 95],
  ["Python", 185],
]);
const FIRST_WASM_HUE = 12;
const HUES_FOR_EACH_LANGUAGE = 36;

/**
 * @param {HTMLElement} button
 * @param {Frame} frame
 */
export function colourFrame(button, frame) {
  if (isDiff) {
    colourByChange(button, frame);
  } else if (frame.parent) {
    // It differs from the hues of the ids next to it.
    colourByCode(button, functions[frame.id], (frame.id * 13) % HUES_FOR_EACH_LANGUAGE);
  }
}

/** @returns {HTMLElement[]} */
export function drawColourKey() {
  if (isDiff) {
    return [drawSwatch("changed more", "has grown"), drawSwatch("changed less", "has shrunk")];
  }
  const languages = [...new Set(functions.map(({ language }) => language))];
  const entries = [];
  for (const language of languages.sort()) {
    for (const isOwn of [true, false]) {
      if (functions.some((each) => each.language === language && each.isOwn === isOwn)) {
        const title = language ?? (languages.length > 1 ? "WebAssembly" : "code");
        const entry = drawSwatch("", isOwn ? `your ${title}` : `library ${title}`);
        colourByCode(entry, { language, isOwn }, HUES_FOR_EACH_LANGUAGE / 2);
        entries.push(entry);
      }
    }
  }
  return entries;
}

/**
 * @param {string} classes
 * @param {string} meaning
 * @returns {HTMLElement}
 */
function drawSwatch(classes, meaning) {
  return element("li", { class: `swatch ${classes}` }, [meaning]);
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
 * The user's code is bright. A library's is grey, with a tint if it is not WebAssembly.
 * @param {HTMLElement} box
 * @param {Pick<FunctionInfo, "language" | "isOwn">} code
 * @param {number} shade a position in the language's range of hues
 */
function colourByCode(box, { language, isOwn }, shade) {
  if (isOwn || language) {
    box.classList.add(isOwn ? "own" : "tinted");
    const firstHue = FIRST_HUES.get(language ?? "") ?? FIRST_WASM_HUE;
    box.style.setProperty("--hue", String(firstHue + shade));
  }
}
