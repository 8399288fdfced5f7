// What the search finds. The graph, the table and the figure beside the box all go by this, so they
// agree.
//
// A sample is found if the text is in the name or the file of any frame on its stack, shown or not,
// or in the name of its row in the table. A text that ends in `:12` finds the frames at that line.
import { keptWhile } from "./cache.js";
import { data, functions, isDiff, samplesOf } from "./data.js";
import { formatAmount, formatChange, formatPercent } from "./format.js";
import { currentMetric } from "./metrics.js";
import { currentTable, setting } from "./settings.js";

/**
 * @typedef {object} Matches
 * @property {boolean[]} functions whether each is found
 * @property {Record<Side, boolean[]>} samples
 */

/** A text, and after it perhaps a colon and a line. */
const TEXT_AND_LINE = /^(.*?)(?::(\d*))?$/s;

/** Gives null while nothing is searched for. */
export const currentMatches = keptWhile(() => [setting("search"), currentTable()], findMatches);

/**
 * How much of the chosen metric is found, for example `Found 1.1 MiB, 55.6%`.
 * @param {Matches} matches
 * @returns {string}
 */
export function describeMatches(matches) {
  const { unit, values } = currentMetric();
  /** @param {Side} side */
  function sumFound(side) {
    const isFound = matches.samples[side];
    return values(side).reduce((sum, value, sample) => (isFound[sample] ? sum + value : sum), 0);
  }

  const after = sumFound("after");
  if (isDiff) {
    const before = sumFound("before");
    const amounts = `from ${formatAmount(before, unit)} to ${formatAmount(after, unit)}`;
    return `Found ${formatChange(after - before, unit)}, ${amounts}`;
  }
  const total = values("after").reduce((sum, value) => sum + value, 0);
  const share = total === 0 ? "" : `, ${formatPercent(after / total)}`;
  return `Found ${formatAmount(after, unit)}${share}`;
}

/** @returns {Matches | null} */
function findMatches() {
  const wanted = setting("search").trim().toLowerCase();
  if (wanted === "") {
    return null;
  }
  const frames = findFrames(wanted);
  const table = currentTable();
  const foundRows = table.rows.map(({ name, short }) => isInAny(wanted, [name, short]));

  /** @param {Side} side */
  function findSamples(side) {
    const { nodes } = samplesOf(side);
    return nodes.map((node, sample) => frames.nodes[node] || foundRows[table[side][sample]]);
  }

  const samples = { after: findSamples("after"), before: isDiff ? findSamples("before") : [] };
  return { functions: frames.functions, samples };
}

/**
 * @param {string} wanted
 * @returns {{functions: boolean[], nodes: boolean[]}} whether each function is found anywhere, and
 *   whether each node of the call tree has a frame on its stack that is
 */
function findFrames(wanted) {
  const [, text = "", line] = TEXT_AND_LINE.exec(wanted) ?? [];
  const hasText = functions.map(({ name, short, file }) => isInAny(text, [name, short, file]));
  const found = { functions: functions.map(() => false), nodes: [false] };
  // A parent comes before its children.
  for (let node = 1; node < data.parents.length; node++) {
    const id = data.nodeFunctions[node];
    const isFound = hasText[id] && (!line || data.nodeLines[node] === Number(line));
    found.functions[id] ||= isFound;
    found.nodes.push(isFound || found.nodes[data.parents[node]]);
  }
  return found;
}

/**
 * @param {string} wanted in lower case
 * @param {string[]} texts
 * @returns {boolean}
 */
function isInAny(wanted, texts) {
  return texts.some((text) => text.toLowerCase().includes(wanted));
}
