//! `check`.

use super::transcript::Transcript;

const TIGHT: &str = "
    [total]
    bytes = '1 MiB'
    count = 500_000
    peak = '1 MB'
    memory = '1 MiB'
    [[site]]
    match = 'layout'
    count = 100
    temp = 20_000";

const LEAKS: &str = "
    [total]
    lost = 100
    growth = 10
    fuel = 50
    [[site]]
    match = 'keep'
    growth = 24";

#[test]
fn check_passes_and_fails() {
    let mut transcript = Transcript::new();
    transcript.prepare("@native/c-phases.wasm -o p.pb.gz");
    transcript.run("check p.pb.gz --init");
    transcript.run("check p.pb.gz");
    transcript.run("check p.pb.gz --format markdown");
    transcript
        .run("check @inputs/shop.wat --init --budget shop.toml --headroom 50% --fuel --leaks");
    transcript.scratch.write("memprofile.toml", TIGHT);
    transcript.run("check p.pb.gz");
    transcript.run("check p.pb.gz --format markdown --top 2");
    transcript.run("check p.pb.gz --format json --top 1");
    transcript.run("GITHUB_ACTIONS=true GITHUB_WORKSPACE=/workspace check p.pb.gz -o verdict.txt");
    transcript.assert_matches("check");
}

#[test]
fn check_against_a_baseline() {
    let mut transcript = Transcript::new();
    transcript.prepare("@inputs/shop.wat --invoke 'order(24)' --fuel -o old.pb.gz");
    transcript.prepare("@inputs/shop.wat --invoke 'order(96)' --fuel -o new.pb.gz");
    let budget = "[increase]\nbytes = '5%'\ncount = 10\nlive = 8\nfuel = '2%'";
    transcript.scratch.write("memprofile.toml", budget);
    transcript.run("check old.pb.gz --baseline old.pb.gz");
    transcript.run("check new.pb.gz --baseline old.pb.gz");
    transcript.run("check new.pb.gz --baseline old.pb.gz --format json --top 1");
    transcript.run("GITHUB_ACTIONS=true check new.pb.gz --baseline old.pb.gz --format markdown");
    transcript.run("check new.pb.gz");
    transcript
        .run("check @inputs/shop.wat --invoke 'order(24)' --iterations 2 --baseline old.pb.gz");
    transcript.assert_matches("check_baseline");
}

#[test]
fn check_of_leaks_and_fuel() {
    let mut transcript = Transcript::new();
    transcript.scratch.write("memprofile.toml", LEAKS);
    transcript.run("check @inputs/shop.wat --invoke 'order(24)' --iterations 10");
    transcript.run("check @inputs/shop.wat --invoke 'order(24)'");
    let suppressed = format!("{LEAKS}\n[[suppress]]\nmatch = 'lose'");
    transcript.scratch.write("memprofile.toml", suppressed);
    transcript.run("check @inputs/shop.wat --invoke 'order(24)' --iterations 10");
    transcript.assert_matches("check_leaks");
}

#[test]
fn check_that_would_prove_nothing() {
    let mut transcript = Transcript::new();
    transcript.run("check @inputs/shop.pb.gz");
    for budget in [
        "",
        "[total",
        "[total]\nbites = 1",
        "[total]\nbytes = 'much'",
        "[total]\nfuel = 1",
        "[[site]]\nmatch = '('\ncount = 1",
        "[[site]]\nmatch = 'absent'\ncount = 1",
    ] {
        transcript.section("budget", &format!("{budget}\n"));
        transcript.scratch.write("memprofile.toml", budget);
        transcript.run("check @inputs/shop.pb.gz");
    }
    transcript.run("check @inputs/shop.wat");
    transcript.run("check @inputs/shop.wat --init");
    let allocator_only = "[[site]]\nmatch = 'malloc'\ncount = 1";
    transcript.scratch.write("memprofile.toml", allocator_only);
    transcript.run("check @inputs/shop.wat");
    transcript
        .scratch
        .write("memprofile.toml", "[total]\ncount = 1000");
    transcript.run("check @native/c-crash-O2.wasm -- trap");
    transcript.run("check @native/c-crash-O2.wasm -- exit");
    transcript.run("check @native/c-crash-O2.wasm --expect-status 3 -- exit");
    transcript.run("check @detection/stack-stripped.wasm -- x");
    transcript.run("check @detection/stack-stripped.wasm --accept-incomplete -- x");
    transcript.assert_matches("check_refusals");
}
