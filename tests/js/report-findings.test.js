// The page that `memprofile report` writes: its charts, its advice and its leaks.
import assert from "node:assert/strict";
import { test } from "node:test";
import { areInSight, markup, open, phases } from "./report-page.js";
import { scratch } from "./support.js";

test("the charts have the peak, the sizes and each mark's whole name", async (t) => {
  const page = await open(t, phases);
  assert.match(await page.textContent("#timeline"), /peak 1\.1 MiB/);
  await page.getByLabel("up to 64 B").hover();
  assert.equal(await page.textContent("#sizes-reading"), "up to 64 B: 20,000 in 937.5 KiB");

  for (const width of [1280, 390]) {
    await page.setViewportSize({ width, height: 2000 });
    await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(resolve)));
    const labels = page.locator("#timeline .mark-label");
    assert.deepEqual(await labels.allTextContents(), ["load", "parse", "layout"]);
    const chart = await page.locator("#timeline svg").boundingBox();
    const boxes = await Promise.all((await labels.all()).map((label) => label.boundingBox()));
    for (const [position, { x, y, width }] of boxes.entries()) {
      assert.ok(x >= chart.x && x + width <= chart.x + chart.width + 2);
      const later = boxes.slice(position + 1);
      assert.ok(later.every((other) => other.y !== y || other.x >= x + width));
    }
  }
});

/** `plateau` holds 1 MB from the start, while `ramp` adds 100 bytes among many temporaries. */
const RAMP_AND_PLATEAU = `(module (memory 100)
  (global $next (mut i32) (i32.const 1024))
  (func $malloc (param $size i32) (result i32)
    (if (i32.eq (local.get $size) (i32.const 8)) (then (return (i32.const 512))))
    (global.get $next)
    (global.set $next (i32.add (global.get $next) (local.get $size))))
  (func $free (param i32))
  (func $plateau (drop (call $malloc (i32.const 1000000))))
  (func $ramp (drop (call $malloc (i32.const 100))))
  (func $churn (local $turn i32)
    (loop $again
      (call $free (call $malloc (i32.const 8)))
      (local.set $turn (i32.add (local.get $turn) (i32.const 1)))
      (br_if $again (i32.lt_u (local.get $turn) (i32.const 50)))))
  (func (export "_start") (local $round i32)
    (call $plateau)
    (loop $again
      (call $ramp)
      (call $churn)
      (local.set $round (i32.add (local.get $round) (i32.const 1)))
      (br_if $again (i32.lt_u (local.get $round) (i32.const 20000))))))`;

test("the stacked chart tells a ramp from a plateau, and its key leads to the site", async (t) => {
  const folder = scratch(t);
  folder.write("app.wat", RAMP_AND_PLATEAU);
  const page = await open(t, ["app.wat"], { folder });
  assert.deepEqual(await page.locator("#band-key .link").allTextContents(), ["ramp", "plateau"]);

  // A band's corners go along its top, and back along its bottom.
  const [ramp, plateau] = await page.locator(".band").evaluateAll((all) =>
    all.map((band) => {
      const heights = [...band.points].map(({ y }) => y);
      const top = heights.slice(0, heights.length / 2);
      return top.map((y, at) => Math.round(heights.at(-1 - at) - y));
    }),
  );
  assert.deepEqual(
    ramp,
    ramp.toSorted((a, b) => a - b),
  );
  assert.ok(new Set(ramp).size > 10);
  assert.ok(Math.abs(ramp.at(-1) - 2 * plateau.at(-1)) <= 1);
  assert.deepEqual([...new Set(plateau.filter((height) => height > 0))], [plateau.at(-1)]);

  const chart = await page.locator("#timeline").boundingBox();
  await page.mouse.move(chart.x + chart.width - 1, chart.y + 50);
  assert.match(await page.innerText("#band-key"), /ramp ≈ 1\.9 MiB\s+plateau ≈ 976\.6 KiB/);
  await page.locator("#band-key").getByText("plateau").click();
  assert.equal(await page.textContent(".opened .name"), "plateau");
});

test("advice comes before the charts, and leads to its site", async (t) => {
  const page = await open(t, markup, { viewport: { width: 1280, height: 700 } });
  const first = page.locator("#advice li").first();
  assert.ok(await areInSight(first));
  assert.ok((await first.boundingBox()).y < (await page.locator("#charts").boundingBox()).y);
  const [place] = (await first.textContent()).match(/\w+\.mbt:\d+/);

  await page.fill("#search", "no such name");
  await first.getByRole("button").click();
  assert.ok((await page.textContent(".opened .path")).endsWith(place));
  assert.ok(await areInSight(page.locator(".source mark")));
});

test("who holds a leak is a path from its root, whose steps lead to their sites", async (t) => {
  const page = await open(t, phases);
  assert.match(await page.textContent("#leaks"), /Still reachable: 1\.0 MiB/);
  assert.match(await page.textContent("#advice"), /^Still held: rows reaches 976\.6 KiB/);
  await page.getByText("Show the leaks").click();
  assert.ok(await areInSight(page.locator("#leaks-section h2")));
  const path = page.locator(".held").first().locator("li");
  assert.deepEqual(await path.allTextContents(), [
    "rows",
    "new_row phases.c:16 976.6 KiB in 1,000 blocks",
  ]);
  await path.getByRole("button").click();
  assert.match(await page.textContent(".source mark"), /calloc/);
});

test("the findings on leaks show their lines on a narrow page", async (t) => {
  const page = await open(t, phases, { viewport: { width: 390, height: 4000 } });
  assert.ok(await areInSight(page.locator("#leaks, #memory").getByText(/phases\.c:16$/)));
});
