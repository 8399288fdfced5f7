//! The usual mistakes, and what is said of each.

use super::transcript::Transcript;

#[test]
fn mistakes_on_the_command_line() {
    let mut transcript = Transcript::new();
    transcript.run("app.wasm 1000");
    transcript.run("leak app.wasm");
    transcript.run("app.wasm leaks");
    transcript.run("app.wasm --invoke step 100");
    transcript.run("app.wasm --sort live");
    transcript.run("app.wasm --timeout soon");
    transcript.run("app.wasm --max-memory lots");
    transcript.run("app.wasm --seed x");
    transcript.run("app.wasm --invoke 'step(1'");
    transcript.run("app.wasm --allocator new=take");
    transcript.run("app.wasm --leaks --memory-grow");
    transcript.run("app.wasm --dir missing");
    transcript.run("MEMPROFILE_CACHE_SIZE=big app.wasm");
    transcript.run("summary");
    transcript.run("summary p.pb.gz --by colour");
    transcript.run("summary p.pb.gz --focus '('");
    transcript.run("export p.pb.gz --format dhat --metric live");
    transcript.run("cpu app.wasm --leaks");
    transcript.run("cpu app.wasm --trace-out t.json");
    transcript.run("scale app.wasm --sizes 10,20,20");
    transcript.run("scale app.wasm --sizes 10,11,12");
    transcript.run("scale app.wasm --sizes 1,2,4 --max-exponent=-1");
    transcript.run("top p.pb.gz");
    transcript.run("exec -- no-such-node app.mjs");
    transcript.assert_matches("errors_arguments");
}

#[test]
fn files_that_cannot_be_used() {
    let mut transcript = Transcript::new();
    transcript.scratch.write("empty.wasm", "");
    transcript.scratch.write("page.wasm", "<html>404</html>");
    transcript
        .scratch
        .write("cut.wasm", b"\0asm\x01\0\0\0\x01\x7f");
    transcript.scratch.write("typo.wat", "(module\n (fun))");
    transcript.scratch.write("cut.pb.gz", b"\x1f\x8b\x08");
    transcript.run("missing.wasm");
    transcript.run(".");
    transcript.run("empty.wasm");
    transcript.run("page.wasm");
    transcript.run("cut.wasm");
    transcript.run("typo.wat");
    transcript.run("@inputs/shop.pb.gz");
    transcript.run("summary missing.pb.gz");
    transcript.run("summary empty.wasm");
    transcript.run("summary page.wasm");
    transcript.run("summary cut.pb.gz");
    transcript.run("summary @formats/recording-v1.recording");
    transcript.run("@inputs/shop.wat -o no/such/out.pb.gz");
    transcript.run("@inputs/shop.wat -o inputs/shop.wat");
    transcript.run("@inputs/shop.wat -o page.html");
    transcript.run("@inputs/shop.wat -o out --trace-out out");
    transcript.run("@inputs/shop.wat --debug-file missing.wasm");
    transcript.run("@native/c-exact-O2.wasm --debug-file @native/c-crash-O2.wasm");
    transcript.run("report @inputs/shop.pb.gz --source missing");
    transcript.assert_matches("errors_files");
}

#[test]
fn runs_that_cannot_be_made() {
    let mut transcript = Transcript::new();
    transcript.run("@wat/long-list.wat");
    transcript.run("@inputs/shop.wat --invoke absent");
    transcript.run("@inputs/shop.wat --invoke order");
    transcript.run("@inputs/shop.wat --invoke 'order(1.5)'");
    transcript.run("@inputs/shop.wat --max-memory 1kb");
    transcript.run("@inputs/shop.wat --no-profile --checkpoint 1s");
    transcript.run("@wat/own-allocator.wat");
    transcript.run("@wat/own-allocator.wat --allocator malloc=pool_tak");
    transcript.run("@wat/own-allocator.wat --allocator calloc=pool_take");
    transcript.run("@wat/own-allocator.wat --allocator free=pool_give");
    transcript
        .run("@wat/own-allocator.wat --allocator malloc=pool_take --allocator free=pool_take");
    transcript.run("leaks @wat/gc-try-table.wat");
    transcript.run("scale @inputs/shop.wat --sizes 1,2,4");
    transcript.run("scale @native/c-crash-O2.wasm --sizes 1,2,4 -- trap {n}");
    for functions in [
        r#"(func (export "_start") (i32.const 1))"#,
        r#"(func (export "_start") try catch_all end)"#,
        r#"(type $f (func)) (type (cont $f)) (func (export "_start"))"#,
    ] {
        transcript.scratch.guest("", functions);
        transcript.run("guest.wat -q");
    }
    let spawn = r#"(import "wasi" "thread-spawn" (func (param i32) (result i32)))"#;
    transcript
        .scratch
        .guest(spawn, r#"(func (export "_start"))"#);
    transcript.run("guest.wat");
    transcript.assert_matches("errors_runs");
}

#[test]
fn views_that_a_profile_does_not_have() {
    let mut transcript = Transcript::new();
    transcript.run("summary @inputs/shop.pb.gz --sort weight");
    transcript.run("summary @inputs/shop.pb.gz --phase close");
    transcript.run("summary @inputs/shop.pb.gz --module other.wasm");
    transcript.run("summary @inputs/shop.pb.gz --at 'open#2'");
    transcript.run("summary @formats/profile-v1.pb.gz --at open");
    transcript.run("summary @wat/gc-try-table.wat --sort live");
    transcript.run("summary @inputs/shop.pb.gz --save copy.pb.gz");
    transcript.run("summary @inputs/shop.wat --checkpoint 1s");
    transcript.run("summary @inputs/shop.pb.gz --top 0 -- argument");
    transcript.run("leaks @formats/profile-v1.pb.gz");
    transcript.run("diff @inputs/shop.pb.gz @inputs/words.cpu.pb.gz");
    transcript.assert_matches("errors_views");
}
