// What is being looked at. It lives in the URL, so that links and the browser's history work.
import { data } from "./dom.js";

/** @param {string} key */
export function setting(key) {
  return new URLSearchParams(location.hash.slice(1)).get(key) ?? "";
}

/**
 * An empty value removes a setting.
 * @param {Record<string, string>} changes
 * @param {boolean} [isSlight] whether it is too small a step to go back by
 */
export function change(changes, isSlight = false) {
  const settings = new URLSearchParams(location.hash.slice(1));
  for (const [key, value] of Object.entries(changes)) {
    if (value) settings.set(key, value);
    else settings.delete(key);
  }
  history[isSlight ? "replaceState" : "pushState"](null, "", `#${settings}`);
  dispatchEvent(new Event("hashchange"));
}

/** The labels that the samples can be filtered by, with their values. @type {Map<string, Set<string>>} */
export const labelValues = new Map();
for (const [key, value] of data.before ? [] : data.labelSets.flatMap((set) => Object.entries(set))) {
  labelValues.set(key, (labelValues.get(key) ?? new Set()).add(value));
}

/** @param {number[]} values */
function filtered(values) {
  const wanted = [...labelValues.keys()].map((key) => [key, setting(`label.${key}`)]).filter(([, value]) => value);
  if (wanted.length === 0) return values;
  const passes = data.labelSets.map((set) => wanted.every(([key, value]) => set[key] === value));
  return values.map((value, sample) => (passes[data.samples.labels[sample]] ? value : 0));
}

/** @type {Metric[]} */
export const metrics = data.metrics.map(({ name, word, unit }, position) => ({
  key: name,
  title: word.replace("inuse_objects", "live blocks").replace("peak_objects", "peak blocks"),
  unit,
  position,
  values: () => filtered(data.samples.values[position]),
}));
for (const { title, live } of data.before ? [] : data.marks) {
  if (!live) continue;
  const values = () => {
    const bytes = data.samples.nodes.map(() => 0);
    for (const [sample, value] of live) bytes[sample] += value;
    return filtered(bytes);
  };
  metrics.push({ key: `at:${title}`, title: `live at ${title}`, unit: "bytes", values });
}

export function currentMetric() {
  return metrics.find(({ key }) => key === setting("metric")) ?? metrics[data.firstMetric];
}

/** Whether a name holds what is searched for. Null when nothing is. @returns {((name: string) => boolean) | null} */
export function currentSearch() {
  const text = setting("search").toLowerCase();
  return text ? (name) => name.toLowerCase().includes(text) : null;
}
