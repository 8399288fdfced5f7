// The page that `memprofile report` writes: its flame graph, its search and its keys.
import assert from "node:assert/strict";
import { test } from "node:test";
import {
  areInSight,
  column,
  frame,
  frames,
  goBack,
  jsonDebug,
  markup,
  markupDiff,
  open,
  phases,
  rowNames,
  zoomed,
} from "./report-page.js";
import { fixture, scratch } from "./support.js";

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
  await goBack(page);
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

test("the theme follows the system until one is chosen", async (t) => {
  const page = await open(t, phases, {
    colorScheme: "dark",
    viewport: { width: 400, height: 700 },
  });
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const backgrounds = { dark: "rgb(20, 22, 26)", light: "rgb(245, 244, 241)" };
  // Playwright cannot set the system's theme in Firefox.
  const isDark = await page.evaluate(() => matchMedia("(prefers-color-scheme: dark)").matches);
  const [system, other] = isDark ? ["dark", "light"] : ["light", "dark"];
  assert.equal(await background(), backgrounds[system]);
  await page.selectOption("#theme", other);
  await page.reload();
  assert.equal(await background(), backgrounds[other]);
  assert.ok((await page.evaluate(() => document.documentElement.scrollWidth)) <= 400);
});

test("a diff shows what has vanished and what has grown", async (t) => {
  const page = await open(t, markupDiff);
  assert.match(await page.textContent("#detail"), /^all: -28\.3 MiB, from 41\.6 MiB to 13\.3 MiB/);
  assert.match(await frame(page, "Cursor::peek").first().getAttribute("class"), /less/);
  assert.ok((await page.locator(".frame.more").count()) > 0);
  assert.deepEqual((await column(page, 1)).slice(0, 3), ["-14.3 MiB", "-14.2 MiB", "+2.9 MiB"]);
});

test("names stay text, and a damaged address does no harm", async (t) => {
  const page = await open(t, [fixture("wat/odd-names.wat")]);
  await page.goto(`${page.url()}#zoom=9.x&metric=<b>&site=77&sort=none&page=x&by=constructor`);
  assert.equal(await page.locator("img").count(), 0);
  assert.match(await page.locator("#sites").innerHTML(), /(<|&lt;)\/script(>|&gt;)(<|&lt;)img/);
  assert.ok((await frames(page)).length > 1);
});

test("Back undoes one step, and a search is one", async (t) => {
  const page = await open(t, phases);
  const view = async () => [await zoomed(page), await page.inputValue("#search")];
  await page.keyboard.type("/row");
  await goBack(page);
  assert.deepEqual(await view(), ["all", ""]);

  await frame(page, "parse").click();
  await page.keyboard.type("/new");
  await frame(page, "main").click();
  await page.keyboard.press("/");
  await page.keyboard.press("End");
  await page.keyboard.type("_row");
  for (const earlier of [
    ["main", "new"],
    ["parse", "new"],
    ["parse", ""],
    ["all", ""],
  ]) {
    await goBack(page);
    assert.deepEqual(await view(), earlier);
  }
});

test("a link to a deep zoom opens with that frame in sight", async (t) => {
  const page = await open(t, jsonDebug(t), { fragment: "#library=1" });
  const depthOf = (each) => Number.parseInt(each.style.top, 10);
  const deepest = await page.locator(".frame").evaluateAll((all) => {
    const last = all.reduce((a, b) => (b.offsetTop > a.offsetTop ? b : a));
    last.click();
    return last.ariaLabel;
  });
  const link = page.url();
  await page.goto("about:blank");
  await page.goto(link);
  const top = page.locator('.frame[tabindex="0"]');
  assert.ok((await top.evaluate(depthOf)) > page.viewportSize().height);
  assert.equal(await zoomed(page), deepest);
  assert.ok(await areInSight(top));
  assert.ok(await areInSight(page.locator("#detail")));
});

/** Searches by count, which the page never rounds. Gives the figure and the sum of the table. */
async function searchByCount(page, text) {
  await page.selectOption("#metric", { label: "count" });
  await page.fill("#search", text);
  const figure = (words) => Number(words.match(/[+-]?[\d,]*\d/)[0].replaceAll(",", ""));
  const inTable = (await column(page, 1)).reduce((sum, cell) => sum + figure(cell), 0);
  return [figure(await page.textContent("#matched")), inTable];
}

