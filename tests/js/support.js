// Runs the real binary and a real browser. MEMPROFILE names the binary. TEST_BROWSER is `chromium`,
// which is the default, or `firefox`. CHROMIUM and FIREFOX name those, if they are not on the PATH.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { chromium, firefox } from "playwright-core";

export const root = resolve(import.meta.dirname, "../..");
export const binary = resolve(process.env.MEMPROFILE ?? join(root, "target/debug/memprofile"));

/** The path of a file in fixtures/. */
export function fixture(name) {
  return resolve(root, "fixtures", name);
}

/** Copies one of the packages in fixtures/js/. */
export function copyPackage(name, folder) {
  cpSync(fixture(`js/${name}`), folder, { recursive: true });
}

/** A folder to run memprofile in, which is removed when the test ends. */
export function scratch(test) {
  const folder = mkdtempSync(join(tmpdir(), "memprofile-test-"));
  test.after(() => rmSync(folder, { recursive: true }));
  const options = {
    cwd: folder,
    encoding: "utf8",
    env: {
      ...process.env,
      NODE_TEST_CONTEXT: undefined,
      MEMPROFILE_CACHE_DIR: join(root, "target/tmp/cache"),
    },
  };

  /** Runs a program, which must succeed. */
  function runProgram(program, ...words) {
    const result = spawnSync(program, words, options);
    assert.equal(result.status, 0, result.stdout + result.stderr);
    return result;
  }
  const run = (...words) => runProgram(binary, ...words);

  return {
    path: (name) => join(folder, name),
    read: (name) => readFileSync(join(folder, name)),
    write: (name, content) => writeFileSync(join(folder, name), content),
    environment: options.env,
    runProgram,
    run,
    summary: (...words) => JSON.parse(run("summary", "--format", "json", ...words).stdout),
  };
}

/** The path of the first of some programs on the PATH, if there is one. */
function findProgram(names) {
  const folders = process.env.PATH.split(delimiter);
  const paths = names.flatMap((name) => folders.map((folder) => join(folder, name)));
  return paths.find(existsSync);
}

/** The headers without which a page cannot share a memory. */
export const ISOLATION = {
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-embedder-policy": "require-corp",
};

export function launchBrowser() {
  if (process.env.TEST_BROWSER === "firefox") {
    const executablePath = process.env.FIREFOX ?? findProgram(["firefox", "firefox-esr"]);
    assert.ok(executablePath, "install Firefox, or name it with FIREFOX");
    // This channel drives Firefox as it is shipped, and not Playwright's own build. From 1.65 on,
    // Playwright sends it a command that Firefox 157 still lacks, so package.json stays below that.
    return firefox.launch({ channel: "moz-firefox", executablePath });
  }
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const executablePath = process.env.CHROMIUM ?? findProgram(names);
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
