// The parts that the terminal shows too: how the run ended, the totals, advice and leak findings.
// They come already worded, and no setting changes them.
import { data, isDiff } from "./data.js";
import { byId, element } from "./dom.js";
import { formatCount } from "./format.js";
import { drawAdviceOnHolders, drawHolders } from "./holders.js";
import { linkToSite } from "./links.js";

export function drawDocuments() {
  document.title = `${data.title} · memprofile`;
  if (data.heading.length > 0) {
    byId("heading").append(...drawBlocks(data.heading));
  } else {
    byId("heading").append(element("p", {}, [data.title]));
  }
  byId("totals").append(...data.totals.map(drawTotal));
  byId("remarks").append(...drawBlocks(data.remarks));
  byId("about-diff").hidden = !isDiff;
  const onHolders = data.leaks ? drawAdviceOnHolders(data.leaks) : [];
  fillSection("advice", [...onHolders, ...data.advice.map(drawAdvice)]);
  fillSection("leaks", data.leaks ? drawLeaks(data.leaks) : []);
  fillSection("callers", drawBlocks(data.callers ?? []));
  fillSection("memory", drawBlocks(data.memory));
}

/**
 * A section with nothing in it is hidden.
 * @param {string} id
 * @param {HTMLElement[]} parts
 */
function fillSection(id, parts) {
  byId(id).append(...parts);
  byId(`${id}-section`).hidden = parts.length === 0;
}

/**
 * @param {Advice} advice
 * @returns {HTMLElement}
 */
function drawAdvice({ line, row }) {
  const link = row === null ? [] : [" ", linkToSite(row, ["Show the site"])];
  return element("li", {}, [...line.map(drawSpan), ...link]);
}

/**
 * @param {Leaks} leaks
 * @returns {HTMLElement[]}
 */
function drawLeaks(leaks) {
  return [...drawBlocks(leaks.left), ...drawHolders(leaks), ...drawBlocks(leaks.notes)];
}

/**
 * @param {Span[]} line a label that ends in a colon, a figure, and what more there is to say
 * @returns {HTMLElement}
 */
function drawTotal(line) {
  const [label, figure = "", rest = ""] = line.map(([, text]) => text);
  // A count may be too large for a number to hold exactly.
  const grouped = /^\d+$/.test(figure) ? formatCount(BigInt(figure)) : figure;
  return element("div", {}, [
    element("dt", {}, [label.replace(/: $/, "")]),
    element("dd", {}, [element("b", {}, [grouped]), rest]),
  ]);
}

/**
 * @param {Block[]} blocks
 * @returns {HTMLElement[]}
 */
function drawBlocks(blocks) {
  return blocks.flatMap(drawBlock);
}

/**
 * @param {Block} block
 * @returns {HTMLElement[]}
 */
function drawBlock(block) {
  if (block.lines) {
    return block.lines.map((line) => element("p", {}, line.map(drawSpan)));
  }
  if (block.warnings) {
    return block.warnings.map(drawWarning);
  }
  if (block.columns) {
    return [drawTable(block.columns, block.rows ?? [])];
  }
  return drawBlocks(block.blocks ?? []);
}

/**
 * @param {string} text
 * @returns {HTMLElement}
 */
function drawWarning(text) {
  return element("p", { class: "warning" }, [drawSpan(["bad", "Warning: "]), text]);
}

/**
 * @param {TableColumn[]} columns
 * @param {Span[][]} rows
 * @returns {HTMLElement}
 */
function drawTable(columns, rows) {
  const titles = columns.map(([title]) => title);
  const styles = columns.map(([, isNumber]) => (isNumber ? "number" : ""));

  /**
   * @param {"th" | "td"} tag
   * @param {(Node | string)[]} contents
   */
  function drawRow(tag, contents) {
    const cells = contents.map((content, at) =>
      element(tag, { class: styles[at], "data-title": titles[at] }, [content]),
    );
    return element("tr", {}, cells);
  }

  const body = rows.map((spans) => drawRow("td", spans.map(drawSpan)));
  const table = element("table", {}, [drawRow("th", titles), ...body]);
  return element("div", { class: "scrolls" }, [table]);
}

/**
 * @param {Span} span
 * @returns {HTMLElement}
 */
function drawSpan([style, text]) {
  return element("span", { class: style }, text === "" ? [] : [text]);
}
