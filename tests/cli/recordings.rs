//! `instrument` and `import`, on a stored recording. tests/js/page.test.js makes one in a browser.

use std::fs;

use serde_json::json;

use crate::fixtures::fixture;
use crate::js_leaks::classes;
use crate::support::{Scratch, assert_has};

fn stored() -> (Scratch, Vec<u8>) {
    let scratch = Scratch::new();
    scratch.write(
        "c-exact-O2.wasm",
        fs::read(fixture("formats/recording-v1.wasm")).unwrap(),
    );
    (
        scratch,
        fs::read(fixture("formats/recording-v1.recording")).unwrap(),
    )
}

#[test]
fn the_stored_recording_of_version_1_opens_whole() {
    let (scratch, recording) = stored();
    scratch.write("page.recording", recording);
    assert!(
        !scratch
            .run("import page.recording")
            .stderr
            .contains("warning")
    );
    assert_eq!(
        scratch.stacks("page.pb.gz").summary["sites"],
        scratch.stacks("c-exact-O2.wasm").summary["sites"]
    );
}

/// The page made a `Board` on line 4. Then, five times, it made a mark, freed a `Row` and kept one
/// on line 9.
#[test]
fn the_stored_recording_of_version_2_and_its_stored_profile_open_whole() {
    let scratch = Scratch::new();
    scratch.run(
        "import @formats/recording-v2.recording --module @formats/recording-v2.wasm -o page.pb.gz",
    );
    for profile in ["page.pb.gz", "@formats/profile-v1-objects.pb.gz"] {
        let leaks = scratch.json("leaks", profile);
        let expected = json!([
            ["Row", [10, 5, 0, 5], ["main.js:9"]],
            ["Board", [1, 0, 0, 1], ["main.js:4"]],
        ]);
        assert_eq!(classes(&leaks), expected);
        assert_eq!(leaks["growth_per_iteration"]["bytes"], 28.0);
        assert_eq!(scratch.stacks(profile).total("alloc_space"), 324);
    }
}

#[test]
fn a_recording_that_is_cut_short_gives_what_it_has() {
    let (scratch, recording) = stored();
    let mut counts = Vec::new();
    for missing in [1, 12, 13, 500, 1001, 2002] {
        scratch.write("cut.recording", &recording[..recording.len() - missing]);
        assert_has(
            &scratch.run("import cut.recording -q").stderr,
            &["warning: the recording is cut short"],
        );
        counts.push(scratch.stacks("cut.pb.gz").total("alloc_objects"));
    }
    assert!(
        counts.is_sorted_by(|more, fewer| more >= fewer) && counts[0] > counts[5] && counts[5] > 0,
        "{counts:?}"
    );
    scratch.write("cut.recording", &recording[..100]);
    scratch.refuses(
        "import cut.recording",
        &["cut.recording", "holds no instance"],
    );
}

#[test]
fn another_module_a_newer_format_and_damage_are_refused() {
    let (scratch, recording) = stored();
    scratch.write("page.recording", &recording);
    scratch.refuses(
        "import page.recording --module @native/c-exact-O0.wasm",
        &["page.recording", "another module", "--module"],
    );
    let changed = |position: usize| {
        let mut bytes = recording.clone();
        bytes[position] ^= 0x40;
        scratch.write("changed.recording", bytes);
    };
    for (position, cause) in [
        (0, "not a recording"),
        (4, "newer memprofile"),
        (12, "damaged"),
        (100, "damaged"),
    ] {
        changed(position);
        scratch.refuses("import changed.recording", &["changed.recording", cause]);
    }
    fs::rename(scratch.path("c-exact-O2.wasm"), scratch.path("moved.wasm")).unwrap();
    scratch.refuses("import page.recording", &["no longer at", "--module"]);
    scratch.run("import page.recording --module moved.wasm");
    scratch.refuses(
        "summary page.recording",
        &["memprofile import page.recording"],
    );
}

#[test]
fn instrument_keeps_the_original_and_refuses_its_own_output() {
    let (scratch, _) = stored();
    scratch.refuses(
        "instrument c-exact-O2.wasm -o c-exact-O2.wasm",
        &["would replace the input"],
    );
    scratch.run("instrument c-exact-O2.wasm -o out.wasm");
    assert!(
        !scratch
            .read("out.memprofile.js")
            .lines()
            .any(|line| line.starts_with("import "))
    );
    scratch.refuses("instrument out.wasm -o again.wasm", &["already rewritten"]);
}
