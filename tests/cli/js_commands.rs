//! A command as the input of a view, and what a program can do under one.

use serde_json::{Value, json};

use crate::exec::program;
use crate::js_stacks::{board_app, copy_package, place, scene_app};
use crate::support::{Scratch, assert_has};

fn total_bytes(scratch: &Scratch, command: &str) -> Value {
    let summary = scratch.json("summary", &format!("-- {command}"));
    assert_eq!(summary["run"]["warnings"], json!([]), "{command}");
    summary["totals"]["alloc_space"].clone()
}

fn phases(scratch: &Scratch, input: &str) -> Value {
    let summary = scratch.json("summary", &format!("--by phase {input}"));
    let rows = summary["sites"].as_array().unwrap().iter();
    rows.map(|row| json!([row["function"], row["values"]["alloc_space"]]))
        .collect()
}

#[test]
#[ignore = "needs node"]
fn every_view_takes_a_command_and_keeps_its_output_apart() {
    let scratch = program("console.log('mine'); load().work(Number(process.argv[2]) ** 2);");
    let folded = scratch.run("export --format folded --save small.pb.gz -- node app.cjs 3");
    assert!(folded.stdout.ends_with(";work 9\n") && folded.stderr == "mine\n");
    scratch.run("report -- node app.cjs 3");
    assert_has(&scratch.read("app.html"), &["app.cjs"]);
    let diff = scratch.json("diff", "small.pb.gz -- node app.cjs 4");
    assert_eq!(diff["after"]["alloc_space"], 16);

    scratch.write("memprofile.toml", "[increase]\nbytes = 7");
    scratch.run("check --baseline small.pb.gz -- node app.cjs 4");
    scratch.ends_with(1, "check --baseline small.pb.gz -- node app.cjs 5");
    let scale = "scale --sizes 10,20,40,80 --max-exponent";
    scratch.run(&format!("{scale} 2.5 -- node app.cjs {{n}}"));
    scratch.ends_with(1, &format!("{scale} 1.5 -- node app.cjs {{n}}"));
}

#[test]
#[ignore = "needs node"]
fn a_command_that_fails_or_overruns_proves_nothing() {
    let scratch = program(
        "load().work(9); if (process.env.WAITS) setInterval(() => {}, 1000); else process.exit(3);",
    );
    scratch.write("memprofile.toml", "[total]\nbytes = 9");
    scratch.refuses("check -- node app.cjs", &["app.cjs", "--expect-status 3"]);
    scratch.refuses(
        "check --env WAITS=1 --timeout 1s -- node app.cjs",
        &["timeout of 1s"],
    );
    scratch.refuses(
        "summary --iterations 3 -- node app.cjs",
        &["--iterations", "leave it out"],
    );
    scratch.refuses("summary guest.wasm --no-js-stacks", &["are for a command"]);
    scratch.refuses("summary -- no-such-program", &["cannot be started"]);
}

#[test]
#[ignore = "needs node"]
fn measurements_nest_overlap_and_take_in_new_instances() {
    let scratch = board_app(
        r#"(async () => {
          const earlier = new Board(3);
          let inner, endOverlap;
          const outer = await memprofile.measure(async () => {
            earlier.free();
            inner = await memprofile.measure(() => new Board(10).free());
            globalThis.overlap = memprofile.measure(() => new Promise((end) => { endOverlap = end; }));
            await memprofile.measure(() => { throw new Error(); }).catch(() => {});
            return (globalThis.kept = new Board(2)).row(0).sum();
          });
          delete require.cache[require.resolve("./pkg/board.js")];
          require("./pkg/board.js").lose(1000);
          endOverlap();
          const { total } = await overlap;
          console.log(JSON.stringify({ outer, inner: inner.total, overlap: total }));
        })();"#,
    );
    let printed = scratch.run("exec -q -- node app.cjs").stdout;
    let measured: Value = serde_json::from_str(&printed).unwrap();
    let figures = |bytes, count, live, peak| json!({"bytes": bytes, "count": count, "live": live, "peak": peak, "unfreed": live});
    assert_eq!(measured["inner"], figures(128, 2, 0, 128));
    assert_eq!(measured["outer"]["total"], figures(186, 6, 58, 128));
    assert_eq!(measured["overlap"], figures(1058, 5, 1058, 1058));
    assert_eq!(measured["outer"]["result"], 2);
    let last_site = &measured["outer"]["sites"][1];
    assert_eq!(
        (place(last_site), &last_site["live"]),
        ("app.cjs:10".into(), &json!(58))
    );
}

