// The figures that can be shown for each sample, and the labels that filter the samples.
// A diff has neither filters nor metrics for marks.
import { data, isDiff, samplesOf } from "./data.js";
import { setting } from "./settings.js";

/** The values that each label has, by its key. */
export const labelValues = collectLabelValues();

/** The profile's own metrics, and then what was live at each mark. */
export const metrics = [...profileMetrics(), ...markMetrics()];

/** @returns {Metric} */
export function currentMetric() {
  const key = setting("metric");
  return metrics.find((metric) => metric.key === key) ?? metrics[data.firstMetric];
}

/** @returns {string} a text that changes whenever a filter does */
export function currentFilters() {
  return JSON.stringify([...labelValues.keys()].map((label) => setting(filterKey(label))));
}

/**
 * The key of the setting that filters by a label, which is also the id of its menu.
 * @param {string} label
 * @returns {string}
 */
export function filterKey(label) {
  return `label.${label}`;
}

/** @returns {Map<string, Set<string>>} */
function collectLabelValues() {
  const valuesByLabel = new Map();
  if (isDiff) {
    return valuesByLabel;
  }
  for (const labelSet of data.labelSets) {
    for (const [label, value] of Object.entries(labelSet)) {
      if (!valuesByLabel.has(label)) {
        valuesByLabel.set(label, new Set());
      }
      valuesByLabel.get(label).add(value);
    }
  }
  return valuesByLabel;
}

/** @returns {Metric[]} */
function profileMetrics() {
  return data.metrics.map(({ name, word, unit }, position) => ({
    key: name,
    title: word.replace("inuse_objects", "live blocks").replace("peak_objects", "peak blocks"),
    unit,
    isOfMark: false,
    values: (side) => applyFilters(samplesOf(side).values[position]),
  }));
}

/** @returns {Metric[]} */
function markMetrics() {
  if (isDiff) {
    return [];
  }
  const found = [];
  for (const { title, live } of data.marks) {
    if (live) {
      found.push({
        key: `at:${title}`,
        title: `live at ${title}`,
        unit: "bytes",
        isOfMark: true,
        values: () => applyFilters(bytesBySample(live)),
      });
    }
  }
  return found;
}

/**
 * @param {LiveAtMark} live
 * @returns {number[]}
 */
function bytesBySample(live) {
  const totals = data.samples.nodes.map(() => 0);
  for (const [sample, bytes] of live) {
    totals[sample] += bytes;
  }
  return totals;
}

/**
 * Puts zero for each sample that lacks a chosen label.
 * @param {number[]} values by sample
 * @returns {number[]}
 */
function applyFilters(values) {
  const filters = [...labelValues.keys()]
    .map((label) => ({ label, value: setting(filterKey(label)) }))
    .filter(({ value }) => value !== "");
  if (filters.length === 0) {
    return values;
  }
  const passes = data.labelSets.map((labelSet) =>
    filters.every(({ label, value }) => labelSet[label] === value),
  );
  return values.map((value, sample) => (passes[data.samples.labels[sample]] ? value : 0));
}
