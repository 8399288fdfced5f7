//! What is recognised in a module of each toolchain, and how its sites are named.

use super::transcript::Transcript;
use crate::symbols::stripped;

#[test]
fn inspect_of_each_toolchain() {
    let mut transcript = Transcript::new();
    transcript.run("inspect @native/c-exact-O2.wasm");
    transcript.run("inspect @native/cpp-exact-O0.wasm");
    transcript.run("inspect @native/emscripten-exact-dlmalloc.wasm");
    transcript.run("inspect @native/emscripten-exact-emmalloc.wasm");
    transcript.run("inspect @native/zig-exact-ReleaseSafe.wasm");
    transcript.run("inspect @native/go-exact.wasm");
    transcript.run("inspect @native/as-exact.wasm");
    transcript.run("inspect @rust/exact-release.wasm");
    transcript.run("inspect @rust/exact-lto.wasm");
    transcript.run("inspect @rust/exact-talc.wasm");
    transcript.run("inspect @rust/exact-bare.wasm");
    transcript.run("inspect @rust/exact-component.wasm");
    transcript.run("inspect @rust/bindgen.wasm");
    transcript.run("inspect @moonbit/leak.wasm");
    transcript.run("inspect @moonbit/hostio.gc.wasm");
    transcript.assert_matches("inspect");
}

#[test]
fn inspect_of_stripped_modules() {
    let mut transcript = Transcript::new();
    transcript.run("inspect @rust/exact-stripped.wasm");
    transcript.run("inspect @native/as-exact-release.wasm");
    transcript.run("inspect @moonbit/markup_before.release.wasm");
    for module in [
        "native/c-exact-O2.wasm",
        "native/emscripten-exact-dlmalloc.wasm",
        "native/emscripten-exact-emmalloc.wasm",
        "native/zig-exact-ReleaseSafe.wasm",
        "native/go-exact.wasm",
        "rust/bindgen.wasm",
        "moonbit/hostio.gc.wasm",
    ] {
        let copy = format!("stripped/{module}");
        transcript.scratch.write(&copy, stripped(module));
        transcript.run(&format!("inspect {copy}"));
    }
    transcript.run("inspect stripped/native/c-exact-O2.wasm --debug-file @native/c-exact-O2.wasm");
    transcript.assert_matches("inspect_stripped");
}

#[test]
fn inspect_formats_and_options() {
    let mut transcript = Transcript::new();
    transcript.run("inspect @rust/bindgen.wasm --format json");
    transcript.run("inspect @rust/bindgen.wasm --format markdown --top 2");
    transcript.run("inspect @wat/own-allocator.wat");
    transcript.run("inspect @wat/own-allocator.wat --allocator malloc=pool_take");
    transcript.run("inspect @wat/own-allocator.wat --memory-grow");
    transcript.assert_matches("inspect_options");
}

#[test]
fn sites_of_c_cpp_and_zig() {
    let mut transcript = Transcript::new();
    transcript.run("summary @native/c-exact-O0.wasm --top 4");
    transcript.run("summary @native/cpp-exact-O0.wasm --top 6");
    transcript.run("summary @native/emscripten-exact-dlmalloc.wasm --top 4");
    transcript.run("summary @native/emscripten-exact-emmalloc.wasm --top 4");
    transcript.run("summary @native/zig-exact-ReleaseSafe.wasm --top 6");
    transcript.assert_matches("sites_c_family");
}

#[test]
fn sites_of_rust() {
    let mut transcript = Transcript::new();
    transcript.run("summary @rust/exact-release.wasm --top 6 --save p.pb.gz");
    transcript.run("summary p.pb.gz --top 1 --by stack --all-frames");
    transcript.run("summary p.pb.gz --top 2 --no-demangle");
    transcript.run("summary @rust/exact-lto.wasm --top 3");
    transcript.run("summary @rust/exact-stripped.wasm --top 3");
    transcript.run("summary @rust/exact-component.wasm --top 3 --sort live");
    transcript.run("leaks @rust/cache.wasm --invoke step --iterations 10");
    transcript.assert_matches("sites_rust");
}

#[test]
fn sites_of_moonbit_and_assemblyscript() {
    let mut transcript = Transcript::new();
    transcript.run("summary @moonbit/kinds.wasm");
    transcript.run("summary @moonbit/kinds.wasm --top 2 --no-demangle");
    transcript.run("summary @moonbit/hostio.gc.wasm --top 4");
    transcript.run("summary @moonbit/markup_before.release.wasm --top 3");
    transcript.run("summary @native/as-exact.wasm --top 6");
    transcript.run("summary @native/as-exact-O3.wasm --top 3");
    transcript.run("summary @native/as-exact-release.wasm --top 3");
    transcript.assert_matches("sites_moonbit");
}

#[test]
fn sites_of_go() {
    let mut transcript = Transcript::new();
    // Go's runtime allocates as its clock makes it, so only the program's own stacks repeat.
    let own = "main.(appends|callsInlined|deep|keep|objects|rounded|tiny|withHeader)";
    transcript.prepare("@native/go-exact.wasm -o p.pb.gz");
    transcript.run(&format!(
        "export p.pb.gz --format speedscope --metric count --focus '{own}'"
    ));
    transcript.run(&format!("export p.pb.gz --format folded --focus '{own}'"));
    transcript.assert_matches("sites_go");
}
