//! `memprofile exec`, with a real Node.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{ALLOCATOR, Output, Running, Scratch, assert_has, finish};

/// `work(n)` keeps n bytes. The others call the host, or leave by a trap.
pub const GUEST: &str = r#"
  (table (export "table") 2 funcref) (elem (i32.const 0) $in_table $hands_over)
  (func $hands_over (return_call $work (i32.const 1)))
  (func $work (export "work") (param i32) (drop (call $malloc (local.get 0))) (call $free (call $malloc (i32.const 0))))
  (func $in_table (call $work (i32.const 3)) (call $work (i32.const 4)))
  (func $asks (call $host) (drop (call $malloc (i32.const 20))))
  (func $calls_host (export "calls_host") (call $work (i32.const 10)) (call $asks))
  (func $fails (drop (call $malloc (i32.const 500))) (unreachable))
  (func $traps (export "traps") (call $work (i32.const 0)) (call $fails))"#;
pub const IMPORT: &str = r#"(import "env" "host" (func $host))"#;

const PRELUDE: &str = r#"
  const assert = require("node:assert"), fs = require("node:fs");
  const bytes = fs.readFileSync("guest.wasm");
  let host = () => {};
  const imports = { env: { host: () => host() } };
  const load = () => new WebAssembly.Instance(new WebAssembly.Module(bytes), imports).exports;"#;

pub fn program(script: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write(
        "guest.wasm",
        wat::parse_str(format!("(module {IMPORT} {ALLOCATOR} {GUEST})")).unwrap(),
    );
    scratch.write(
        "app.cjs",
        format!("{PRELUDE}\n(async () => {{ {script} }})();"),
    );
    scratch
}

#[track_caller]
fn exec(scratch: &Scratch, status: i32) -> Output {
    scratch.ends_with(status, "exec -- node app.cjs")
}

fn bytes_by(scratch: &Scratch, label: &str) -> Value {
    let summary = scratch.json("summary", &format!("app.pb.gz --by {label}"));
    summary["sites"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row["function"], row["values"]["alloc_space"]]))
        .collect()
}

#[test]
#[ignore = "needs node"]
fn every_stack_equals_that_under_wasmtime() {
    let scratch = Scratch::new();
    let guests = [
        "c-exact-O2",
        "c-phases",
        "cpp-exact-O0",
        "zig-exact-Debug",
        "go-exact",
        "emscripten-exact-dlmalloc",
    ];
    for guest in guests
        .map(|name| format!("native/{name}"))
        .into_iter()
        .chain(["rust/exact-release".to_owned()])
    {
        scratch.run(&format!(
            "exec --no-js-stacks -o node.pb.gz -- node @js/wasi.mjs @{guest}.wasm"
        ));
        // Go's runtime allocates as its clock and its random numbers make it.
        let focus = if guest.contains("go-") {
            "--focus ^main\\\\.[a-ln-z]"
        } else {
            ""
        };
        let [under_node, under_wasmtime] = ["node.pb.gz", &format!("@{guest}.wasm")]
            .map(|input| scratch.stacks(&format!("{input} {focus}")).summary);
        assert_eq!(under_node["sites"], under_wasmtime["sites"], "{guest}");
        assert_eq!(under_node["run"]["warnings"], json!([]), "{guest}");
    }
}

