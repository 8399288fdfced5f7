// Opens and reads the page that `memprofile report` writes.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after } from "node:test";
import { pathToFileURL } from "node:url";
import { gunzipSync } from "node:zlib";
import { fixture, launchBrowser, newPage, scratch } from "./support.js";

const browser = await launchBrowser();
after(() => browser.close());

export const phases = [fixture("native/c-phases.wasm"), "--leaks"];
export const markup = [fixture("moonbit/markup_before.wasm")];
export const markupDiff = ["--diff", ...markup, fixture("moonbit/markup_after.wasm")];

/** A debug build of Rust, which has deep stacks and long names. */
export function jsonDebug(t) {
  const folder = scratch(t);
  folder.write("json.wasm", gunzipSync(readFileSync(fixture("rust/json-debug.wasm.gz"))));
  return [folder.path("json.wasm"), "--", "1"];
}

/** Writes a report in `folder`, and opens it at `fragment`. It must ask for nothing but itself. */
export async function open(t, words, { folder = scratch(t), fragment = "", ...options } = {}) {
  folder.run("report", "-o", "page.html", ...words);
  const page = await newPage(t, browser, options);
  const address = pathToFileURL(folder.path("page.html")).href;
  const requests = [];
  page.on("request", (request) => requests.push(request.url()));
  await page.goto(address + fragment);
  assert.deepEqual(
    requests.filter((url) => !url.startsWith(address)),
    [],
  );
  return page;
}

/** The frames of the flame graph that have this name. */
export function frame(page, name) {
  return page.locator(`.frame[aria-label="${name}"]`);
}

/** The names of all frames that are drawn, sorted. */
export function frames(page) {
  return page.locator(".frame").evaluateAll((all) => all.map((each) => each.ariaLabel).sort());
}

/** The name of the frame that is zoomed to. */
export function zoomed(page) {
  return page.getAttribute('.frame[tabindex="0"]', "aria-label");
}

/** The texts in one column of the table, counted from 1. */
export function column(page, position) {
  return page.locator(`#sites tbody tr:not(.opened) td:nth-child(${position})`).allTextContents();
}

/** The names in the table, without their starts. */
export function rowNames(page) {
  return page.locator("#sites .name .tail").allTextContents();
}

/** Whether all of each element is in the window, with nothing over it, and there is at least one. */
export function areInSight(locator) {
  return locator.evaluateAll((all) => {
    const isInSight = (each) => {
      const { left, right, top, bottom } = each.getBoundingClientRect();
      const middle = (top + bottom) / 2;
      const ends = [left + 2, right - 2].map((x) => document.elementFromPoint(x, middle));
      return ends.every((found) => each.contains(found));
    };
    return all.length > 0 && all.every(isInSight);
  });
}

/** Presses the browser's Back button, and waits for the page to be drawn again. */
export function goBack(page) {
  return page.evaluate(
    () =>
      new Promise((resolve) => {
        addEventListener("hashchange", () => resolve(), { once: true });
        history.back();
      }),
  );
}
