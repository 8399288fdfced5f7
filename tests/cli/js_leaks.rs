//! Leaks under JavaScript: the objects of its classes, its finalizers, and the scan.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::exec::program;
use crate::js_stacks::{board_app, place, scene_app};
use crate::support::{Running, Scratch, assert_has};

/// Ends once the collector has run every finalizer that it is going to.
const COLLECT: &str = "let rounds = 0;
    const timer = setInterval(() => (++rounds < 5 ? globalThis.gc?.() : clearInterval(timer)), 5);";

/// For each class, its four counts and the lines that have forgotten objects.
pub fn classes(leaks: &Value) -> Value {
    let counts = |row: &Value| json!([row["made"], row["freed"], row["finalized"], row["live"]]);
    let class = |row: &Value| {
        let lines: Vec<_> = row["lines"].as_array().unwrap().iter().map(place).collect();
        json!([row["class"], counts(row), lines])
    };
    leaks["objects"]
        .as_array()
        .unwrap()
        .iter()
        .map(class)
        .collect()
}

fn bytes_of(leaks: &Value, class: &str) -> u64 {
    leaks["classes"][class]["bytes"].as_u64().unwrap()
}

#[test]
#[ignore = "needs node"]
fn wasm_bindgens_objects_are_counted_by_class_and_a_moved_one_is_freed() {
    let scratch = board_app(
        "class Mine extends Board {}
        globalThis.kept = [new Mine(4), new Board(4)];
        kept[0].set_row(0, kept[1].row(0));
        kept.push(kept[0].row(1), kept[0].row(2));
        kept[1].free();
        lose(500);",
    );
    let leaks = scratch.json("leaks", "-- node app.cjs");
    let expected = json!([
        ["Row", [3, 1, 0, 2], ["app.cjs:5"]],
        ["Board", [2, 1, 0, 1], ["app.cjs:2"]],
    ]);
    assert_eq!(classes(&leaks), expected);
    assert_eq!(leaks["held_by_host"], json!({"objects": 6, "bytes": 100}));
    assert_eq!(bytes_of(&leaks, "definitely_lost"), 500);
    assert_eq!(place(&leaks["sites"][0]), "app.cjs:7");
}

#[test]
#[ignore = "needs node"]
fn what_finalizers_free_is_shown_apart_and_the_budgets_figures_repeat() {
    let scratch = board_app(&format!(
        "for (let i = 0; i < 20; i++) new Board(10);\nnew Board(1).free();\n{COLLECT}"
    ));
    let collected = scratch.json("leaks", "--save gc.pb.gz -- node --expose-gc app.cjs");
    let expected = json!([["Board", [21, 1, 20, 0], ["app.cjs:2"]]]);
    assert_eq!(classes(&collected), expected);
    assert_eq!(
        collected["finalized"],
        json!({"objects": 40, "bytes": 2560})
    );

    scratch.run("exec -o plain.pb.gz -- node app.cjs");
    for profile in ["gc.pb.gz", "plain.pb.gz"] {
        for (limits, status) in [
            ("unfreed = 2560\nforgotten = 20", 0),
            ("unfreed = 2559", 1),
            ("forgotten = 19", 1),
        ] {
            scratch.write("memprofile.toml", format!("[total]\n{limits}"));
            scratch.ends_with(status, &format!("check {profile}"));
        }
    }
    scratch.write("memprofile.toml", "[total]\nlive = 0");
    assert_has(
        &scratch.run("check gc.pb.gz").stderr,
        &["vary from run to run"],
    );
    scratch.run("check gc.pb.gz --init --budget new.toml");
    let first_budget = scratch.read("new.toml");
    assert!(first_budget.contains("\nunfreed =") && !first_budget.contains("\nlive ="));
}

#[test]
#[ignore = "needs node"]
fn embinds_objects_are_counted_by_their_actual_class_in_minified_glue() {
    let scratch = scene_app(&format!(
        "globalThis.kept = m; new m.Scene().add(3);
        for (let i = 0; i < 3; i++) new m.Texture();
        m.makeShape(true);
        m.makeShape(false);
        m.makeShape(false).delete();
        const out = m._malloc(4); m._open_buffer(out); m._free(out);
        {COLLECT}"
    ));
    let leaks = scratch.json("leaks", "-- node --expose-gc app.cjs");
    let expected = json!([
        ["Texture", [3, 0, 3, 0], ["app.cjs:3"]],
        ["Shape", [2, 1, 0, 1], ["app.cjs:5"]],
        ["Circle", [1, 0, 0, 1], ["app.cjs:4"]],
        ["Scene", [1, 0, 0, 1], ["app.cjs:2"]],
    ]);
    assert_eq!(classes(&leaks), expected);
    assert_eq!(bytes_of(&leaks, "definitely_lost"), 0);
    let buffer = &leaks["sites"][0];
    assert_eq!(
        (&buffer["bytes"], &buffer["held_by"]),
        (&json!(700), &json!(["the host"]))
    );
}