#[test]
#[ignore = "needs node"]
fn every_way_of_compiling_is_caught_and_instances_stay_apart() {
    let scratch = program(
        r#"const response = () => new Response(bytes, { headers: { "content-type": "application/wasm" } });
        const padded = new Uint8Array([0, ...bytes, 0]);
        const sandbox = require("node:vm").createContext({ bytes, imports });
        class Derived extends WebAssembly.Instance {}
        const instances = [
          new WebAssembly.Instance(new WebAssembly.Module(new DataView(padded.buffer, 1, bytes.length)), imports),
          (await WebAssembly.instantiate(new Uint8Array(bytes).buffer, imports)).instance,
          await WebAssembly.instantiate(await WebAssembly.compile(bytes), imports),
          (await WebAssembly.instantiateStreaming(Promise.resolve(response()), imports)).instance,
          new Derived(await WebAssembly.compileStreaming(response()), imports),
          require("node:vm").runInContext("new WebAssembly.Instance(new WebAssembly.Module(bytes), imports)", sandbox),
        ];
        instances.forEach(({ exports }, position) => exports.work(100 - position));
        const { Worker } = require("node:worker_threads");
        const inWorker = "new WebAssembly.Instance(require('node:worker_threads').workerData, { env: { host() {} } }).exports.work(7)";
        await require("node:events").once(new Worker(inWorker, { eval: true, workerData: new WebAssembly.Module(bytes) }), "exit");
        fs.writeFileSync("env.mjs", "import { work } from './imported.wasm'; work(5);");
        require("node:child_process").execFileSync("node", ["--experimental-wasm-modules", "--no-warnings", "env.mjs"]);"#,
    );
    let imported = format!(
        r#"(module {ALLOCATOR} (func $work (export "work") (param i32) (drop (call $malloc (local.get 0)))))"#
    );
    scratch.write("imported.wasm", wat::parse_str(imported).unwrap());
    assert_has(
        &exec(&scratch, 0).stderr,
        &["guest.wasm#6", "peak of its own"],
    );
    let mut expected: Vec<_> = (0..6)
        .map(|position| json!([format!("guest.wasm#{}", position + 1), 100 - position]))
        .collect();
    expected.extend([json!(["guest.wasm#7", 7]), json!(["imported.wasm#1", 5])]);
    assert_eq!(bytes_by(&scratch, "instance"), json!(expected));
    assert_eq!(
        bytes_by(&scratch, "line"),
        json!([["work", 592], ["work", 5]])
    );
    assert_eq!(
        scratch.json("summary", "app.pb.gz --instance guest.wasm#2")["totals"]["inuse_space"],
        99
    );
}

#[test]
#[ignore = "needs node"]
fn the_program_cannot_tell_that_it_is_profiled() {
    let scratch = program(
        r#"const module = new WebAssembly.Module(bytes), instance = new WebAssembly.Instance(module, imports);
        const failure = async (call) => { try { await call(); } catch (error) { return error.constructor.name; } };
        const refused = new Response(bytes);
        console.log(WebAssembly.Module.imports(module), WebAssembly.Module.exports(module), Object.keys(instance.exports),
          module instanceof WebAssembly.Module, instance.constructor === WebAssembly.Instance, Object.isFrozen(instance.exports),
          await failure(() => new WebAssembly.Module(bytes.subarray(0, 60))), await failure(() => WebAssembly.compile("text")),
          await failure(() => WebAssembly.instantiate(bytes)), await failure(() => WebAssembly.instantiate(bytes, { env: {} })),
          await failure(() => WebAssembly.instantiateStreaming(refused, imports)), refused.bodyUsed, process.listenerCount("SIGINT"));
        instance.exports.table.set(0, instance.exports.work);
        try { instance.exports.traps(); } catch (error) { console.log(error.stack.includes("fails")); }
        const server = require("node:http").createServer((_, answer) => answer.end("fetched")).listen(0, "127.0.0.1");
        await require("node:events").once(server, "listening");
        console.log(await (await fetch(`http://127.0.0.1:${server.address().port}`)).text());
        process.exit();"#,
    );
    assert_eq!(
        exec(&scratch, 0).stdout,
        finish(scratch.program("node").arg("app.cjs"), 0).stdout
    );
    assert_eq!(bytes_by(&scratch, "module"), json!([["[none]", 500]]));
}

