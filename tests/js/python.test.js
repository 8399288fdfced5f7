// The lines of Python in real builds of Pyodide, held against tracemalloc.
import assert from "node:assert/strict";
import { test } from "node:test";
import { fixture, scratch } from "./support.js";

const SHOP = "/home/pyodide/shop.py";

function profile(folder, pyodide, ...words) {
  const program = [fixture("python/run.mjs"), pyodide, fixture("python/shop.py"), ...words];
  return folder.run("exec", "-o", "p.pb.gz", "--", "node", ...program);
}

function liveByLine(folder) {
  const live = {};
  for (const { file, line, values } of folder.summary("p.pb.gz", "--top", "1000").sites) {
    live[`${file}:${line}`] = (live[`${file}:${line}`] ?? 0) + values.inuse_space;
  }
  return live;
}

for (const pyodide of ["pyodide", "pyodide-python-3.13"]) {
  test(`each line holds what tracemalloc says, in ${pyodide}`, (t) => {
    const folder = scratch(t);
    const traced = Object.entries(JSON.parse(profile(folder, pyodide, "trace").stdout));
    assert.ok(traced.length >= 29);
    // tracemalloc leaves out its own records, which it makes on the lines that it traces.
    const inSameRun = liveByLine(folder);
    for (const [place, bytes] of traced) {
      const excess = inSameRun[place] - bytes;
      assert.ok(excess >= 0 && excess < 4096, `${place}: ${excess}`);
    }
    const { stderr } = profile(folder, pyodide);
    const alone = liveByLine(folder);
    assert.deepEqual(
      traced.map(([place]) => [place, alone[place]]),
      traced,
    );
    assert.doesNotMatch(stderr, /frames cut|pymalloc|no lines of Python/);
  });
}

test("stacks pass over the interpreter and the library, unless all frames are asked for", (t) => {
  const folder = scratch(t);
  profile(folder, "pyodide");
  const sites = (...words) => folder.summary("p.pb.gz", "--top", "1000", ...words).sites;
  const named = ({ function: name, line }) => `${name}:${line}`;

  const [sorting] = sites("--by", "stack", "--focus", "größe");
  assert.deepEqual([sorting, ...sorting.callers].map(named), [
    "größe:34",
    "work:50",
    "<module>:84",
    "<module>:1",
    "[anonymous]:8",
  ]);
  // The line also builds the text, which is more bytes, but keeps only what `loads` has made.
  const parsing = sites("--sort", "live").find(({ file, line }) => file === SHOP && line === 62);
  assert.equal(parsing.via, "loads");
  const loop = sites().find(({ file, line }) => file === SHOP && line === 64);
  assert.equal(loop.max_live.bytes, 20_017);

  const [whole] = sites("--by", "stack", "--focus", "größe", "--all-frames");
  const functions = whole.callers.map((frame) => frame.function);
  const evaluator = "_PyEval_EvalFrameDefault";
  const inOrder = functions.filter((name) => [evaluator, "größe", "work"].includes(name));
  assert.deepEqual(inOrder.slice(0, 4), [evaluator, "größe", evaluator, "work"]);
});

test("JavaScript and Python that call each other are in order", (t) => {
  const folder = scratch(t);
  folder.run(
    "exec",
    "--all-js-stacks",
    "-o",
    "p.pb.gz",
    "--",
    "node",
    fixture("python/callbacks.mjs"),
  );
  const top = (...words) => folder.summary("p.pb.gz", "--focus", "^keep$", ...words).sites[0];
  const site = top("--by", "stack");
  assert.deepEqual(
    [site, ...site.callers].map((frame) => frame.function),
    ["keep", "relay", "start", "main", "[anonymous]"],
  );
  assert.equal(top("--by", "package").function, "[program]");
});

test("an older Python gets a note, and the frames of its C", (t) => {
  const folder = scratch(t);
  const { stderr } = profile(folder, "pyodide-python-3.12");
  assert.match(stderr, /stacks show no lines of Python, since this CPython is older than 3\.13/);
  const { sites, totals } = folder.summary("p.pb.gz", "--all-frames", "--top", "10000");
  assert.ok(totals.alloc_objects > 10_000);
  assert.ok(sites.every(({ file }) => !file.endsWith(".py")));
});
