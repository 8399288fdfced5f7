// Modules that TinyGo has compiled, from npm, held against TinyGo's own counters and collector.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { withoutCustomSections } from "../../fixtures/tinygo/strip.mjs";
import { fixture, root, scratch } from "./support.js";

const NEWEST = "sh-syntax-tinygo-0.42";
const SHELL = fixture("tinygo/shell.mjs");
const SHELL_MODULE = join(root, "node_modules", NEWEST, "main.wasm");
const LEAKING_MODULE = join(root, "node_modules/@wasm-fmt/gofmt/gofmt.wasm");
const MEBIBYTE = 1 << 20;

const leaks = (folder, ...words) =>
  JSON.parse(folder.run("leaks", "--format", "json", ...words).stdout);

function scriptThatCalls(statements, times, module = SHELL_MODULE) {
  return `require(${JSON.stringify(join(SHELL_MODULE, "../vendors/wasm_exec.cjs"))});
    const go = new Go();
    const bytes = require("fs").readFileSync(${JSON.stringify(module)});
    WebAssembly.instantiate(bytes, go.importObject).then(({ instance }) => {
      go.run(instance);
      const { malloc, free, process: parse } = instance.exports;
      for (let round = 0; round < ${times}; round++) { ${statements} }
    });`;
}

for (const [name, rounds] of [
  [NEWEST, "60"],
  ["sh-syntax-tinygo-0.37", "5"],
]) {
  test(`the totals are the runtime's, and what is live is what its collector keeps, in ${name}`, (t) => {
    const folder = scratch(t);
    const asked = JSON.parse(folder.runProgram("node", SHELL, name, rounds, "ask").stdout);
    const { totals } = folder.summary("--", "node", SHELL, name, rounds);
    assert.deepEqual([totals.alloc_objects, totals.alloc_space], [asked.count, asked.bytes]);
    // The call that forces the collection changes a few blocks itself.
    assert.ok(Math.abs(totals.inuse_objects - asked.kept) <= 3, JSON.stringify([totals, asked]));
    const stripped = folder.summary("--", "node", SHELL, name, rounds, "stripped");
    assert.deepEqual(stripped.totals, totals);
  });

  test(`the peak has a buffer that was dropped before the end, in ${name}`, (t) => {
    const { totals, run } = scratch(t).summary("--", "node", SHELL, name, "40");
    assert.ok(run.peak_at_collections > 3 * MEBIBYTE, `${run.peak_at_collections}`);
    assert.ok(run.peak_at_collections < totals.alloc_space / 2, `${run.peak_at_collections}`);
  });
}

test("leaks names what holds the buffers that each round keeps", (t) => {
  const { sites, classes } = leaks(scratch(t), "--", "node", SHELL, NEWEST, "20", "marked");
  const line = readFileSync(SHELL, "utf8").split("\n").indexOf("  keep(1000);") + 1;
  const keeping = sites.find((site) => site.line === line);
  assert.deepEqual(keeping.held_by, ["a variable used in wasmAlloc.command_export"]);
  assert.equal(keeping.objects, 20 * 4);
  assert.equal(classes.definitely_lost.objects, 0);
  const holders = sites.flatMap((site) => site.held_by);
  assert.ok(holders.includes("goroutine runtime.finalizerRunner"), `${holders}`);
});

test("marks at which garbage is no longer looked for do not count towards growth", (t) => {
  const folder = scratch(t);
  folder.write("app.cjs", scriptThatCalls("free(malloc(5000)); memprofile.mark('round');", 400));
  const { bytes } = leaks(folder, "--", "node", "app.cjs").growth_per_iteration;
  // Hashes in statics keep about one buffer in a hundred.
  assert.ok(bytes < 5000 / 20, `${bytes}`);
});

test("a note gives the garbage that only constants keep", (t) => {
  const folder = scratch(t);
  // Text of three letters and a zero is an address in the first 8 MiB.
  folder.write("app.cjs", scriptThatCalls("free(malloc(1 << 20));", 20));
  const { stderr } = folder.run("exec", "-o", "p.pb.gz", "--", "node", "app.cjs");
  const [, mebibytes] = stderr.match(/also keeps about\s+([\d.]+)\s+MiB\s+of\s+garbage/);
  const { inuse_space: live, alloc_space: all } = folder.summary("p.pb.gz").totals;
  assert.ok(mebibytes >= 1 && live + Math.floor(mebibytes) * MEBIBYTE <= all, stderr);
});

test("under wasmtime, a goroutine holds its stack, and the site is outside the standard library", (t) => {
  const { sites } = leaks(scratch(t), SHELL_MODULE, "--stub", "gojs");
  assert.ok(sites.some((site) => site.held_by.includes("goroutine runtime.run$1")));
  const folder = scratch(t);
  folder.write("app.cjs", scriptThatCalls("parse();", 1, "main.wasm"));
  folder.write("main.wasm", readFileSync(SHELL_MODULE));
  const parsing = folder.summary("--focus", "process", "--", "node", "app.cjs").sites;
  assert.ok(parsing.length > 0);
  for (const site of parsing) {
    assert.doesNotMatch(site.function, /^\(?\*?(strings|bytes|bufio|strconv|runtime)\./);
  }
});

test("with -gc=leaking all stays live, and what the program has dropped is lost", (t) => {
  const folder = scratch(t);
  folder.write("stripped.wasm", withoutCustomSections(readFileSync(LEAKING_MODULE)));
  for (const module of [LEAKING_MODULE, "stripped.wasm"]) {
    const calls = [module, "--invoke", "alloc(100)", "--warmup", "1", "--iterations", "10"];
    assert.match(folder.run("inspect", module).stdout, /no\s+garbage\s+collector/);
    const { totals } = folder.summary(...calls);
    assert.deepEqual([totals.alloc_space, totals.inuse_space], [1000, 1000]);
    const { classes } = leaks(folder, ...calls);
    assert.deepEqual([classes.definitely_lost.bytes, classes.still_reachable.bytes], [900, 100]);
  }
});
