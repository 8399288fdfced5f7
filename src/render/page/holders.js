// Who holds what is still live: for each root, the paths from it through the sites of its blocks.
import { peakBytes } from "./chart.js";
import { byId, element } from "./dom.js";
import { formatBytes, formatCounted } from "./format.js";
import { linkToSite } from "./links.js";

const MOST_PATHS = 5;
/** A path that ends in less than this share of what its root reaches is only counted. */
const LEAST_SHARE_OF_ROOT = 0.01;
/** A root that reaches less than this share of the peak is not mentioned among the advice. */
const LEAST_SHARE_OF_PEAK = 0.1;

/**
 * Leads from the top of the page to the leaks, if much is held.
 * @param {Leaks} leaks
 * @returns {HTMLElement[]}
 */
export function drawAdviceOnHolders({ holders }) {
  const holder = holders.find(({ reached }) => reached >= LEAST_SHARE_OF_PEAK * peakBytes);
  if (!holder) {
    return [];
  }
  const link = element("button", { class: "link" }, ["Show the leaks"]);
  link.onclick = () => byId("leaks-section").scrollIntoView();
  const parts = [
    element("span", { class: "strong" }, ["Still held: "]),
    element("span", { class: "name" }, [holder.name]),
    ` reaches ${formatBytes(holder.reached)} at the end. `,
  ];
  return [element("li", {}, [...parts, link])];
}

/**
 * @param {Leaks} leaks
 * @returns {HTMLElement[]}
 */
export function drawHolders({ holders, holderCount }) {
  if (holders.length === 0) {
    return [];
  }
  const title = element("b", {}, ["Who holds it."]);
  const parts = [
    element("p", {}, [title, " A root retains what no other root reaches."]),
    ...holders.map(drawHolder),
  ];
  if (holderCount > holders.length) {
    parts.push(drawLeftOut(holderCount - holders.length, "more root"));
  }
  return parts;
}

/**
 * @param {Holder} holder
 * @returns {HTMLElement}
 */
function drawHolder({ name, retained, reached, steps }) {
  const figures = ` retains ${formatBytes(retained)} and reaches ${formatBytes(reached)}`;
  const parts = [element("p", {}, [element("b", { class: "name" }, [name]), figures])];
  const paths = pathsThrough(steps);
  /** @param {HolderStep[]} path */
  function isLarge(path) {
    return path[path.length - 1].bytes >= LEAST_SHARE_OF_ROOT * reached;
  }
  const shown = [...paths.slice(0, 1), ...paths.slice(1).filter(isLarge)].slice(0, MOST_PATHS);
  for (const path of shown) {
    const root = element("li", { class: "name" }, [name]);
    parts.push(element("ol", { class: "held" }, [root, ...path.map(drawStep)]));
  }
  if (paths.length > shown.length) {
    parts.push(drawLeftOut(paths.length - shown.length, "smaller path"));
  }
  return element("div", { class: "holder" }, parts);
}

/**
 * @param {HolderStep[]} steps a tree, in which each comes right before those that it leads to
 * @returns {HolderStep[][]} from the root to each step that leads no further
 */
function pathsThrough(steps) {
  const paths = [];
  /** @type {HolderStep[]} */
  let path = [];
  for (const [position, step] of steps.entries()) {
    path = [...path.slice(0, step.depth), step];
    const leadsOn = steps[position + 1]?.depth > step.depth;
    if (!leadsOn) {
      paths.push(path);
    }
  }
  return paths;
}

/**
 * @param {HolderStep} step
 * @returns {HTMLElement}
 */
function drawStep({ name, source, row, bytes, blocks }) {
  const site = `${name} ${source}`.trim();
  const figures = ` ${formatBytes(bytes)} in ${formatCounted(blocks, "block")}`;
  return element("li", {}, [
    row === null ? element("span", { class: "name" }, [site]) : linkToSite(row, [site]),
    element("span", { class: "faint" }, [figures]),
  ]);
}

/**
 * @param {number} count
 * @param {string} noun
 * @returns {HTMLElement}
 */
function drawLeftOut(count, noun) {
  return element("p", { class: "faint" }, [`and ${formatCounted(count, noun)}`]);
}
