//! `run` and `cpu`: what is said after a guest has run, however it ended.

use super::transcript::Transcript;

#[test]
fn a_run_to_the_end() {
    let mut transcript = Transcript::new();
    transcript.run("@native/c-exact-O2.wasm");
    transcript.run("run @native/c-phases.wasm -o 'my phases.pb.gz'");
    transcript.run("@native/c-leaks-O0.wasm --leaks");
    transcript.run("@inputs/shop.wat --fuel --no-cache");
    transcript.run("@inputs/shop.wat -q -o quiet.pb.gz");
    transcript.run("@inputs/shop.wat --no-profile");
    transcript.run("memprofile @wat/memory64.wat --out a.pb.gz --sample-rate 100");
    transcript.run("@moonbit/hostio.wasm -q --env GREETING=hello --argv0 app -- a b");
    transcript.assert_matches("run");
}

#[test]
fn a_run_of_one_export() {
    let mut transcript = Transcript::new();
    transcript.run("@inputs/shop.wat --invoke 'order(24)'");
    transcript.run("@inputs/shop.wat --invoke 'order(24)' --warmup 2 --iterations 5");
    transcript.run("@inputs/shop.wat --invoke 'order(24)' --iterations 3 --leaks");
    transcript.run("@inputs/shop.wat --invoke 'order(24)' --no-profile");
    transcript.run("@inputs/shop.wat --invoke 'order(24)' -q");
    transcript.assert_matches("run_invoke");
}

#[test]
fn a_run_that_ends_badly() {
    let mut transcript = Transcript::new();
    transcript.run("@native/c-crash-O2.wasm -- trap");
    transcript.run("summary c-crash-O2.pb.gz --format json --top 0");
    transcript.run("summary c-crash-O2.pb.gz --format markdown");
    transcript.run("@native/c-crash-O2.wasm -q -- trap");
    transcript.run("@native/c-crash-O2.wasm --no-profile -- trap");
    transcript.run("@native/c-crash-O2.wasm -q -- stack");
    transcript.run("@native/c-crash-O2.wasm -- exit");
    transcript.run("@native/c-crash-O2.wasm -q --iterations 3 -- exit");
    transcript.run("@moonbit/panics.wasm -q");
    transcript.assert_matches("run_endings");
}

#[test]
fn a_run_that_nears_its_memory_limit() {
    let mut transcript = Transcript::new();
    transcript.run("@native/c-crash-O2.wasm --max-memory 24MiB -- grow");
    transcript.run("@native/c-crash-O2.wasm --max-memory 4MiB --memory-grow -- grow");
    transcript.run("@native/c-exact-O2.wasm --memory-grow");
    transcript.assert_matches("run_memory");
}

#[test]
fn a_trace_of_a_run() {
    let mut transcript = Transcript::new();
    transcript.run("@inputs/shop.wat -q --trace-out shop.trace.json");
    transcript.run("@wat/gc-try-table.wat -q --trace-out gc.trace.json");
    transcript.assert_matches("run_trace");
}

#[test]
fn cpu_profiles() {
    let mut transcript = Transcript::new();
    // An interval of an hour takes no sample, which is the one live result that repeats.
    transcript.run("cpu @inputs/shop.wat --interval-us 3600000000");
    transcript.run("profile @wat/own-allocator.wat --interval-us 3600000000 -o own.cpu.pb.gz");
    transcript.run("summary @inputs/words.cpu.pb.gz --top 5");
    transcript.run("summary @inputs/words.cpu.pb.gz --top 2 --by stack --sort samples");
    transcript.run("summary @inputs/words.cpu.pb.gz --top 3 --by function --format markdown");
    transcript.run("summary @inputs/words.cpu.pb.gz --top 1 --format json");
    transcript.run("diff @inputs/words.cpu.pb.gz @inputs/words.cpu.pb.gz");
    transcript.run("export @inputs/words.cpu.pb.gz --format folded");
    transcript.run("export @inputs/words.cpu.pb.gz --format dhat");
    transcript.assert_matches("cpu");
}
