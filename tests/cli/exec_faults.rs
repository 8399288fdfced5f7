//! `exec` when something goes wrong: the program never hangs, and no loss is silent.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::exec::program;
use crate::support::{ALLOCATOR, Running, Scratch, assert_has, finish};

const START: &str = "const start = (file, given) => new WebAssembly.Instance(new WebAssembly.Module(fs.readFileSync(file)), given).exports;";
/// An allocator that cannot be found, since it has no free and no known name.
const UNKNOWN: &str = r#"(module (memory 1) (global $top (mut i32) (i32.const 1024))
  (func $take (export "take") (param i32) (global.set $top (i32.add (global.get $top) (local.get 0)))))"#;

fn write_module(scratch: &Scratch, name: &str, text: &str) {
    scratch.write(name, wat::parse_str(text).unwrap());
}

/// Runs a shell line under `exec`, with a temporary folder of its own.
fn exec_line(scratch: &Scratch, flags: &str, line: &str) -> Value {
    fs::create_dir_all(scratch.path("tmp")).unwrap();
    let mut command = scratch.command(&format!("exec -o app.pb.gz {flags} -- sh -c"));
    finish(command.arg(line).env("TMPDIR", scratch.path("tmp")), 0);
    scratch.json("summary", "app.pb.gz")
}