#[test]
#[ignore = "needs node"]
fn a_test_context_can_measure_and_is_told_of_a_module_that_is_not_seen() {
    let scratch = program(
        r#"new WebAssembly.Instance(new WebAssembly.Module(fs.readFileSync("unknown.wasm")));
        const script = "memprofile.measure(() => new WebAssembly.Instance(new WebAssembly.Module(bytes), imports).exports.work(9))";
        const { total, warnings } = await require("node:vm").runInNewContext(script, { bytes, imports });
        console.log(total.live, warnings.length);"#,
    );
    let unknown =
        r#"(module (memory 1) (func (export "f") (i32.store (i32.const 2000) (i32.const 1))))"#;
    scratch.write("unknown.wasm", wat::parse_str(unknown).unwrap());
    assert_eq!(scratch.run("exec -q -- node app.cjs").stdout, "9 1\n");
}

#[test]
#[ignore = "needs node"]
fn a_guests_mark_works_under_wasm_bindgen_and_emscripten() {
    let required =
        board_app("lose(1); start_drawing(); lose(20); memprofile.mark('own'); lose(300);");
    let expected = json!([["own", 300], ["drawing", 20], ["[none]", 1]]);
    assert_eq!(phases(&required, "-- node app.cjs"), expected);

    let imported = Scratch::new();
    copy_package(&imported, "board-web", "pkg");
    imported.write(
        "app.mjs",
        r#"import { readFileSync } from "node:fs";
        import { initSync, lose, start_drawing } from "./pkg/board.js";
        memprofile.mark("early");
        initSync({ module: readFileSync("pkg/board_bg.wasm") });
        lose(1); start_drawing(); lose(20);"#,
    );
    let expected = json!([["drawing", 20], ["early", 1]]);
    assert_eq!(phases(&imported, "-- node app.mjs"), expected);

    let minified = scene_app("m.startDrawing(); m.makeShape(true);");
    assert_eq!(
        phases(&minified, "-- node app.cjs")[0],
        json!(["drawing", 48])
    );
}

#[test]
fn emscriptens_form_of_the_mark_works_in_a_direct_run_too() {
    let scratch = Scratch::new();
    scratch.guest(
        r#"(import "env" "memprofile_mark" (func $mark (param i32 i32)))"#,
        r#"(data (i32.const 0) "load")
           (func (export "_start")
             (call $mark (i32.const 0) (i32.const 4))
             (drop (call $malloc (i32.const 5))))"#,
    );
    assert_eq!(phases(&scratch, "guest.wat"), json!([["load", 5]]));
    scratch.run("guest.wat --no-profile");
}

#[test]
#[ignore = "needs node"]
fn a_worker_with_options_of_its_own_keeps_them_and_is_profiled() {
    let scratch = program(
        r#"const { Worker } = require("node:worker_threads");
        fs.writeFileSync("own.cjs", "globalThis.size = 9;");
        const code = "new WebAssembly.Instance(require('node:worker_threads').workerData, { env: { host() {} } }).exports.work(size)";
        const options = { eval: true, workerData: new WebAssembly.Module(bytes) };
        new Worker(code, { ...options, env: { NODE_OPTIONS: "--require ./own.cjs" } });
        process.env.NODE_OPTIONS = "--require ./own.cjs";
        new Worker(code, { ...options, execArgv: [] });"#,
    );
    assert_eq!(total_bytes(&scratch, "node app.cjs"), 18);
}

