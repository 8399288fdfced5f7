// The parts that the terminal shows too: how the run ended, the totals, remarks and leak findings.
import { byId, data, element } from "./dom.js";

/** @param {Span} span */
const styled = ([style, text]) => element("span", { class: style }, [text]);

/** @type {(blocks: Block[]) => HTMLElement[]} */
function drawBlocks(blocks) {
  return blocks.flatMap(({ lines = [], warnings = [], blocks: inner = [], columns, rows = [] }) => {
    /** @type {(tag: string, cells: (Node | string)[]) => HTMLElement} */
    const row = (tag, cells) => element("tr", {}, cells.map((cell, at) => element(tag, { class: columns?.[at][1] ? "number" : "" }, [cell])));
    const tables = columns ? [[row("th", columns.map(([title]) => title)), ...rows.map((cells) => row("td", cells.map(styled)))]] : [];
    return [
      ...lines.map((line) => element("p", {}, line.map(styled))),
      ...warnings.map((text) => element("p", { class: "warning" }, [styled(["bad", "Warning: "]), text])),
      ...tables.map((table) => element("div", { class: "scrolls" }, [element("table", {}, table)])),
      ...drawBlocks(inner),
    ];
  });
}

export function drawDocuments() {
  document.title = `${data.title} · memprofile`;
  byId("heading").append(...(data.heading.length > 0 ? drawBlocks(data.heading) : [element("p", {}, [data.title])]));
  byId("remarks").append(...drawBlocks(data.remarks));
  byId("leaks").append(...drawBlocks(data.leaks ?? []));
  byId("leaks-section").hidden = !data.leaks;
  for (const line of data.totals) {
    const [label, figure = "", rest = ""] = line.map(([, text]) => text);
    const grouped = /^\d+$/.test(figure) ? BigInt(figure).toLocaleString("en-US") : figure;
    const parts = [element("dt", {}, [label.replace(/: $/, "")]), element("dd", {}, [element("b", {}, [grouped]), rest])];
    byId("totals").append(element("div", {}, parts));
  }
}
