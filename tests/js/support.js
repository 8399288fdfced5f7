// Runs the real binary and a real browser. MEMPROFILE names the binary, and CHROMIUM the browser.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { chromium } from "playwright-core";

const root = resolve(import.meta.dirname, "../..");
export const binary = resolve(process.env.MEMPROFILE ?? join(root, "target/debug/memprofile"));
export const fixture = (name) => join(root, "fixtures", name);

/** A folder that is removed when the test ends. */
export function scratch(test) {
  const folder = mkdtempSync(join(tmpdir(), "memprofile-test-"));
  test.after(() => rmSync(folder, { recursive: true }));
  const options = { cwd: folder, encoding: "utf8", env: { ...process.env, NODE_TEST_CONTEXT: undefined, MEMPROFILE_CACHE_DIR: join(root, "target/tmp/cache") } };
  const endsWith = (status, ...words) => {
    const result = spawnSync(binary, words, options);
    assert.equal(result.status, status, result.stdout + result.stderr);
    return result;
  };
  return {
    options,
    endsWith,
    path: (name) => join(folder, name),
    read: (name) => readFileSync(join(folder, name)),
    write: (name, content) => writeFileSync(join(folder, name), content),
    run: (...words) => endsWith(0, ...words),
    summary: (...words) => JSON.parse(endsWith(0, "summary", "--format", "json", ...words).stdout),
  };
}

export function launchBrowser() {
  const onPath = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)));
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  assert.ok(executablePath, "install Chromium, or name it with CHROMIUM");
  return chromium.launch({ executablePath });
}

/** A page on which any error in a script fails the test. */
export async function newPage(test, browser, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, ...options });
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  test.after(async () => {
    await page.close();
    assert.deepEqual(errors, []);
  });
  return page;
}