#[test]
#[ignore = "needs node"]
fn frozen_intrinsics_and_the_permission_model_are_profiled_with_their_lines() {
    let scratch = board_app("new Board(10);");
    let allowed = format!(
        "--permission --allow-fs-read={}",
        scratch.path("").display()
    );
    for flags in ["--frozen-intrinsics", &allowed] {
        let leaks = scratch.json("leaks", &format!("-- node {flags} app.cjs"));
        assert_eq!(leaks["run"]["warnings"], json!([]), "{flags}");
        assert_eq!(place(&leaks["objects"][0]["lines"][0]), "app.cjs:2");
    }
}

#[test]
#[ignore = "needs node"]
fn the_permission_model_is_opened_only_to_the_pipes_and_a_hidden_one_is_warned_of() {
    let scratch = program(
        r#"const folder = process.env.NODE_PATH.replace(/node_modules\/?$/, "");
        console.log(process.permission.has("fs.write", `${folder}preload.cjs`));
        load().work(9);"#,
    );
    let node = format!(
        "node --permission --allow-fs-read={} app.cjs",
        scratch.path("").display()
    );
    assert_eq!(scratch.run(&format!("exec -- {node}")).stdout, "false\n");

    let hidden = scratch.run(&format!("exec -- sh -c '{node}'"));
    assert_eq!(hidden.stdout, "false\n");
    assert_has(&hidden.stderr, &["warning:", "--permission kept it"]);
}

#[test]
#[ignore = "needs node"]
fn a_package_for_bundlers_runs_as_it_is_after_instrument_and_records() {
    let scratch = Scratch::new();
    copy_package(&scratch, "board-bundler", "pkg");
    scratch.run("instrument @js/board-bundler/board_bg.wasm -o pkg/board_bg.wasm");
    scratch.write(
        "app.mjs",
        r#"import { writeFileSync } from "node:fs";
        import { Board } from "./pkg/board.js";
        globalThis.kept = new Board(10);
        writeFileSync("app.recording", await memprofile.recording().bytes());"#,
    );
    let mut node = scratch.program("node");
    crate::support::finish(node.args(["--experimental-wasm-modules", "app.mjs"]), 0);
    scratch.run("import app.recording");
    let leaks = scratch.json("leaks", "app.pb.gz");
    assert_eq!(place(&leaks["objects"][0]["lines"][0]), "app.mjs:3");
}

#[test]
#[ignore = "needs node"]
fn a_host_with_only_the_two_imports_gets_the_events_of_version_one() {
    let scratch = program("");
    scratch.run("instrument guest.wasm -o page.wasm");
    scratch.write(
        "host.cjs",
        r#"const compiled = new WebAssembly.Module(require("node:fs").readFileSync("page.wasm"));
        const words = [];
        function flush() {
          const log = new Uint32Array(guest["memprofile:log"].buffer);
          words.push(...log.subarray(16, log[0] / 4));
          log[0] = 64;
        }
        const imports = { env: { host() {} }, memprofile: { flush, is_reentered: () => 1 } };
        const guest = new WebAssembly.Instance(compiled, imports).exports;
        guest["memprofile:start"]();
        guest.work(9);
        flush();
        console.log(words.map((word, index) => ([3, 7].includes(index) ? word & 7 : word)).join());"#,
    );
    let output = crate::support::finish(scratch.program("node").arg("host.cjs"), 0);
    // The memory's size, two allocations at depth one that each have a frame, and a free.
    assert_eq!(output.stdout, "6,65536,0,1,10,1024,9,1,10,1033,0,3,1033\n");
}

#[test]
#[ignore = "needs node"]
fn leaks_of_a_command_that_loaded_no_module_says_so() {
    let parts = ["nothing to scan", "no module was profiled"];
    Scratch::new().refuses("leaks -- node -e 0", &parts);
}