#[test]
#[ignore = "needs node"]
fn stacks_stay_right_through_callbacks_traps_exceptions_and_tables() {
    let scratch = program(
        r#"const guest = load();
        for (let i = 0; i < 300000; i++) guest.table.get(0)();
        for (let i = 0; i < 600000; i++) guest.table.get(1)();
        for (let i = 0; i < 3; i++) assert.throws(guest.traps);
        guest.work(6000);
        guest.table.get(0)();
        host = () => { throw new Error(); };
        assert.throws(guest.calls_host);
        guest.table.get(0)();
        host = () => guest.work(70000);
        guest.calls_host();"#,
    );
    exec(&scratch, 0);
    scratch.stacks("app.pb.gz").in_wasm().assert_bytes(&[
        ("in_table;work", 2_100_014),
        ("hands_over;work", 600_000),
        ("traps;work", 0),
        ("traps;fails", 1500),
        ("work", 6000),
        ("calls_host;work", 20),
        ("calls_host;asks;work", 70_000),
        ("calls_host;asks", 20),
    ]);
}

#[test]
#[ignore = "needs node"]
fn an_exception_that_leaves_the_allocator_hides_nothing() {
    let scratch = program(
        "const guest = load(); let calls = 0;
         host = () => { if (calls++) throw new Error(); assert.throws(guest.refused); guest.small(); };
         guest.outer();",
    );
    let guest = format!(
        r#"(module {IMPORT} (memory 1) (func $free (param i32))
          (func $malloc (param i32) (result i32) (if (i32.eq (local.get 0) (i32.const 13)) (then (call $host))) (local.get 0))
          (func $calloc (param i32 i32) (result i32) (call $malloc (local.get 1)))
          (func (export "refused") (drop (call $calloc (i32.const 1) (i32.const 13))))
          (func (export "small") (drop (call $malloc (i32.const 16))))
          (func (export "outer") (call $host) (drop (call $malloc (i32.const 320)))))"#
    );
    scratch.write("guest.wasm", wat::parse_str(guest).unwrap());
    exec(&scratch, 0);
    assert_eq!(scratch.stacks("app.pb.gz").total("alloc_space"), 336);
}

#[test]
#[ignore = "needs node"]
fn a_worker_that_is_terminated_or_outlived_loses_nothing() {
    let scratch = program(
        r#"const { Worker } = require("node:worker_threads"), { once } = require("node:events");
        const script = `const { workerData, parentPort } = require("node:worker_threads");
          new WebAssembly.Instance(workerData, { env: { host() {} } }).exports.work(50); parentPort.postMessage(0); for (;;);`;
        const start = () => new Worker(script, { eval: true, env: {}, workerData: new WebAssembly.Module(bytes) });
        const first = start();
        await once(first, "message");
        await first.terminate();
        await once(start(), "message");
        require("node:vm").runInNewContext("new WebAssembly.Instance(new WebAssembly.Module(bytes), imports).exports.work(3)", { bytes, imports });
        process.exit();"#,
    );
    assert!(!exec(&scratch, 0).stderr.contains("warning"));
    assert_eq!(scratch.stacks("app.pb.gz").total("alloc_space"), 103);
}

#[test]
#[ignore = "needs node"]
fn a_process_that_outlives_the_command_can_still_start_node() {
    let scratch = program("load(); fs.writeFileSync('options', process.env.NODE_OPTIONS);");
    exec(&scratch, 0);
    let mut later = scratch.program("node");
    assert_eq!(
        finish(
            later
                .env("NODE_OPTIONS", scratch.read("options"))
                .args(["-p", "6 * 7"]),
            0
        )
        .stdout,
        "42\n"
    );
}

#[test]
#[ignore = "needs node"]
fn legacy_exceptions_work_and_a_start_function_is_counted() {
    let scratch = program("load().run();");
    let guest = r#"(module (memory 1) (tag $full)
      (func $malloc (param i32) (result i32) (if (i32.eq (local.get 0) (i32.const 13)) (then (throw $full))) (local.get 0))
      (func $calloc (param i32 i32) (result i32) (call $malloc (local.get 1)))
      (func $free (param i32))
      (func $begin (drop (call $malloc (i32.const 16)))) (start $begin)
      (func $run (export "run")
        try (drop (call $calloc (i32.const 1) (i32.const 13))) catch $full (drop (call $malloc (i32.const 32))) end))"#;
    scratch.write("guest.wasm", wat::parse_str(guest).unwrap());
    exec(&scratch, 0);
    scratch
        .stacks("app.pb.gz")
        .in_wasm()
        .assert_bytes(&[("begin", 16), ("run", 32)]);
}

