// The page that `memprofile report` writes: its table, and the source that a row shows.
import assert from "node:assert/strict";
import { cpSync, mkdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import {
  areInSight,
  column,
  goBack,
  jsonDebug,
  markup,
  markupDiff,
  open,
  phases,
  rowNames,
} from "./report-page.js";
import { fixture, scratch } from "./support.js";

test("the table sorts, and both the name and the line open the source", async (t) => {
  const page = await open(t, phases);
  await page.click("#sort-alloc_objects");
  assert.deepEqual(await column(page, 3), ["20,000", "2,000", "2"]);
  await page.click("#sort-alloc_objects");
  assert.deepEqual(await column(page, 3), ["2", "2,000", "20,000"]);
  await page.locator("#sites").getByText("layout").click();
  assert.match(await page.textContent(".source mark"), /28 .* free\(malloc\(48\)\)/);
  await page.locator("#sites").getByText("phases.c:16").click();
  assert.match(await page.textContent(".source mark"), /16 .* calloc/);
});

for (const [title, wordsFor] of [
  ["one profile", () => markup],
  ["a diff", () => markupDiff],
  ["long names", (t) => ["--all-frames", ...jsonDebug(t)]],
]) {
  test(`each row shows its name's end and its line at any width: ${title}`, async (t) => {
    const page = await open(t, wordsFor(t));
    await page.locator("#sites .name").first().click();
    for (const width of [390, 600, 640, 960, 1280]) {
      await page.setViewportSize({ width, height: 4000 });
      await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(resolve)));
      assert.ok(
        await areInSight(page.locator("#sites .tail, #sites .opened p:not(:empty)")),
        `${width}`,
      );
      assert.ok((await page.evaluate(() => document.documentElement.scrollWidth)) <= width);
    }
    assert.match(await page.locator("#sites .path .tail").first().textContent(), /^\w+\.\w+:\d+$/);
  });
}

/** A folder with c-phases.wasm in build/, and its source where the module says that it is. */
function projectOfPhases(t) {
  const folder = scratch(t);
  mkdirSync(folder.path("build/src"), { recursive: true });
  cpSync(fixture("native/src/phases.c"), folder.path("build/src/phases.c"));
  cpSync(fixture("native/c-phases.wasm"), folder.path("build/app.wasm"));
  folder.run("build/app.wasm", "-o", "old.pb.gz");
  return folder;
}

test("the source is found beside the module, and not shown once it has changed", async (t) => {
  const folder = projectOfPhases(t);
  const before = await open(t, ["old.pb.gz"], { folder, fragment: "#site=0" });
  assert.match(await before.textContent(".source mark"), /calloc/);
  assert.ok(await areInSight(before.locator(".source mark")));

  folder.write("build/src/phases.c", `\n\n${readFileSync(fixture("native/src/phases.c"))}`);
  const after = await open(t, ["old.pb.gz"], { folder, fragment: "#site=0" });
  assert.match(await after.textContent(".opened"), /The file has changed since this was profiled/);
  assert.equal(await after.locator(".source").count(), 0);
});

test("a site that has vanished never shows a line of the new file", async (t) => {
  const folder = scratch(t);
  mkdirSync(folder.path("src/markup"), { recursive: true });
  for (const side of ["before", "after"]) {
    const module = `markup_${side}.wasm`;
    const map = String(readFileSync(fixture(`moonbit/${module}.map`)));
    folder.write(`${module}.map`, map.replaceAll(`src/markup_${side}/`, "src/markup/"));
    cpSync(fixture(`moonbit/${module}`), folder.path(module));
    cpSync(
      fixture(`moonbit/src/markup_${side}/tokenizer.mbt`),
      folder.path("src/markup/tokenizer.mbt"),
    );
    folder.run(module, "-o", `${side}.pb.gz`);
  }
  const page = await open(t, ["--diff", "before.pb.gz", "after.pb.gz"], { folder });
  await page.locator("#sites .name:has(.gone)").first().click();
  assert.match(await page.textContent(".opened"), /has changed since/);
  assert.equal(await page.locator(".source").count(), 0);
  await page.locator("#sites").getByText("tokenizer.mbt:39").click();
  const lines = String(folder.read("src/markup/tokenizer.mbt")).split("\n");
  assert.equal(await page.textContent(".source mark"), `   39  ${lines[38]}`);

  // With the old version at hand too, each row shows its own.
  mkdirSync(folder.path("old"));
  cpSync(fixture("moonbit/src/markup_before/tokenizer.mbt"), folder.path("old/tokenizer.mbt"));
  const words = ["--diff", "before.pb.gz", "after.pb.gz", "--source", "old"];
  const both = await open(t, words, { folder });
  await both.locator("#sites").getByText("tokenizer.mbt:33").click();
  const oldLines = String(folder.read("old/tokenizer.mbt")).split("\n");
  assert.equal(await both.textContent(".source mark"), `   33  ${oldLines[32]}`);
  await both.locator("#sites").getByText("tokenizer.mbt:30").click();
  assert.ok((await both.textContent(".source")).includes(`   33  ${lines[32]}`));
});

