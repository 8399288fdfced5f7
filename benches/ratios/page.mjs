// Times each kind of click on the report pages that are named, and prints a Markdown table.
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { launchBrowser } from "../../tests/js/support.js";

const ROUNDS = 5;

/** In this order, each finds its element on the page that those before it have left. */
const CLICKS = new Map([
  ["Open a row", "#sites tbody .name"],
  ["Sort by name", "#sort-function"],
  ["Show more", "#more"],
  ["The next page", "#more"],
  ["Zoom", '.frame[aria-label^="caller_"]'],
  ["Reset the zoom", "#reset"],
  ["Library frames", "#library"],
  ["Invert", "#invert"],
]);

/**
 * Runs in the page.
 * @param {string} selector
 * @returns {Promise<number>} the milliseconds from a click until its result has been painted
 */
async function timeClick(selector) {
  const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  await painted();
  const start = performance.now();
  /** @type {HTMLElement} */ (document.querySelector(selector)).click();
  await painted();
  return performance.now() - start;
}

/**
 * @param {import("playwright-core").Browser} browser
 * @param {string} file
 * @returns {Promise<number[]>} the median time of each click, each time on a page that is fresh
 */
async function timeClicks(browser, file) {
  /** @type {number[][]} */
  const times = [...CLICKS].map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
    await page.goto(pathToFileURL(resolve(file)).href);
    for (const [position, selector] of [...CLICKS.values()].entries()) {
      times[position].push(await page.evaluate(timeClick, selector));
    }
    await page.close();
  }
  return times.map((all) => all.sort((a, b) => a - b)[Math.floor(ROUNDS / 2)]);
}

const files = process.argv.slice(2);
const browser = await launchBrowser();
const columns = [];
for (const file of files) {
  columns.push(await timeClicks(browser, file));
}
await browser.close();

console.log(`\n| A click, with 10,000 sites | ${files.join(" | ")} |`);
console.log(`| :-- |${" --: |".repeat(files.length)}`);
for (const [position, title] of [...CLICKS.keys()].entries()) {
  console.log(
    `| ${title} | ${columns.map((all) => `${Math.round(all[position])} ms`).join(" | ")} |`,
  );
}