#[test]
#[ignore = "needs node"]
fn a_module_that_cannot_be_profiled_runs_untouched_with_a_warning() {
    let scratch = program(
        "load().work(9); console.log(new WebAssembly.Instance(new WebAssembly.Module(fs.readFileSync('plain.wasm'))).exports.f());",
    );
    let function = r#"(func (export "f") (result i32) (i32.store (i32.const 2000) (i32.const 1)) (i32.const 42))"#;
    scratch.write(
        "plain.wasm",
        wat::parse_str(format!("(module (memory 1) {function})")).unwrap(),
    );
    let output = scratch.run("exec -q -- node app.cjs");
    assert_eq!(output.stdout, "42\n");
    assert_has(
        &output.stderr,
        &["plain.wasm runs untouched", "no allocator"],
    );
    assert_eq!(scratch.stacks("app.pb.gz").total("alloc_space"), 9);
    assert_has(
        &scratch.run("exec --only absent -- node app.cjs").stderr,
        &["warning: no module was profiled"],
    );
}

#[test]
#[ignore = "needs node"]
fn the_status_is_passed_on_and_the_profile_is_whole() {
    let late = "process.on('exit', () => guest.work(2));";
    for (ending, status) in [
        ("throw new Error('boom');", 1),
        ("process.exit(7);", 7),
        ("process.on('exit', () => process.exit(3));", 3),
    ] {
        let scratch = program(&format!(
            "const guest = load(); guest.work(40); {late} {ending}"
        ));
        exec(&scratch, status);
        let summary = scratch.json("summary", "app.pb.gz");
        assert_eq!(
            json!([
                summary["totals"]["alloc_space"],
                summary["run"]["status"],
                summary["run"]["warnings"]
            ]),
            json!([42, status, []])
        );
    }
}

#[test]
#[ignore = "needs node"]
#[cfg(unix)]
fn a_program_that_spins_is_stopped_with_its_events_kept() {
    for (signal, status) in [("INT", 130), ("TERM", 143)] {
        let scratch = program("load().work(40); console.log('ready'); for (;;);");
        let mut command = scratch.command("exec --checkpoint 20ms -- node app.cjs");
        let mut running = Running(
            command
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        BufReader::new(running.0.stdout.as_mut().unwrap())
            .read_line(&mut String::new())
            .unwrap();
        let is_recorded = || {
            scratch.path("app.pb.gz").exists()
                && scratch.stacks("app.pb.gz").total("alloc_space") == 40
        };
        crate::support::eventually(|| is_recorded().then_some(()).ok_or_else(String::new));
        finish(
            scratch
                .program("sh")
                .args(["-c", &format!("kill -{signal} {}", running.0.id())]),
            0,
        );
        assert_eq!(
            (running.0.wait().unwrap().code(), is_recorded()),
            (Some(status), true)
        );
        assert_has(
            &scratch.run("summary app.pb.gz").stdout,
            &["was killed", "may be missing"],
        );
    }
}

#[test]
#[ignore = "needs node"]
fn an_engine_without_multi_memory_gets_a_clear_message() {
    let scratch = program("console.log('ran');");
    // Later versions have no switch for it, so this stands in for the engine of Node 20.
    scratch.write("old.cjs", "WebAssembly.validate = () => false;");
    scratch.write(
        "node.sh",
        "NODE_OPTIONS=\"--require ./old.cjs $NODE_OPTIONS\" exec node \"$@\"",
    );
    scratch.refuses("exec -- sh node.sh app.cjs", &["use Node 22 or later"]);
}

#[test]
fn a_command_that_is_not_there_is_named() {
    Scratch::new().refuses(
        "exec -- no-such-node app.mjs",
        &["no-such-node", "cannot be started"],
    );
}