test("a diff names both sides, tags and colours its rows, and says what they hold", async (t) => {
  const page = await open(t, markupDiff);
  assert.match(await page.innerText("#heading"), /^From markup_before\.wasm to markup_after/);
  assert.match(await page.textContent("#sites-caption"), /itself.*a frame includes its callees/);

  assert.equal(await page.textContent("#sort-alloc_space"), "Δ bytes");
  assert.doesNotMatch(await page.textContent("#band-key"), /mbt:/);

  const tagged = (on, tag) => on.locator(`#sites .name:has(.${tag}) .tail`).allTextContents();
  const vanished = ["Cursor::peek", "markup::lower_char"];
  assert.deepEqual([await tagged(page, "gone"), await tagged(page, "new")], [vanished, []]);
  const back = await open(t, ["--diff", ...markupDiff.slice(1).reverse()]);
  assert.deepEqual([await tagged(back, "gone"), await tagged(back, "new")], [[], vanished]);

  const colourOf = (text) =>
    page
      .getByRole("cell", { name: text })
      .first()
      .evaluate((it) => getComputedStyle(it).color);
  const colours = await Promise.all(["-14.3 MiB", "+2.9 MiB", /^14\.3 MiB/].map(colourOf));
  assert.equal(new Set(colours).size, 3);
});

/** Holds a grouping on the page against the same one on the command line, by count. */
async function assertGroupsAgree(page, folder, profile, by) {
  await page.selectOption("#metric", { label: "count" });
  await page.selectOption("#by", by);
  const { sites } = folder.summary(profile, "--by", by, "--sort", "count", "--top", "25");
  assert.deepEqual(
    await column(page, 1),
    sites.map(({ values }) => values.alloc_objects.toLocaleString("en-US")),
  );
  const titles = await page
    .locator("#sites tbody button")
    .evaluateAll((all) => all.map((each) => each.title));
  assert.ok(titles.includes(sites[0].function), String(titles));
}

test("rows by function, type and package are those of the command line", async (t) => {
  const folder = scratch(t);
  folder.run("-o", "p.pb.gz", ...jsonDebug(t));
  const page = await open(t, ["p.pb.gz"], { folder });
  for (const by of ["function", "type", "package"]) {
    await assertGroupsAgree(page, folder, "p.pb.gz", by);
  }
});

test("rows by thread and caller are those of the command line", async (t) => {
  const folder = scratch(t);
  for (const file of ["dlmalloc.js", "dlmalloc.wasm"]) {
    cpSync(fixture(`threads/${file}`), folder.path(file));
  }
  folder.run("exec", "-o", "threads.pb.gz", "--", "node", "dlmalloc.js", "shuffle", "2");
  const threads = await open(t, ["threads.pb.gz"], { folder });
  await assertGroupsAgree(threads, folder, "threads.pb.gz", "thread");

  folder.run("exec", "-o", "calls.pb.gz", "--", "node", fixture("js/wasi.mjs"), phases[0]);
  const calls = await open(t, ["calls.pb.gz"], { folder });
  await assertGroupsAgree(calls, folder, "calls.pb.gz", "caller");
});

test("a long table comes in pages, which miss no row", async (t) => {
  const folder = scratch(t);
  const sizes = Array.from({ length: 230 }, (_, position) => position + 1);
  folder.write(
    "many.wat",
    `(module (memory 1)
      (func $malloc (param i32) (result i32) (i32.const 1024))
      (func $free (param i32))
      ${sizes.map((size) => `(func $f${size} (call $free (call $malloc (i32.const ${size}))))`).join("")}
      (func (export "_start") ${sizes.map((size) => `(call $f${size})`).join("")}))`,
  );
  const page = await open(t, ["many.wat"], { folder });
  assert.equal(await page.textContent("#position"), "1 to 25 of 230");
  const names = [];
  while (await page.isEnabled("#more")) {
    await page.click("#more");
    names.push(...(await rowNames(page)));
  }
  assert.deepEqual(names, sizes.map((size) => `f${size}`).reverse());
  await goBack(page);
  assert.equal(await page.textContent("#position"), "151 to 200 of 230");
});

test("one site is not called sites", async (t) => {
  const page = await open(t, [phases[0], "--focus", "layout"]);
  assert.match(await page.innerText("#totals"), /across 1 site\b/);
  assert.match(await page.textContent("#sites-caption"), /^1 site\./);
});
