// A module from `memprofile instrument`, recorded in a browser.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { extname, join } from "node:path";
import { after, test } from "node:test";
import { gunzipSync } from "node:zlib";
import { copyPackage, fixture, launchBrowser, newPage, root, scratch } from "./support.js";

const browser = await launchBrowser();
after(() => browser.close());

const TYPES = {
  ".map": "application/json",
  ".wasm": "application/wasm",
  ".js": "text/javascript",
  ".html": "text/html",
};

/** Serves the instrumented modules on loopback, and opens an empty page beside them. */
async function open(t, modules, flags = []) {
  const folder = scratch(t);
  for (const [name, path] of Object.entries(modules)) {
    folder.run("instrument", fixture(path), "-o", `${name}.wasm`, ...flags);
  }
  folder.write("index.html", '<link rel="icon" href="data:,"><button>Save</button>');
  const server = createServer(({ url }, answer) =>
    answer.setHeader("content-type", TYPES[extname(url)]).end(folder.read(url)),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  const page = await newPage(t, browser);
  await page.goto(`http://127.0.0.1:${server.address().port}/index.html`);
  return { folder, page };
}

/** Runs in the page. The guest prints by characters, and runs from its start function. */
async function runMoonBit(name) {
  const { instance } = await WebAssembly.instantiateStreaming(fetch(name), {
    spectest: { print_char() {} },
  });
  instance.exports._start();
}

/** The figures of each whole stack in a profile or a module. */
function stacks(folder, input) {
  return folder.summary(input, "--by", "stack", "--all-frames").sites;
}

test("a downloaded recording gives the figures that wasmtime does", async (t) => {
  const { folder, page } = await open(t, { app: "moonbit/markup_before.wasm" }, ["--no-js-stacks"]);
  await page.evaluate(async () => {
    const { download } = await import("./app.memprofile.js");
    document.querySelector("button").onclick = () => download();
  });
  await page.evaluate(runMoonBit, "app.wasm");
  const [saved] = await Promise.all([page.waitForEvent("download"), page.click("button")]);
  await saved.saveAs(folder.path(saved.suggestedFilename()));
  assert.equal(folder.read("memprofile.recording").readUInt32LE(4), 3, "the version");
  assert.doesNotMatch(folder.run("import", "memprofile.recording").stderr, /warning/);
  assert.deepEqual(
    stacks(folder, "memprofile.pb.gz"),
    stacks(folder, fixture("moonbit/markup_before.wasm")),
  );
});

/** Imports what the page has recorded of `app.wasm`, and gives its summary with the notes. */
async function importRecording({ folder, page }) {
  const bytes = await page.evaluate(async () => {
    const { recording } = await import("./app.memprofile.js");
    return Array.from(new Uint8Array(await recording().arrayBuffer()));
  });
  folder.write("app.recording", Buffer.from(bytes));
  const { stderr } = folder.run("import", "app.recording", "-o", "app.pb.gz");
  return { stderr, ...folder.summary("app.pb.gz") };
}

/** Runs in the page, with just enough of WASI for Go to start. */
async function runGoServer() {
  await import("./app.memprofile.js");
  const BAD_DESCRIPTOR = 8;
  const answers = {
    fd_prestat_get: () => BAD_DESCRIPTOR,
    clock_time_get(_clock, _precision, address) {
      new DataView(exports.memory.buffer).setBigUint64(address, 1n << 60n, true);
    },
  };
  const wasi = new Proxy(answers, { get: (known, name) => known[name] ?? (() => 0) });
  const imports = { wasi_snapshot_preview1: wasi };
  const { exports } = (await WebAssembly.instantiateStreaming(fetch("app.wasm"), imports)).instance;
  exports._initialize();
  exports.handle();
}

test("Go's live figures say that they hold garbage, and there is no peak before a collection", async (t) => {
  const source = scratch(t);
  source.write("go.wasm", gunzipSync(readFileSync(fixture("go/server.wasm.gz"))));
  const opened = await open(t, { app: source.path("go.wasm") });
  await opened.page.evaluate(runGoServer);
  const { stderr, totals, run } = await importRecording(opened);
  assert.match(stderr, /live figures include garbage/);
  assert.equal(totals.inuse_space, totals.alloc_space);
  assert.equal(run.peak_at_collections, null);
});

test("TinyGo gets only the allocated figures, and a note says so", async (t) => {
  const shell = join(root, "node_modules/sh-syntax-tinygo-0.37");
  const opened = await open(t, { app: join(shell, "main.wasm") });
  await opened.page.addScriptTag({ path: join(shell, "vendors/wasm_exec.cjs") });
  await opened.page.evaluate(async () => {
    await import("./app.memprofile.js");
    const go = new globalThis.Go();
    const { instance } = await WebAssembly.instantiateStreaming(fetch("app.wasm"), go.importObject);
    go.run(instance);
    instance.exports.wasmAlloc(1 << 20);
  });
  const { stderr, totals } = await importRecording(opened);
  assert.match(stderr, /live, peak and temporary figures are left out/);
  assert.deepEqual(Object.keys(totals), ["alloc_objects", "alloc_space"]);
  assert.ok(totals.alloc_space > 1 << 20);
});

test("a stream keeps nothing, and several modules share it", async (t) => {
  const { folder, page } = await open(t, {
    kinds: "moonbit/kinds.wasm",
    glue: "rust/bindgen.wasm",
  });
  await page.evaluate(async () => {
    globalThis.pieces = [];
    const { stream } = await import("./kinds.memprofile.js");
    stream((piece) => globalThis.pieces.push(piece));
  });
  await page.evaluate(runMoonBit, "kinds.wasm");
  const { kept, bytes } = await page.evaluate(async () => {
    const { recording } = await import("./glue.memprofile.js");
    const response = await fetch("glue.wasm");
    const module = new WebAssembly.Module(await response.arrayBuffer());
    const imports = { wbg: { __wbindgen_init_externref_table() {} } };
    for (const size of [5, 60]) {
      new WebAssembly.Instance(module, imports).exports.__wbindgen_malloc(size, 1);
    }
    const kept = recording().size;
    const sent = await new Blob(globalThis.pieces).arrayBuffer();
    return { kept, bytes: [...new Uint8Array(sent)] };
  });
  assert.equal(kept, 0);
  folder.write("all.recording", Buffer.from(bytes));
  assert.doesNotMatch(folder.run("import", "all.recording").stderr, /warning/);
  const total = (...rest) => folder.summary(...rest).totals.alloc_space;
  assert.deepEqual(
    [1, 2].map((number) => total("all.pb.gz", "--instance", `bindgen.wasm#${number}`)),
    [5, 60],
  );
  assert.equal(total("all.pb.gz", "--module", "kinds.wasm"), total(fixture("moonbit/kinds.wasm")));
});

/** The class, the live objects and the line of each row of `leaks`. */
function forgotten(folder, recording) {
  assert.doesNotMatch(folder.run("import", recording, "-o", "app.pb.gz").stderr, /warning/);
  const { objects } = JSON.parse(folder.run("leaks", "app.pb.gz", "--format", "json").stdout);
  return objects.map(({ class: name, live, lines: [at] }) => [name, live, `${at.file}:${at.line}`]);
}

/** Opens a page beside the wasm-bindgen package, whose glue imports the script for its `mark`. */
async function openBoard(t) {
  const { folder, page } = await open(t, { board_bg: "js/board-web/board_bg.wasm" });
  copyPackage("board-web", folder.path("pkg"));
  const glue = String(folder.read("pkg/board.js"));
  folder.write("board.js", glue.replace("'memprofile'", "'./board_bg.memprofile.js'"));
  return { folder, page };
}

async function saveDownload(folder, page, start) {
  const [saved] = await Promise.all([page.waitForEvent("download"), start()]);
  await saved.saveAs(folder.path(saved.suggestedFilename()));
  return saved.suggestedFilename();
}

test("a page's stacks go through a callback and a source map, and its marks count", async (t) => {
  const { folder, page } = await openBoard(t);
  folder.write(
    "app.js",
    `import init, { Board } from "./board.js";
    await init();
    const board = globalThis.board = new Board(3);
    memprofile.mark("rows");
    board.each_row({ visit: (index) => (board[index] = board.row(index)) });
    memprofile.download();
    //# sourceMappingURL=app.map`,
  );
  // The third line comes from line 11, and the fifth from line 21.
  const map = { version: 3, sources: ["src/app.ts"], names: [], mappings: ";;AAUA;;AAUA" };
  folder.write("app.map", JSON.stringify(map));
  const start = () => page.addScriptTag({ url: "app.js", type: "module" });
  assert.deepEqual(forgotten(folder, await saveDownload(folder, page, start)), [
    ["Row", 3, "src/app.ts:21"],
    ["Board", 1, "src/app.ts:11"],
  ]);
  const [rows] = folder.summary("app.pb.gz", "--phase", "rows", "--by", "stack").sites;
  assert.deepEqual([rows.function, rows.callers.length], ["visit", 1]);
});

test("a finalizer is told from a free even if the glue was loaded before the script", (t) => {
  const folder = scratch(t);
  copyPackage("board-bundler", folder.path("pkg"));
  folder.run("instrument", fixture("js/board-bundler/board_bg.wasm"), "-o", "pkg/board_bg.wasm");
  folder.write(
    "app.mjs",
    `import { writeFileSync } from "node:fs";
    import { setTimeout } from "node:timers/promises";
    import { Board } from "./pkg/board.js";
    (() => [new Board(2), new Board(2), new Board(2).free()])();
    for (let round = 0; round < 5; round++) {
      gc();
      await setTimeout(5);
    }
    new Board(2).free();
    writeFileSync("app.recording", await memprofile.recording().bytes());`,
  );
  folder.runProgram("node", "--expose-gc", "--experimental-wasm-modules", "app.mjs");
  folder.run("import", "app.recording");
  const [board] = JSON.parse(folder.run("leaks", "app.pb.gz", "--format", "json").stdout).objects;
  assert.deepEqual([board.made, board.freed, board.finalized], [4, 2, 2]);
});

test("a module worker downloads its recording through its page", async (t) => {
  const { folder, page } = await openBoard(t);
  folder.write(
    "worker.js",
    `import init, { Board } from "./board.js";
    await init();
    globalThis.board = new Board(3);
    memprofile.download("worker.recording").catch((error) => postMessage(error.message));`,
  );
  const start = () =>
    page.evaluate(() => {
      const worker = new Worker("worker.js", { type: "module" });
      globalThis.said = new Promise((resolve) => worker.addEventListener("message", resolve));
    });
  await start();
  assert.match(await page.evaluate(async () => (await globalThis.said).data), /in the page too/);

  await page.evaluate(async () => void (await import("./board_bg.memprofile.js")));
  const recording = await saveDownload(folder, page, start);
  assert.deepEqual(forgotten(folder, recording), [["Board", 1, "worker.js:3"]]);
});

test("a classic worker loads the classic script", async (t) => {
  const { folder, page } = await open(t, { app: "rust/bindgen.wasm" });
  folder.write(
    "worker.js",
    `importScripts("app.memprofile.classic.js");
    const imports = { wbg: { __wbindgen_init_externref_table() {} } };
    WebAssembly.instantiateStreaming(fetch("app.wasm"), imports).then(({ instance }) => {
      instance.exports.__wbindgen_malloc(70, 1);
      memprofile.download();
    });`,
  );
  await page.addScriptTag({ url: "app.memprofile.classic.js" });
  const start = () => page.evaluate(() => void new Worker("worker.js"));
  folder.run("import", await saveDownload(folder, page, start));
  const [site] = folder.summary("memprofile.pb.gz").sites;
  assert.deepEqual([site.file, site.line, site.values.inuse_space], ["worker.js", 4, 70]);
});
