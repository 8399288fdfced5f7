// The page that `memprofile report` writes, in a browser.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { fixture, launchBrowser, newPage, scratch } from "./support.js";

const browser = await launchBrowser();
after(() => browser.close());

/** Writes a report and opens it offline. It must ask for nothing but itself. */
async function open(t, words, options) {
  const folder = scratch(t);
  folder.run("report", "-o", "page.html", ...words);
  const page = await newPage(t, browser, { offline: true, ...options });
  const requests = [];
  page.on("request", (request) => requests.push(request.url()));
  await page.goto(pathToFileURL(folder.path("page.html")).href);
  assert.equal(requests.length, 1);
  return page;
}

const phases = [fixture("native/c-phases.wasm"), "--leaks"];

/** The frames of the flame graph that have this name. */
function frame(page, name) {
  return page.locator(`.frame[aria-label="${name}"]`);
}

/** The names of all frames that are drawn, sorted. */
function frames(page) {
  return page.locator(".frame").evaluateAll((all) => all.map((each) => each.ariaLabel).sort());
}

/** The texts in one column of the table of sites, counted from 1. */
function column(page, position) {
  return page.locator(`#sites tbody td:nth-child(${position})`).allTextContents();
}

test("a click zooms, and the view survives a reload and goes back", async (t) => {
  const page = await open(t, phases);
  await frame(page, "parse").click();
  await page.reload();
  assert.deepEqual(await frames(page), ["all", "main", "new_row", "parse"]);
  await frame(page, "new_row").hover();
  assert.equal(await page.textContent("#detail"), "new_row: 195.3 KiB, 9.3%");
  assert.equal(
    (await frame(page, "new_row").boundingBox()).width,
    (await frame(page, "all").boundingBox()).width,
  );
  await page.goBack();
  assert.equal(await frame(page, "layout").count(), 1);
});

test("metrics, marks, phases, inversion and library frames change the figures", async (t) => {
  const page = await open(t, phases);
  const shows = async (label, total) => {
    await page.selectOption("#metric", { label });
    assert.equal(await page.textContent("#detail"), `all: ${total}, 100.0%`);
  };
  await shows("count", "22,002");
  await shows("temp", "20,000");
  await shows("live at parse", "976.6 KiB");
  await page.getByLabel("Phase").selectOption("parse");
  await shows("live", "97.7 KiB");
  await page.getByLabel("Phase").selectOption("");
  await page.check("#invert");
  await frame(page, "new_row").click();
  assert.deepEqual(await frames(page), ["all", "load", "main", "main", "new_row", "parse"]);
  await page.check("#library");
  assert.ok((await frames(page)).includes("_start"));
});

test("the keyboard alone searches, moves and zooms", async (t) => {
  const page = await open(t, phases);
  await page.keyboard.type("/row");
  assert.equal(await page.textContent("#matched"), "Found 1.1 MiB, 55.6%");
  assert.deepEqual([await page.locator(".found").count(), await column(page, 7)], [2, ["new_row"]]);
  for (const key of ["Tab", "ArrowDown", "ArrowDown", "ArrowRight", "Enter"]) {
    await page.keyboard.press(key);
  }
  assert.deepEqual(await frames(page), ["all", "layout", "main"]);
  await page.keyboard.press("Escape");
  assert.equal(await frame(page, "load").count(), 1);
});

test("the table sorts and opens the source, beside the charts and the leaks", async (t) => {
  const page = await open(t, phases);
  await page.click("#sort-alloc_objects");
  assert.deepEqual(await column(page, 3), ["20,000", "2,000", "2"]);
  await page.click("#sort-alloc_objects");
  assert.deepEqual(await column(page, 3), ["2", "2,000", "20,000"]);
  await page.locator("#sites").getByText("layout").click();
  assert.match(await page.textContent(".source mark"), /28 .* free\(malloc\(48\)\)/);
  assert.match(await page.textContent("#timeline"), /peak 1\.1 MiB/);
  assert.ok((await page.locator("#timeline .mark").count()) > 0);
  await page.getByLabel("up to 64 B").hover();
  assert.equal(await page.textContent("#sizes-reading"), "up to 64 B: 20,000 in 937.5 KiB");
  assert.match(await page.textContent("#leaks"), /Still reachable: 1\.0 MiB.*rows/);
});

test("the theme follows the system until one is chosen", async (t) => {
  const page = await open(t, phases, {
    colorScheme: "dark",
    viewport: { width: 400, height: 700 },
  });
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  assert.equal(await background(), "rgb(20, 22, 26)");
  await page.selectOption("#theme", "light");
  await page.reload();
  assert.equal(await background(), "rgb(245, 244, 241)");
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 400);
});

test("a diff shows what has vanished and what has grown", async (t) => {
  const page = await open(t, [
    "--diff",
    fixture("moonbit/markup_before.wasm"),
    fixture("moonbit/markup_after.wasm"),
  ]);
  assert.match(await page.textContent("#detail"), /^all: -28\.3 MiB, from 41\.6 MiB to 13\.3 MiB/);
  assert.match(await frame(page, "Cursor::peek").first().getAttribute("class"), /less/);
  assert.ok((await page.locator(".frame.more").count()) > 0);
  assert.deepEqual((await column(page, 1)).slice(0, 3), ["-14.3 MiB", "-14.2 MiB", "+2.9 MiB"]);
});

test("names stay text, and a damaged address does no harm", async (t) => {
  const page = await open(t, [fixture("wat/odd-names.wat")]);
  await page.goto(`${page.url()}#zoom=9.x&metric=<b>&site=77&sort=none&rows=x`);
  assert.equal(await page.locator("img").count(), 0);
  assert.match(await page.locator("#sites").innerHTML(), /(<|&lt;)\/script(>|&gt;)(<|&lt;)img/);
  assert.ok((await frames(page)).length > 1);
});
