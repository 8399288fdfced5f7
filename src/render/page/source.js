// What is shown below a row that is open: its whole name, its figures and its source.
import { data } from "./data.js";
import { element } from "./dom.js";

const SOURCE_LINES_AROUND = 5;
const LINE_NUMBER_WIDTH = 5;

/**
 * @param {Row} row
 * @param {string[]} figures those that the table has no room for
 * @returns {HTMLElement[]}
 */
export function drawOpenRow({ name, source, module, facts, excerpt, sourceNote }, figures) {
  const place = [source, module].filter(Boolean).join(" in ");
  const parts = [
    element("p", { class: "name" }, [name]),
    element("p", { class: "path" }, [place]),
    element("p", { class: "faint" }, [[...figures, facts].filter(Boolean).join(" · ")]),
  ];
  if (sourceNote) {
    parts.push(element("p", { class: "source-note" }, [sourceNote]));
  }
  if (excerpt) {
    parts.push(drawExcerpt(...excerpt));
  }
  return parts;
}

/**
 * @param {string} file a key of `data.sources`
 * @param {number} line
 * @returns {HTMLElement}
 */
function drawExcerpt(file, line) {
  const lines = [];
  for (const [number, text] of Object.entries(data.sources[file])) {
    const distance = Math.abs(Number(number) - line);
    if (distance <= SOURCE_LINES_AROUND) {
      const tag = distance === 0 ? "mark" : "div";
      lines.push(element(tag, {}, [`${number.padStart(LINE_NUMBER_WIDTH)}  ${text}`]));
    }
  }
  return element("pre", { class: "source" }, lines);
}