for (const [wordsFor, fragment, text] of [
  [() => markup, "", "tokenizer.mbt"],
  [() => markup, "", "tokenizer.mbt:13"],
  [() => markup, "", "add_string"],
  [() => markupDiff, "", "peek"],
  [jsonDebug, "#invert=1", "from_str"],
  [jsonDebug, "#by=package", "serde_json"],
]) {
  test(`the figure for a search is the sum of the table: ${text}`, async (t) => {
    const [found, inTable] = await searchByCount(await open(t, wordsFor(t), { fragment }), text);
    assert.notEqual(found, 0);
    assert.equal(found, inTable);
  });
}

test("a search says when it finds nothing, or only what is hidden", async (t) => {
  const page = await open(t, phases);
  await page.fill("#search", "no such name");
  assert.equal(await page.textContent("#sites-caption"), "No stack has “no such name” on it.");
  assert.ok(await page.isHidden("#hidden-matches"));
  await page.fill("#search", "_start");
  assert.ok(await page.isVisible("#hidden-matches"));
  await page.check("#library");
  assert.ok(await page.isHidden("#hidden-matches"));
  assert.match(await page.locator(".frame.found").first().textContent(), /^_start/);
});

test("a frame has a tooltip, which stays in the window", async (t) => {
  const page = await open(t, phases, { viewport: { width: 390, height: 600 } });
  await frame(page, "layout").hover();
  const tooltip = page.getByRole("tooltip");
  assert.match(await tooltip.innerText(), /^layout\n937\.5 KiB, 44\.4%\n.*phases\.c$/);
  const { x, y, width, height } = await tooltip.boundingBox();
  assert.ok(x >= 0 && y >= 0 && x + width <= 390 && y + height <= 600);
  await page.mouse.move(0, 0);
  assert.ok(await tooltip.isHidden());
});

test("Invert and Library frames keep the zoom on its function", async (t) => {
  const page = await open(t, phases);
  await frame(page, "parse").click();
  for (const box of ["#library", "#invert", "#library", "#invert"]) {
    await page.click(box);
    assert.equal(await page.textContent("#detail"), "parse: 195.3 KiB, 9.3%");
  }
  // A frame that is hidden leaves the zoom to the nearest one above it.
  await page.check("#invert");
  await page.check("#library");
  await frame(page, "_start").click();
  await page.uncheck("#library");
  assert.equal(await zoomed(page), "main");
});

test("the keys reach the graph quickly, and the focus is never lost", async (t) => {
  const page = await open(t, phases);
  const focused = () => page.evaluate(() => document.activeElement.ariaLabel);
  await page.locator(".size").first().focus();
  await page.keyboard.press("ArrowRight");
  assert.match(await page.textContent("#sizes-reading"), /^up to 16 B/);
  await page.keyboard.press("Tab");
  assert.equal(await page.evaluate(() => document.activeElement.id), "metric");

  await page.keyboard.type("/row");
  await page.keyboard.press("Escape");
  assert.deepEqual([await page.inputValue("#search"), await focused()], ["", "all"]);
  assert.equal((await rowNames(page)).length, 3);

  await frame(page, "parse").click();
  await page.locator("#reset").press("Enter");
  assert.equal(await focused(), "all");
});

test("JavaScript, Python and WebAssembly each have their own hues", async (t) => {
  const folder = scratch(t);
  const program = [fixture("python/run.mjs"), "pyodide", fixture("python/shop.py")];
  folder.run("exec", "-o", "p.pb.gz", "--", "node", ...program);
  const page = await open(t, ["p.pb.gz"], { folder, fragment: "#library=1" });
  const hueOf = (locator) => locator.first().evaluate((it) => it.style.getPropertyValue("--hue"));
  for (const [language, file] of [
    ["JavaScript", "run.mjs"],
    ["Python", "shop.py"],
  ]) {
    await page.fill("#search", file);
    const hue = await hueOf(page.locator(".frame.found"));
    const inKey = await hueOf(page.locator("#colour-key").getByText(`your ${language}`));
    assert.ok(Math.abs(hue - inKey) <= 18, `${language}: ${hue} and ${inKey}`);
  }
  const colours = await page
    .locator("#colour-key li")
    .evaluateAll((all) => all.map((each) => getComputedStyle(each, "::before").backgroundColor));
  assert.ok(colours.length >= 4);
  assert.equal(new Set(colours).size, colours.length);
});

test("a search finds exactly a line, whether it calls or allocates", async (t) => {
  const page = await open(t, phases);
  assert.deepEqual(await searchByCount(page, "phases.c:19"), [1000, 1000]);
  assert.deepEqual(await page.locator(".frame.found").allTextContents(), ["load"]);
  assert.deepEqual(await searchByCount(page, "phases.c:1"), [0, 0]);

  const diff = await open(t, markupDiff);
  assert.deepEqual(await searchByCount(diff, "tokenizer.mbt:52"), [-836955, -836955]);
});
