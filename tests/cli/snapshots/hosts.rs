//! `instrument`, `import` and `exec`: modules that run in a host of the user's.

use std::fs;

use super::transcript::Transcript;
use crate::fixtures::fixture;
use crate::js_stacks::copy_package;

/// Defines `load(FILE)`, which instantiates a module and returns its exports.
const PRELUDE: &str = r#"
  const imports = { memprofile: { mark() {} } };
  const compile = (file) => new WebAssembly.Module(require("node:fs").readFileSync(file));
  const load = (file) => new WebAssembly.Instance(compile(file), imports).exports;"#;

/// Writes `app.cjs`, and beside it the modules that it may load.
fn write_program(transcript: &Transcript, script: &str) {
    let scratch = &transcript.scratch;
    scratch.write("app.cjs", format!("{PRELUDE}\n{script}"));
    for (name, source) in [
        ("shop.wasm", "inputs/shop.wat"),
        ("list.wasm", "wat/long-list.wat"),
        ("own.wasm", "wat/own-allocator.wat"),
    ] {
        transcript.copy_in(source);
        scratch.write(name, wat::parse_file(scratch.path(source)).unwrap());
    }
}

#[test]
fn instrument() {
    let mut transcript = Transcript::new();
    transcript.run("instrument @inputs/shop.wat -o shop.wasm");
    transcript.run("instrument @rust/bindgen.wasm -o bindgen.wasm");
    transcript.run("instrument @wat/own-allocator.wat -o own.wasm --allocator malloc=pool_take");
    transcript.run("instrument @wat/own-allocator.wat -o none.wasm");
    transcript.run("instrument @rust/exact-component.wasm -o component.wasm");
    transcript.run("instrument shop.wasm -o again.wasm");
    transcript.run("instrument shop.wasm -o shop.wasm");
    transcript.assert_matches("instrument");
}

#[test]
fn import() {
    let mut transcript = Transcript::new();
    let mut recording = fs::read(fixture("formats/recording-v1.recording")).unwrap();
    transcript.scratch.write("page.recording", &recording);
    transcript
        .scratch
        .write("cut.recording", &recording[..recording.len() - 500]);
    transcript
        .scratch
        .write("head.recording", &recording[..100]);
    recording[4] ^= 0x40;
    transcript.scratch.write("newer.recording", &recording);
    transcript.run("import page.recording --module @formats/recording-v1.wasm");
    transcript.run("summary page.pb.gz --format json --top 1");
    transcript.run("import cut.recording --module @formats/recording-v1.wasm -q");
    transcript.run("summary cut.pb.gz --top 2");
    transcript.run("import page.recording");
    transcript.run("import page.recording --module @native/c-crash-O2.wasm");
    transcript.run("import head.recording");
    transcript.run("import newer.recording");
    transcript.run("import @inputs/shop.wat");
    transcript.assert_matches("import");
}

#[test]
#[ignore = "needs node"]
fn exec_of_one_instance() {
    let mut transcript = Transcript::new();
    write_program(
        &transcript,
        "load('shop.wasm')._start(); console.log('done');",
    );
    transcript.run("exec -- node app.cjs");
    transcript.run("summary app.pb.gz --format json --top 1");
    transcript.run("exec -q -o quiet.pb.gz --trace-out app.trace.json -- node app.cjs");
    transcript.run("leaks -- node app.cjs");
    transcript.run("exec --only absent -- node app.cjs");
    transcript.run("exec -q -- node -e 'process.exit(3)'");
    transcript.run("NODE_NO_WARNINGS=1 exec -- node @js/wasi.mjs @native/c-exact-O2.wasm");
    transcript.assert_matches("exec");
}

#[test]
#[ignore = "needs node"]
fn exec_of_several_instances() {
    let mut transcript = Transcript::new();
    let script = "
        load('shop.wasm')._start();
        load('shop.wasm').order(500);
        load('list.wasm').build(10);
        load('own.wasm')._start();
        process.exitCode = 7;";
    write_program(&transcript, script);
    transcript.run("exec -- node app.cjs");
    transcript.run("summary app.pb.gz --by instance");
    transcript.run("summary app.pb.gz --by module --format markdown");
    transcript.run("summary app.pb.gz --instance 'shop.wasm#2'");
    transcript.run("summary app.pb.gz --module list.wasm --format json");
    transcript.run("summary app.pb.gz --at serve");
    transcript.run("export app.pb.gz --format folded");
    transcript.run("exec -q --only 'list|own' -o list.pb.gz -- node app.cjs");
    transcript.run("diff list.pb.gz app.pb.gz --top 3");
    transcript.assert_matches("exec_instances");
}

#[test]
#[ignore = "needs node"]
fn objects_that_javascript_forgets() {
    let mut transcript = Transcript::new();
    copy_package(&transcript.scratch, "board-nodejs", "pkg");
    let script = r#"const { Board, lose } = require("./pkg/board.js");
        const board = new Board(8);
        globalThis.kept = [board];
        function drawFrame() {
          board.row(0).free();
          kept.push(board.row(1));
        }
        for (let frame = 0; frame < 6; frame++) {
          memprofile.mark("frame");
          drawFrame();
        }
        lose(100);"#;
    transcript.scratch.write("app.cjs", script);
    transcript.run("leaks --save app.pb.gz -- node app.cjs");
    transcript.run("leaks app.pb.gz --format json --top 1");
    transcript.run("summary app.pb.gz --by caller --sort live");
    transcript.run("check app.pb.gz --init");
    transcript
        .scratch
        .write("tight.toml", "[total]\nforgotten = 1\nunfreed = 100");
    transcript.run("check app.pb.gz --budget tight.toml");
    transcript.run("exec -o plain.pb.gz -- node app.cjs");
    transcript.run("leaks plain.pb.gz");
    transcript.assert_matches("exec_objects");
}
