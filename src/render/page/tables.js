// The rows that samples are grouped into: sites, or else functions, types, packages and so on.
import { keptWhile } from "./cache.js";
import { currentFilters } from "./metrics.js";
import { currentMatches } from "./search.js";
import { currentTable } from "./settings.js";

/** Each sum that has been asked for, by its metric and side. */
const knownSums = keptWhile(
  () => [currentTable(), currentFilters(), currentMatches()],
  () => /** @type {Map<string, number[]>} */ (new Map()),
);

/**
 * What each row of the current table has, of the samples that the filters and the search leave.
 * @param {Metric} metric
 * @param {Side} side
 * @returns {number[]} by row
 */
export function sumsByRow(metric, side) {
  const key = `${side} ${metric.key}`;
  const sums = knownSums().get(key) ?? addUpRows(metric, side);
  knownSums().set(key, sums);
  return sums;
}

/**
 * @param {Metric} metric
 * @param {Side} side
 * @returns {number[]}
 */
function addUpRows(metric, side) {
  const table = currentTable();
  const isFound = currentMatches()?.samples[side];
  const sums = table.rows.map(() => 0);
  const values = metric.values(side);
  for (let sample = 0; sample < values.length; sample++) {
    if (values[sample] !== 0 && (!isFound || isFound[sample])) {
      sums[table[side][sample]] += values[sample];
    }
  }
  return sums;
}
