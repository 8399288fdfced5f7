// The npm package, installed from its tarball: under Vitest, and as a plugin of a real Vite.
import assert from "node:assert/strict";
import { cpSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { createServer } from "vite";
import {
  binary,
  copyPackage,
  fixture,
  ISOLATION,
  launchBrowser,
  newPage,
  root,
  scratch,
} from "./support.js";

const browser = await launchBrowser();
after(() => browser.close());

/** A project with the package, one of the wasm-bindgen packages in pkg/, and our own Vitest. */
function project(t, wasmPackage) {
  const folder = scratch(t);
  folder.write("package.json", '{ "type": "module" }');
  const tarball = folder.runProgram("npm", "pack", "--silent", join(root, "npm")).stdout.trim();
  folder.runProgram("npm", "install", "--offline", "--no-audit", "--omit=peer", tarball);
  for (const name of ["vite", "vitest"]) {
    symlinkSync(join(root, "node_modules", name), folder.path(`node_modules/${name}`));
  }
  copyPackage(wasmPackage, folder.path("pkg"));
  mkdirSync(folder.path("src"));
  return folder;
}

const VITEST = join(root, "node_modules/vitest/vitest.mjs");
const TYPED_TEST = `import { measure } from "memprofile";
import { expect, test } from "vitest";
import { Board } from "../pkg/board.js";

interface Shifts {
  theLinesBelow: true;
}

test("frees what it makes", async () => {
  const { total, isMeasured } = await measure(() => new Board(10).free());
  expect([total.count, total.live]).toEqual([isMeasured ? 2 : 0, 0]);
});

test("forgets one", () => {
  Object.assign(globalThis, { kept: new Board(5) });
});
`;

for (const pool of ["forks", "threads"]) {
  test(`Vitest's ${pool} lose nothing, and have the lines of the TypeScript`, (t) => {
    const folder = project(t, "board-nodejs");
    for (const name of ["one", "two", "three"]) {
      folder.write(`src/${name}.test.ts`, TYPED_TEST);
    }
    const vitest = ["node", VITEST, "run", "--pool", pool];
    folder.runProgram(...vitest);

    folder.write("memprofile.toml", "[total]\ncount = 12\nunfreed = 159");
    assert.doesNotMatch(folder.run("check", "--", ...vitest).stderr, /warning/);
    const leaks = folder.run("leaks", "--format", "json", "--", ...vitest);
    assert.doesNotMatch(leaks.stderr, /warning/);
    const { objects, held_by_host } = JSON.parse(leaks.stdout);
    assert.equal(held_by_host.bytes, 159);
    const lines = objects[0].lines.map(({ file, line }) => `${file.split("/").at(-1)}:${line}`);
    assert.deepEqual(lines.sort(), ["one.test.ts:15", "three.test.ts:15", "two.test.ts:15"]);
  });
}

test("the types describe the package for import and for require", (t) => {
  const folder = project(t, "board-nodejs");
  const use = `import { mark, measure } from "memprofile";
    mark("a");
    measure(async () => 1).then(({ result, total }) => result + total.bytes);
    // @ts-expect-error
    mark(1);
    globalThis.memprofile?.mark();`;
  folder.write(
    "a.mts",
    `${use}\nimport plugin from "memprofile/vite";\nplugin({ args: [] }).name;`,
  );
  folder.write("b.cts", use);
  const flags = ["--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext"];
  folder.runProgram(join(root, "node_modules/.bin/tsc"), ...flags, "a.mts", "b.cts");
});

async function startVite(folder, options = { command: binary }) {
  process.env.MEMPROFILE_CACHE_DIR = folder.environment.MEMPROFILE_CACHE_DIR;
  const plugin = await import(pathToFileURL(folder.path("node_modules/memprofile/vite.js")));
  const server = await createServer({
    root: folder.path(""),
    configFile: false,
    logLevel: "silent",
    plugins: [plugin.default(options)],
    optimizeDeps: { noDiscovery: true },
    server: { host: "127.0.0.1", port: 0, watch: null, headers: ISOLATION },
  });
  await server.listen();
  return server;
}

/** Loads the report until its table of leaks has a text. The page sends its events on a timer. */
async function leaksInReport(report, url, text) {
  for (let tries = 0; ; tries++) {
    const response = await report.goto(`${url}__memprofile/`);
    const shown = response.ok()
      ? await report.locator("#leaks").innerText()
      : await response.text();
    if (shown.includes(text) || tries === 300) {
      return shown;
    }
    await setTimeout(100);
  }
}

test("with the plugin, the report names the line in a page and in its worker", async (t) => {
  const folder = project(t, "board-web");
  folder.write(
    "index.html",
    '<link rel="icon" href="data:,"><script type="module" src="/src/main.ts"></script>',
  );
  folder.write(
    "src/main.ts",
    `import { mark } from "memprofile";
    import init, { Board } from "../pkg/board.js";
    type Shifts =
      | "the lines below";
    await init();
    const board = new Board(4);
    const kept: unknown[] = [board];
    for (let frame = 0; frame < 10; frame++) {
      mark("frame");
      kept.push(board.row(0));
    }
    kept.push(new Worker(new URL("./worker.ts", import.meta.url), { type: "module" }));
    Object.assign(globalThis, { kept });`,
  );
  folder.write(
    "src/worker.ts",
    `import init, { Board } from "../pkg/board.js";
    await init();
    Object.assign(globalThis, { kept: new Board(2) });`,
  );
  const server = await startVite(folder);
  try {
    const [url] = server.resolvedUrls.local;
    const [page, report] = [await newPage(t, browser), await newPage(t, browser)];
    assert.match(await leaksInReport(report, url, ""), /has run no module yet/);

    // A reload starts the figures afresh.
    for (let load = 0; load < 2; load++) {
      await page.goto(url);
      const shown = await leaksInReport(report, url, "worker.ts");
      assert.match(shown, /Forgotten objects: 12 of 12/);
      assert.match(shown, /10\s+0\s+0\s+10\s+← \[anonymous\]\s+src\/main\.ts:10/);
      assert.match(shown, /src\/worker\.ts:3/);
      assert.match(shown, /each round leaves 28 B in 2 blocks/);
    }
    const profile = await fetch(`${url}__memprofile/profile.pb.gz`);
    folder.write("page.pb.gz", await profile.bytes());
    assert.equal(
      folder.summary("page.pb.gz", "--module", "board_bg.wasm").totals.alloc_objects,
      24,
    );
  } finally {
    await server.close();
  }
});

test("with the plugin, threads need no change even if Vite never sees their worker", async (t) => {
  const folder = project(t, "board-web");
  cpSync(fixture("threads"), folder.path("public"), { recursive: true });
  folder.write(
    "index.html",
    `<link rel="icon" href="data:,">
    <script>var Module = { arguments: ["shuffle", "1"], print: (text) => (window.printed = text) };</script>
    <script src="/dlmalloc.js"></script>`,
  );
  const server = await startVite(folder);
  try {
    const [url] = server.resolvedUrls.local;
    const page = await newPage(t, browser);
    await page.goto(url);
    const printed = await (await page.waitForFunction("window.printed")).jsonValue();
    let totals;
    // The page sends its events on a timer.
    for (let tries = 0; totals?.inuse_space !== 0 && tries < 100; tries++) {
      await setTimeout(200);
      const profile = await fetch(`${url}__memprofile/profile.pb.gz`);
      folder.write("page.pb.gz", await profile.bytes());
      const summary = folder.summary("page.pb.gz", "--focus", "replace_block");
      totals = summary.totals.alloc_objects > 0 ? summary.totals : undefined;
    }
    assert.equal(`${totals.alloc_objects} ${totals.alloc_space}`, printed);
  } finally {
    await server.close();
  }
});

test("the plugin says so if the program is not installed", async (t) => {
  const folder = project(t, "board-web");
  await assert.rejects(startVite(folder, { command: "no-such-program" }), /install memprofile/);
});
