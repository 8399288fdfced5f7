// What the search finds. The graph, the table and the figure beside the box all go by this, so they
// agree.
//
// A sample is found if the text is in the name or the file of any frame on its stack, shown or not,
// or in the name or the source of its row in the table.
import { keptWhile } from "./cache.js";
import { data, functions, isDiff, samplesOf, siteTable } from "./data.js";
import { formatAmount, formatChange, formatPercent } from "./format.js";
import { currentMetric } from "./metrics.js";
import { currentTable, setting } from "./settings.js";

/**
 * @typedef {object} Matches
 * @property {boolean[]} functions whether each is found
 * @property {Record<Side, boolean[]>} samples
 */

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
  /** @param {(string | undefined)[]} texts */
  function isInAny(texts) {
    return texts.some((text) => text?.toLowerCase().includes(wanted));
  }

  const foundFunctions = functions.map(({ name, short, file }) => isInAny([name, short, file]));
  const foundNodes = nodesBelow(foundFunctions);
  const tables = [...new Set([siteTable, currentTable()])].map((table) => ({
    table,
    foundRows: table.rows.map(({ name, short, source }) => isInAny([name, short, source])),
  }));

  /** @param {Side} side */
  function findSamples(side) {
    return samplesOf(side).nodes.map(
      (node, sample) =>
        foundNodes[node] || tables.some(({ table, foundRows }) => foundRows[table[side][sample]]),
    );
  }

  const samples = { after: findSamples("after"), before: isDiff ? findSamples("before") : [] };
  return { functions: foundFunctions, samples };
}

/**
 * @param {boolean[]} foundFunctions
 * @returns {boolean[]} for each node of the call tree, whether one of them is on its stack
 */
function nodesBelow(foundFunctions) {
  const foundNodes = [false];
  // A parent comes before its children.
  for (let node = 1; node < data.parents.length; node++) {
    foundNodes.push(foundNodes[data.parents[node]] || foundFunctions[data.nodeFunctions[node]]);
  }
  return foundNodes;
}
