//! `summary`, `diff`, `leaks` and `scale`, in each of their formats.

use super::transcript::Transcript;

#[test]
fn summary_groups_and_sorts() {
    let mut transcript = Transcript::new();
    transcript.prepare("@native/c-exact-O2.wasm -o p.pb.gz");
    transcript.run("summary p.pb.gz");
    transcript.run("summary p.pb.gz --top 3 --by function");
    transcript.run("summary p.pb.gz --top 3 --by stack");
    transcript.run("summary p.pb.gz --top 2 --by stack --all-frames");
    transcript.run("summary p.pb.gz --top 3 --by module");
    transcript.run("summary p.pb.gz --top 3 --by instance");
    transcript.run("summary p.pb.gz --top 3 --sort count");
    transcript.run("summary p.pb.gz --top 3 --sort live");
    transcript.run("summary p.pb.gz --top 3 --sort peak");
    transcript.run("summary p.pb.gz --top 3 --sort temp");
    transcript.run("summary p.pb.gz --top 3 --sort inuse_objects");
    transcript.assert_matches("summary");
}

#[test]
fn summary_filters() {
    let mut transcript = Transcript::new();
    transcript.prepare("@native/c-phases.wasm -o p.pb.gz");
    transcript.run("summary p.pb.gz --by phase");
    transcript.run("summary p.pb.gz --phase parse");
    transcript.run("summary p.pb.gz --focus new_row --ignore parse");
    transcript.run("summary p.pb.gz --focus nothing");
    transcript.run("summary p.pb.gz --own '^(load|parse)$' --top 3");
    transcript.run("summary p.pb.gz --at layout");
    transcript.run("summary @inputs/shop.wat --at 'serve#2' --by stack");
    transcript.run("summary @inputs/shop.wat --top 1 --save saved.pb.gz");
    transcript.assert_matches("summary_filters");
}

#[test]
fn summary_formats() {
    let mut transcript = Transcript::new();
    transcript.prepare("@native/c-phases.wasm -o p.pb.gz");
    transcript.run("summary p.pb.gz --top 2 --format json");
    transcript.run("summary p.pb.gz --top 1 --format json --by stack --phase parse");
    transcript.run("summary p.pb.gz --top 2 --format markdown");
    transcript.run("summary p.pb.gz --top 2 --format md --by stack --phase load");
    transcript.run("summary p.pb.gz --top 2 -o summary.txt");
    transcript.run("COLUMNS=50 summary p.pb.gz --top 2");
    transcript.run("CLICOLOR_FORCE=1 summary p.pb.gz --top 2");
    transcript.run("summary @formats/profile-v1.pb.gz");
    transcript.run("summary @wat/odd-names.wat");
    transcript.run("summary @wat/odd-names.wat --format markdown");
    transcript.assert_matches("summary_formats");
}

#[test]
fn diff() {
    let mut transcript = Transcript::new();
    transcript.prepare("@moonbit/markup_before.wasm -o before.pb.gz");
    transcript.prepare("@moonbit/markup_after.wasm -o after.pb.gz");
    transcript.run("diff before.pb.gz after.pb.gz");
    transcript.run("diff after.pb.gz before.pb.gz --top 3 --by line --sort count");
    transcript.run("diff before.pb.gz after.pb.gz --top 2 --by stack");
    transcript.run("diff before.pb.gz after.pb.gz --top 2 --focus read_name");
    transcript.run("diff before.pb.gz after.pb.gz --format markdown");
    transcript.run("diff before.pb.gz after.pb.gz --top 2 --format json");
    transcript.run("diff before.pb.gz before.pb.gz");
    transcript.run("CLICOLOR_FORCE=1 COLUMNS=70 summary -d before.pb.gz after.pb.gz --top 2");
    transcript.assert_matches("diff");
}

#[test]
fn diff_of_unlike_runs() {
    let mut transcript = Transcript::new();
    transcript.prepare("@inputs/shop.wat --invoke 'order(24)' --fuel -o once.pb.gz");
    transcript.run("diff once.pb.gz @inputs/shop.wat --invoke 'order(48)' --fuel");
    transcript.run("diff once.pb.gz @inputs/shop.wat --invoke 'order(24)' --iterations 2");
    transcript.run("diff once.pb.gz @formats/profile-v1.pb.gz --top 2");
    transcript.run("diff once.pb.gz @wat/gc-try-table.wat --top 2");
    transcript.run("diff @inputs/shop.pb.gz @inputs/shop.wat --at serve --by phase");
    transcript.assert_matches("diff_unlike");
}

#[test]
fn leaks() {
    let mut transcript = Transcript::new();
    transcript.prepare("@native/c-leaks-O0.wasm --leaks -o p.pb.gz");
    transcript.run("leaks p.pb.gz");
    transcript.run("leaks p.pb.gz --top 2 --format markdown");
    transcript.run("leaks p.pb.gz --top 1 --format json");
    transcript.run("leaks p.pb.gz --focus keep_");
    transcript.run("leaks @formats/profile-v1-leaks.pb.gz --top 2");
    transcript.run("leaks @moonbit/leak.wasm --top 3");
    transcript.run("leaks @native/as-exact.wasm --top 3");
    transcript.run("leaks @wat/nested-realloc.wat");
    transcript.assert_matches("leaks");
}

#[test]
fn leaks_with_growth_per_iteration() {
    let mut transcript = Transcript::new();
    transcript.prepare("@inputs/shop.wat --invoke 'order(24)' --warmup 2 --iterations 10 --leaks");
    transcript.run("leaks shop.pb.gz");
    transcript.run("leaks shop.pb.gz --format markdown");
    transcript.run("leaks shop.pb.gz --top 1 --format json");
    transcript.run("leaks @inputs/shop.wat --invoke cache --iterations 20");
    transcript.run("leaks @inputs/shop.wat --invoke 'borrow(1000000)'");
    transcript.run("leaks @inputs/shop.wat --invoke 'borrow(1000)' --iterations 500");
    transcript.run("leaks @wat/long-list.wat --invoke 'build(1000)'");
    transcript.assert_matches("leaks_growth");
}

#[test]
fn scale() {
    let mut transcript = Transcript::new();
    transcript.run("scale @inputs/shop.wat --sizes 25,50,100,200 --invoke 'join({n})'");
    transcript
        .run("scale @inputs/shop.wat --sizes 50,100,200 --invoke 'join({n})' --max-exponent 1.5");
    transcript.run("scale @inputs/shop.wat --sizes 50,100,200 --invoke 'join({n})' --sort count");
    transcript.run("scale @inputs/shop.wat --sizes 50,100,200 --invoke 'join({n})' --format md");
    transcript
        .run("scale @inputs/shop.wat --sizes 5,10,20 --invoke 'join({n})' --format json --top 1");
    transcript.run("scale @inputs/shop.wat --sizes 8,16,32 --invoke 'order({n})' --max-exponent 1");
    transcript.assert_matches("scale");
}
