// Figures and words as people read them.

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const TIME_UNITS = ["µs", "ms", "s"];

// Ties go to the even digit, as in the terminal.
const tenths = new Intl.NumberFormat("en-US", {
  minimumFractionDigits: 1,
  maximumFractionDigits: 1,
  useGrouping: false,
  roundingMode: "halfEven",
});

/**
 * For example `512 B` or `1.5 KiB`.
 * @param {number} bytes
 * @returns {string}
 */
export function formatBytes(bytes) {
  const bits = Math.log2(Math.max(1, Math.abs(bytes)));
  const power = Math.min(BYTE_UNITS.length - 1, Math.floor(bits / 10));
  const figure = power === 0 ? Math.round(bytes) : tenths.format(bytes / 1024 ** power);
  return `${figure} ${BYTE_UNITS[power]}`;
}

/**
 * Three significant digits, for example `12.3 ms`.
 * @param {number} micros
 * @returns {string}
 */
export function formatTime(micros) {
  const digits = Math.log10(Math.max(1, Math.abs(micros)));
  const power = Math.min(TIME_UNITS.length - 1, Math.floor(digits / 3));
  const figure = Number((micros / 1000 ** power).toPrecision(3));
  return `${figure} ${TIME_UNITS[power]}`;
}

/**
 * For example `20,000`.
 * @param {number | bigint} count
 * @returns {string}
 */
export function formatCount(count) {
  return count.toLocaleString("en-US");
}

/**
 * For example `1 site` or `2,000 sites`.
 * @param {number} count
 * @param {string} noun
 * @returns {string}
 */
export function formatCounted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * @param {string} word
 * @returns {string}
 */
export function capitalise(word) {
  return word.charAt(0).toUpperCase() + word.slice(1);
}

/**
 * A source without its folders, for example `app.c:12`.
 * @param {string} source
 * @returns {string}
 */
export function fileAndLine(source) {
  return source.split(/[/\\]/).at(-1) ?? "";
}

/**
 * @param {number} value
 * @param {string} unit that of a metric
 * @returns {string}
 */
export function formatAmount(value, unit) {
  switch (unit) {
    case "bytes":
      return formatBytes(value);
    case "nanoseconds":
      return formatTime(value / 1000);
    default:
      return formatCount(value);
  }
}

/**
 * An amount with its sign, for example `+1.5 KiB`.
 * @param {number} value
 * @param {string} unit that of a metric
 * @returns {string}
 */
export function formatChange(value, unit) {
  if (value === 0) {
    return `±${formatAmount(0, unit)}`;
  }
  return (value > 0 ? "+" : "") + formatAmount(value, unit);
}

/**
 * A share that is neither nothing nor all is never rounded to look so. A share of a total of zero
 * is left blank.
 * @param {number} share where 1 is all
 * @returns {string}
 */
export function formatPercent(share) {
  if (!Number.isFinite(share)) {
    return "";
  }
  if (share > 0 && share < 0.0005) {
    return "<0.1%";
  }
  if (share >= 0.9995 && share < 1) {
    return ">99.9%";
  }
  return `${tenths.format(share * 100)}%`;
}
