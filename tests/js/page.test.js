// A module from `memprofile instrument`, recorded in a browser.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { extname } from "node:path";
import { after, test } from "node:test";
import { fixture, launchBrowser, newPage, scratch } from "./support.js";

const browser = await launchBrowser();
after(() => browser.close());

const TYPES = { ".wasm": "application/wasm", ".js": "text/javascript", ".html": "text/html" };

/** Serves the instrumented modules on loopback, and opens an empty page beside them. */
async function open(t, modules) {
  const folder = scratch(t);
  for (const [name, path] of Object.entries(modules)) {
    folder.run("instrument", fixture(path), "-o", `${name}.wasm`);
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
  const { folder, page } = await open(t, { app: "moonbit/markup_before.wasm" });
  await page.evaluate(async () => {
    const { download } = await import("./app.memprofile.js");
    document.querySelector("button").onclick = () => download();
  });
  await page.evaluate(runMoonBit, "app.wasm");
  const [saved] = await Promise.all([page.waitForEvent("download"), page.click("button")]);
  await saved.saveAs(folder.path(saved.suggestedFilename()));
  assert.doesNotMatch(folder.run("import", "memprofile.recording").stderr, /warning/);
  assert.deepEqual(
    stacks(folder, "memprofile.pb.gz"),
    stacks(folder, fixture("moonbit/markup_before.wasm")),
  );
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