#[test]
#[ignore = "needs node"]
fn objects_of_an_older_wasm_bindgen_are_seen_without_a_registry() {
    let scratch = Scratch::new();
    scratch.guest(
        "",
        r#"(func (export "cell_new") (result i32) (call $malloc (i32.const 16)))
           (func (export "__wbg_cell_free") (param i32) (call $free (local.get 0)))"#,
    );
    scratch.write(
        "guest.wasm",
        wat::parse_file(scratch.path("guest.wat")).unwrap(),
    );
    scratch.write(
        "app.cjs",
        r#"const wasm = new WebAssembly.Instance(new WebAssembly.Module(require("fs").readFileSync("guest.wasm"))).exports;
        class Cell { constructor() { this.__wbg_ptr = wasm.cell_new(); } free() { wasm.__wbg_cell_free(this.__wbg_ptr); } }
        new Cell().free();
        console.log(JSON.stringify(new Cell()));"#,
    );
    let output = scratch.run("exec -- node app.cjs");
    assert_eq!(output.stdout, "{\"__wbg_ptr\":1040}\n");
    let leaks = scratch.json("leaks", "app.pb.gz");
    assert_eq!(
        classes(&leaks),
        json!([["Cell", [2, 1, 0, 1], ["app.cjs:2"]]])
    );
    assert_eq!(leaks["classes"], Value::Null);
}

#[test]
#[ignore = "needs node"]
fn a_program_under_node_has_the_classes_of_a_direct_run() {
    let scratch = Scratch::new();
    let direct = scratch.json("leaks", "@native/c-leaks-O0.wasm");
    let under_node = scratch.json("leaks", "-- node @js/wasi.mjs @native/c-leaks-O0.wasm");
    assert!(bytes_of(&direct, "definitely_lost") > 0);
    assert_eq!(under_node["classes"], direct["classes"]);
}

#[test]
#[ignore = "needs node"]
fn workers_and_children_are_scanned_however_their_parent_ends_them() {
    let scratch = board_app(
        r#"const threads = require("node:worker_threads");
        const tell = threads.parentPort ? () => threads.parentPort.postMessage(1) : () => process.send(1);
        if (threads.parentPort || process.send) {
          lose(100); tell(); setInterval(() => {}, 1000);
        } else {
          const terminated = new threads.Worker(__filename).once("message", () => terminated.terminate());
          const left = new threads.Worker(__filename).once("message", () => left.unref());
          const child = require("node:child_process").fork(__filename).once("message", () => child.kill(process.argv[2]));
        }"#,
    );
    let leaks = scratch.json("leaks", "-- node app.cjs SIGTERM");
    assert_eq!(bytes_of(&leaks, "definitely_lost"), 300);
    assert_eq!(
        (&leaks["partial"], &leaks["run"]["warnings"]),
        (&json!(false), &json!([]))
    );

    // Its events are whole, but its memory is gone.
    let killed = scratch.run("leaks --save killed.pb.gz -- node app.cjs SIGKILL");
    assert_has(
        &killed.stderr,
        &["memory of 1 of the instances was not scanned"],
    );
    scratch.write("memprofile.toml", "[total]\nlost = 1000");
    scratch.refuses("check killed.pb.gz", &["lacks the leak scan"]);
    scratch.write("memprofile.toml", "[total]\nlive = 300");
    scratch.run("check killed.pb.gz");
}

#[cfg(unix)]
#[test]
#[ignore = "needs node"]
fn a_server_that_is_stopped_is_scanned_and_its_own_handler_still_runs() {
    for (handler, said) in [
        ("", ""),
        (
            "process.on('SIGTERM', () => { console.log('bye'); process.exit(); });",
            "bye",
        ),
    ] {
        let script =
            format!("{handler} lose(100); console.log('up'); setInterval(() => {{}}, 1000);");
        let scratch = board_app(&script);
        let mut command = scratch.command("exec -q --leaks -- node app.cjs");
        command.stdout(Stdio::piped()).stderr(Stdio::null());
        let mut running = Running(command.spawn().unwrap());
        let mut lines = BufReader::new(running.0.stdout.take().unwrap()).lines();
        assert_eq!(lines.next().unwrap().unwrap(), "up");
        let process = running.0.id().to_string();
        scratch.program("kill").arg(process).status().unwrap();
        assert_eq!(lines.map(Result::unwrap).collect::<String>(), said);
        running.0.wait().unwrap();
        let leaks = scratch.json("leaks", "app.pb.gz");
        assert_eq!(bytes_of(&leaks, "definitely_lost"), 100);
    }
}

#[test]
#[ignore = "needs node"]
fn growth_is_told_from_marks_and_from_measurements() {
    for round in [
        "memprofile.mark('frame'); work(i);",
        "memprofile.mark(`frame ${i}`); work(i);",
        "await memprofile.measure(() => work(i));",
    ] {
        // The call through the table stands for a cache that is full after three rounds.
        let scratch = program(&format!(
            "const guest = load();
            const work = (i) => {{ guest.work(50); if (i < 3) guest.table.get(0)(); }};
            for (let i = 0; i < 20; i++) {{ {round} }}"
        ));
        let leaks = scratch.json("leaks", "-- node app.cjs");
        assert_eq!(
            leaks["growth_per_iteration"],
            json!({"objects": 1, "bytes": 50}),
            "{round}"
        );
        for (limit, status) in [(50, 0), (49, 1)] {
            scratch.write("memprofile.toml", format!("[total]\ngrowth = {limit}"));
            scratch.ends_with(status, "check -- node app.cjs");
        }
    }
}