fn highest_in_trace(scratch: &Scratch, counter: &str) -> u64 {
    let trace: Value = serde_json::from_str(&scratch.read("trace.json")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap().iter();
    let counted = events.filter(|event| event["name"] == counter);
    counted
        .filter_map(|event| event["args"]["bytes"].as_u64())
        .max()
        .unwrap()
}

#[test]
#[ignore = "needs node"]
fn a_module_that_ran_unprofiled_fails_the_check_until_it_is_left_out_as_the_warning_says() {
    let scratch = program(&format!(
        r#"{START} load().work(9);
        const module = new WebAssembly.Module(fs.readFileSync("unknown.wasm"));
        const script = "new WebAssembly.Instance(require('node:worker_threads').workerData).exports.take(5)";
        if (process.argv[2]) new (require("node:worker_threads").Worker)(script, {{ eval: true, workerData: module }});"#
    ));
    write_module(&scratch, "unknown.wasm", UNKNOWN);
    scratch.write("memprofile.toml", "[total]\nbytes = 9");

    exec_line(&scratch, "", "node app.cjs");
    scratch.run("check app.pb.gz");

    let summary = exec_line(&scratch, "", "node app.cjs instantiate");
    scratch.refuses("check app.pb.gz", &["unknown.wasm runs untouched"]);
    let warning = summary["run"]["warnings"][0].as_str().unwrap();
    let (_, flag) = warning.rsplit_once("pass ").unwrap();
    exec_line(&scratch, flag, "node app.cjs instantiate");
    scratch.run("check app.pb.gz");
}

#[test]
#[ignore = "needs node"]
fn a_side_module_one_with_no_state_and_a_test_runners_own_cost_no_warning() {
    let scratch = program(&format!(
        r#"{START} load().work(9);
        start("side.wasm", {{ env: {{ malloc: () => 8 }} }}).take(1);
        start("pure.wasm").sum(0);
        require("vitest").take(1);"#
    ));
    let import = r#"(module (import "env" "malloc" (func (param i32) (result i32)))"#;
    write_module(&scratch, "side.wasm", &UNKNOWN.replace("(module", import));
    let pure = r#"(module (memory 1) (func (export "sum") (param i32) (i32.store (local.get 0) (i32.const 1))))"#;
    write_module(&scratch, "pure.wasm", pure);
    let embedded = wat::parse_str(UNKNOWN).unwrap();
    scratch.write(
        "node_modules/vitest/index.js",
        format!("module.exports = new WebAssembly.Instance(new WebAssembly.Module(Uint8Array.from({embedded:?}))).exports;"),
    );
    assert_eq!(
        exec_line(&scratch, "", "node app.cjs")["run"]["warnings"],
        json!([])
    );
}

#[test]
#[ignore = "needs node"]
fn a_program_with_no_descriptor_to_spare_or_half_a_character_in_a_path_is_still_exact() {
    let scratch = program(
        r#"try { fs.readFileSync("\ud83d.wasm"); } catch {}
        try { for (;;) fs.openSync("guest.wasm"); } catch {}
        load().work(9);"#,
    );
    let summary = exec_line(&scratch, "", "ulimit -n 64; node app.cjs");
    assert_eq!(summary["run"]["warnings"], json!([]));
    assert_eq!(summary["totals"]["alloc_space"], 9);
}

#[test]
#[ignore = "needs node"]
fn a_cleaned_temporary_folder_stops_no_process_and_is_warned_of() {
    let scratch = program(
        r#"const guest = load();
        for (const name of fs.readdirSync("tmp")) fs.rmSync(`tmp/${name}`, { recursive: true });
        for (let i = 0; i < 300000; i++) guest.work(1);"#,
    );
    let summary = exec_line(&scratch, "", "node app.cjs && node app.cjs");
    assert_eq!(summary["totals"]["alloc_space"], 300_000);
    assert_has(
        &summary["run"]["warnings"].to_string(),
        &["files were removed"],
    );
}

#[test]
#[ignore = "needs node"]
fn a_process_that_gets_no_pipe_runs_on_and_is_warned_of() {
    let scratch = program("load().work(9);");
    // A folder takes the name of the first pipe.
    let line = "mkdir $(echo tmp/memprofile-*)/pipes/1.up; node app.cjs && node app.cjs";
    let summary = exec_line(&scratch, "", line);
    assert_eq!(summary["totals"]["alloc_space"], 9);
    assert_has(
        &summary["run"]["warnings"].to_string(),
        &["no pipe could be made"],
    );
}

#[test]
#[ignore = "needs node"]
fn the_program_runs_to_its_end_after_memprofile_is_killed_and_not_reaped() {
    let scratch = program(
        "const guest = load(); console.log('ready'); fs.readFileSync(0);
         for (let i = 0; i < 1e6; i++) guest.work(0);
         load().work(1); console.log('done');",
    );
    let mut command = scratch.command("exec -q -- node app.cjs");
    command
        .env("TMPDIR", scratch.path(""))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut running = Running(command.spawn().unwrap());
    let mut lines = BufReader::new(running.0.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "ready");
    running.0.kill().unwrap();
    drop(running.0.stdin.take());
    assert_eq!(lines.next().unwrap().unwrap(), "done");
}

#[test]
#[ignore = "needs node"]
fn a_worker_that_is_terminated_while_it_sends_has_each_event_counted_once() {
    let scratch = program(
        r#"const { Worker } = require("node:worker_threads");
        const script = `const { workerData: { module, calls }, parentPort } = require("node:worker_threads");
          const { work } = new WebAssembly.Instance(module, { env: { host() {} } }).exports;
          parentPort.postMessage(0); for (;;) { work(1); calls[0]++; }`;
        const calls = new Int32Array(new SharedArrayBuffer(4)), module = new WebAssembly.Module(bytes);
        for (let i = 0; i < 5; i++) {
          const worker = new Worker(script, { eval: true, workerData: { module, calls } });
          await require("node:events").once(worker, "message");
          await new Promise((wake) => setTimeout(wake, 30));
          await worker.terminate();
        }
        fs.writeFileSync("calls", String(calls[0]));"#,
    );
    let summary = exec_line(&scratch, "", "node app.cjs");
    assert_eq!(summary["run"]["warnings"], json!([]));
    let calls: i64 = scratch.read("calls").parse().unwrap();
    let recorded = summary["totals"]["alloc_space"].as_i64().unwrap();
    // Each worker may have been stopped inside a call that it had not counted.
    assert!(
        (calls..=calls + 5).contains(&recorded),
        "{calls} calls, {recorded} recorded"
    );
}

#[test]
#[ignore = "needs node"]
fn the_timeline_forgets_the_instances_of_a_process_that_has_ended() {
    let scratch = program("load().work(1000);");
    let line = "for i in 1 2 3; do node app.cjs; done";
    exec_line(&scratch, "--trace-out trace.json", line);
    assert_eq!(highest_in_trace(&scratch, "peak"), 1000);
    assert_eq!(highest_in_trace(&scratch, "linear memory"), 1 << 16);
}

#[test]
#[ignore = "needs node"]
fn modules_that_are_used_in_turn_have_no_peak_together_under_exec_or_in_a_page() {
    let scratch = program(&format!(
        r#"{START} const page = process.argv[2] && await import("./site.memprofile.js");
        const both = [0, 1].map(() => start(page ? "site.wasm" : "spike.wasm"));
        for (let i = 0; i < 20; i++) both[i % 2].spike();
        if (page) fs.writeFileSync("app.recording", new Uint8Array(await page.recording().arrayBuffer()));"#
    ));
    let spike = r#"(func (export "spike") (call $free (call $malloc (i32.const 1000))))"#;
    write_module(
        &scratch,
        "spike.wasm",
        &format!("(module {ALLOCATOR} {spike})"),
    );
    let at_once = "only 1000 B was seen live at once";
    let summary = exec_line(&scratch, "", "node app.cjs");
    assert_has(&summary["run"]["notes"].to_string(), &[at_once]);

    scratch.run("instrument spike.wasm -o site.wasm");
    finish(scratch.program("node").args(["app.cjs", "page"]), 0);
    let imported = scratch.run("import app.recording -o page.pb.gz");
    assert_has(&imported.stderr, &["Total allocations: 20", at_once]);
}

#[test]
#[ignore = "needs node"]
fn memory_that_the_host_grows_is_counted_in_an_import_and_between_calls() {
    let scratch = program(
        "const guest = load();
         host = () => guest.memory.grow(3); guest.calls_host();
         guest.memory.grow(5); guest.work(1);",
    );
    for flags in ["", "--memory-grow"] {
        let summary = exec_line(&scratch, flags, "node app.cjs");
        assert_eq!(summary["run"]["linear_memory"], 9 << 16, "{flags}");
    }
    let stacks = scratch.stacks("app.pb.gz");
    stacks
        .in_wasm()
        .assert_bytes(&[("calls_host;asks", 3 << 16), ("work", 5 << 16)]);
}

#[test]
#[ignore = "needs node"]
fn a_signal_while_the_profile_is_written_does_not_cost_it() {
    let scratch = program(&format!("{START} start('stacks.wasm').choose(5);"));
    let stacks = fs::read_to_string(crate::fixtures::fixture("wat/many-stacks.wat")).unwrap();
    write_module(&scratch, "stacks.wasm", &stacks);
    finish(scratch.program("mkfifo").arg("pipe"), 0);
    for line in [
        "exec -q -o pipe -- node app.cjs",
        "summary stacks.wasm --invoke choose(5) --save pipe",
    ] {
        let mut command = scratch.command(line);
        let running = Running(
            command
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        // The profile is larger than the pipe, so its writer now waits for us.
        let mut pipe = fs::File::open(scratch.path("pipe")).unwrap();
        let kill = format!("kill -TERM {}", running.0.id());
        finish(scratch.program("sh").args(["-c", &kill]), 0);
        let mut profile = Vec::new();
        pipe.read_to_end(&mut profile).unwrap();
        assert!(profile.len() > 64 << 10, "{}", profile.len());
        scratch.write("app.pb.gz", profile);
        assert_eq!(
            scratch.json("summary", "app.pb.gz")["totals"]["alloc_objects"],
            32_768
        );
    }
}

#[test]
#[ignore = "needs node"]
fn a_command_that_stops_when_asked_keeps_its_status_and_passes_no_budget() {
    let scratch = program(
        "load().work(9); process.on('SIGTERM', () => process.exit(0));
         process.kill(process.ppid, 'SIGTERM'); setInterval(() => {}, 1000);",
    );
    scratch.run("exec -- node app.cjs");
    scratch.write("memprofile.toml", "[total]\nbytes = 9");
    scratch.refuses("check app.pb.gz", &["was terminated"]);
}

#[test]
#[ignore = "needs node"]
fn a_closed_pipe_is_no_more_of_an_error_to_the_program_than_without_memprofile() {
    let scratch = program(
        "load().work(9); console.log('ready'); fs.readFileSync(0);
         for (let i = 0; i < 3; i++) console.log('more');",
    );
    let mut command = scratch.command("exec -q -- node app.cjs");
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut running = Running(command.spawn().unwrap());
    let mut output = BufReader::new(running.0.stdout.take().unwrap());
    output.read_line(&mut String::new()).unwrap();
    drop(output);
    assert_eq!(running.0.wait().unwrap().code(), Some(0));
}

#[test]
#[ignore = "needs node"]
fn with_auto_the_named_functions_need_fit_only_one_module() {
    let scratch = program(&format!(
        "{START} load().work(9); start('own.wasm').cut(5);"
    ));
    let own =
        r#"(module (memory 1) (func $cut (export "cut") (param i32) (result i32) (i32.const 64)))"#;
    write_module(&scratch, "own.wasm", own);
    let summary = exec_line(
        &scratch,
        "--allocator auto --allocator malloc=cut",
        "node app.cjs",
    );
    assert_eq!(summary["run"]["warnings"], json!([]));
    assert_eq!(summary["totals"]["alloc_space"], 14);

    let summary = exec_line(
        &scratch,
        "--allocator auto --allocator malloc=cutt",
        "node app.cjs",
    );
    assert_has(
        &summary["run"]["warnings"].to_string(),
        &["no module has the functions"],
    );
}
