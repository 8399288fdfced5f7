// Threads that share a memory, in a page with cross-origin isolation.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { extname } from "node:path";
import { after, test } from "node:test";
import { fixture, ISOLATION, launchBrowser, newPage, scratch } from "./support.js";

const browser = await launchBrowser();
after(() => browser.close());

const TYPES = { ".wasm": "application/wasm", ".js": "text/javascript", ".html": "text/html" };

async function open(t, folder, body) {
  folder.write("index.html", `<link rel="icon" href="data:,">${body}`);
  const server = createServer(({ url }, answer) =>
    answer
      .writeHead(200, { ...ISOLATION, "content-type": TYPES[extname(url)] })
      .end(folder.read(url)),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  const page = await newPage(t, browser);
  await page.goto(`http://127.0.0.1:${server.address().port}/index.html`);
  return page;
}

/** Runs one of the Emscripten builds, with the line in its glue that the manual gives. */
async function runModel(t, build, words) {
  const folder = scratch(t);
  folder.run("instrument", fixture(`threads/${build}.wasm`), "-o", `${build}.wasm`);
  const loader = `globalThis.importScripts?.("${build}.memprofile.classic.js");`;
  folder.write("glue.js", `${loader}\n${readFileSync(fixture(`threads/${build}.js`))}`);
  const page = await open(
    t,
    folder,
    `<script src="${build}.memprofile.classic.js"></script>
    <script>
      var Module = { arguments: ${JSON.stringify(words)} };
      Module.print = (text) => (window.printed = text);
      Module.onExit = () => (window.hasExited = true);
    </script>
    <script src="glue.js"></script>`,
  );
  await page.waitForFunction("window.hasExited");
  return { folder, page };
}

/** Downloads and imports the recording, which must be whole. */
async function importRecording(folder, page) {
  const download = () => page.evaluate("memprofile.download()");
  const [saved] = await Promise.all([page.waitForEvent("download"), download()]);
  await saved.saveAs(folder.path("page.recording"));
  assert.doesNotMatch(folder.run("import", "page.recording").stderr, /warning/);
}

for (const build of ["dlmalloc", "mimalloc-stripped"]) {
  test(`a page's workers feed one exact recording, with ${build}`, async (t) => {
    const { folder, page } = await runModel(t, build, ["shuffle", "2"]);
    await importRecording(folder, page);
    const { totals, sites, unfiltered_totals } = folder.summary(
      ...["page.pb.gz", "--focus", "replace_block", "--by", "thread"],
    );
    assert.equal(`${totals.alloc_objects} ${totals.alloc_space}`, await page.evaluate("printed"));
    assert.equal(totals.inuse_space, 0);
    assert.equal(sites.length, 4);
    assert.equal(Math.floor(unfiltered_totals.peak_space / 2 ** 22), 1);
  });
}

test("workers that are terminated while blocked or busy lose nothing", async (t) => {
  const { folder, page } = await runModel(t, "dlmalloc", ["linger"]);
  await importRecording(folder, page);
  assert.equal(folder.summary("page.pb.gz", "--focus", "keep_block").totals.inuse_space, 1000);
});

test("a worker's workers reach the page, and the program sees only its own messages", async (t) => {
  const folder = scratch(t);
  folder.run("instrument", fixture("formats/recording-v3.wasm"), "-o", "app.wasm");
  folder.write(
    "worker.js",
    `import "./app.memprofile.js";
    const compiled = WebAssembly.compileStreaming(fetch("app.wasm"));
    onmessage = async ({ data }) => {
      const memory = data.memory ?? new WebAssembly.Memory({ initial: 16, maximum: 32, shared: true });
      const { exports } = await WebAssembly.instantiate(await compiled, { env: { memory } });
      if (data.memory) {
        exports.free(2048);
        exports.malloc(7);
        postMessage(Object.keys(data));
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
      }
      globalThis.kept = [exports, exports.malloc(10)];
      const inner = new Worker("worker.js", { type: "module" });
      inner.onmessage = (event) => postMessage(event.data);
      inner.postMessage({ memory });
    };`,
  );
  const page = await open(
    t,
    folder,
    `<script type="module">
      import "./app.memprofile.js";
      const worker = new Worker("worker.js", { type: "module" });
      worker.onmessage = ({ data }) => (window.heard = [...(window.heard ?? []), data]);
      worker.postMessage({});
    </script>`,
  );
  await page.waitForFunction("window.heard");
  await importRecording(folder, page);
  assert.deepEqual(await page.evaluate("heard"), [["memory"]]);
  const { sites, totals } = folder.summary("page.pb.gz", "--by", "caller", "--sort", "live");
  assert.deepEqual([totals.alloc_space, totals.inuse_space, totals.peak_space], [17, 7, 10]);
  assert.equal(sites[0].function, "worker.js:8");
});
