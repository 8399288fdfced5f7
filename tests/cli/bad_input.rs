//! Each bad input gets status 2, one message, and leaves an earlier profile as it was.

use std::fs;
use std::io::{Read, Write};
use std::process::Stdio;

use flate2::Compression;
use flate2::write::GzEncoder;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::fixtures::fixture;
use crate::support::{ALLOCATOR, Scratch};

#[test]
fn a_bad_module_is_refused_with_the_way_out() {
    let scratch = Scratch::new();
    let real = fs::read(fixture("native/c-exact-O2.wasm")).unwrap();
    let text = |rest: &str| format!("(module {ALLOCATOR} {rest})").into_bytes();
    scratch.write("out.pb.gz", "earlier");
    for (name, content, message) in [
        ("empty.wasm", Vec::new(), "is empty"),
        (
            "page.wasm",
            b"<html>404</html>".to_vec(),
            "not a WebAssembly module",
        ),
        ("cut.wasm", real[..3000].to_vec(), "cut short"),
        ("typo.wat", b"(module\n (fun))".to_vec(), "typo.wat:2:3"),
        (
            "invalid.wat",
            text(r#"(func (export "_start") (i32.const 1))"#),
            "not valid",
        ),
        (
            "legacy.wat",
            text(r#"(func (export "_start") try catch_all end)"#),
            "legacy exception",
        ),
        (
            "future.wat",
            text(r#"(type $f (func)) (type (cont $f)) (func (export "_start"))"#),
            "cannot run",
        ),
        (
            "library.wat",
            text(r#"(func (export "step"))"#),
            "--invoke 'NAME(ARGS)': step",
        ),
        (
            "own.wat",
            fs::read(fixture("wat/own-allocator.wat")).unwrap(),
            "--allocator",
        ),
        (
            "profile.wasm",
            fs::read(fixture("formats/profile-v1.pb.gz")).unwrap(),
            "memprofile summary profile.wasm",
        ),
    ] {
        scratch.write(name, content);
        scratch.refuses(
            &format!("{name} -o out.pb.gz"),
            &[&format!("error: {name}: "), message],
        );
    }
    scratch.refuses(
        "missing.wasm -o out.pb.gz",
        &["missing.wasm", "check the path"],
    );
    scratch.refuses(". -o out.pb.gz", &["folder"]);
    assert_eq!(scratch.read("out.pb.gz"), "earlier");
}

#[test]
fn a_text_module_saved_on_windows_works() {
    let scratch = Scratch::new();
    let text = format!(
        "\u{feff}{}",
        fs::read_to_string(fixture("wat/never-frees.wat"))
            .unwrap()
            .replace('\n', "\r\n")
    );
    for content in [
        text.clone().into_bytes(),
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        scratch.write("saved.wat", content);
        assert_eq!(scratch.stacks("saved.wat").total("alloc_space"), 48);
    }
}

#[test]
fn a_bad_destination_is_refused_before_the_guest_runs() {
    let scratch = Scratch::new();
    scratch.write(
        "app.wasm",
        fs::read(fixture("native/c-exact-O2.wasm")).unwrap(),
    );
    scratch.refuses(
        "app.wasm -o no/such/out.pb.gz",
        &["no/such/out.pb.gz", "folder does not exist"],
    );
    scratch.refuses("app.wasm -o new/", &["new/"]);
    scratch.refuses("app.wasm -o .", &["cannot be written"]);
    scratch.refuses("app.wasm -o ./app.wasm", &["replace the input"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error() {
    let scratch = Scratch::new();
    scratch.refuses(
        "@wat/never-frees.wat -o /dev/full",
        &["/dev/full", "No space left"],
    );
}

#[test]
fn runs_that_write_one_file_at_once_leave_one_whole_profile() {
    let scratch = Scratch::new();
    let start = |guest: &str| {
        scratch
            .command(&format!(
                "@native/{guest}.wasm -q -o p.pb.gz --checkpoint 1ms"
            ))
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    };
    for mut run in ["c-exact-O2", "c-phases", "c-exact-O2", "c-phases"].map(start) {
        assert!(run.wait().unwrap().success());
    }
    let summary = scratch.json("summary", "p.pb.gz");
    assert!(
        [1_100_134, 2_160_014].contains(&summary["totals"]["alloc_space"].as_i64().unwrap()),
        "{summary}"
    );
    assert_eq!(fs::read_dir(scratch.path("")).unwrap().count(), 1);
}

fn plain_profile() -> Vec<u8> {
    let mut plain = Vec::new();
    flate2::read::GzDecoder::new(&fs::read(fixture("formats/profile-v1.pb.gz")).unwrap()[..])
        .read_to_end(&mut plain)
        .unwrap();
    plain
}

#[test]
fn a_damaged_or_enormous_profile_is_refused() {
    let scratch = Scratch::new();
    let whole = fs::read(fixture("formats/profile-v1.pb.gz")).unwrap();
    let mut many_samples = GzEncoder::new(Vec::new(), Compression::fast());
    many_samples
        .write_all(&b"\x12\x00".repeat(4_000_001))
        .unwrap();
    let many_marks = [
        &b"\xaa\xbc\x03\xc0\x8d\xb7\x01"[..],
        &b"\x82\x01\x00".repeat(1_000_000),
    ]
    .concat();
    let newer = [plain_profile(), vec![0xaa, 0xbc, 0x03, 2, 8, 99]].concat();
    for (content, message) in [
        (
            whole[..whole.len() / 2].to_vec(),
            "write or download it again",
        ),
        (
            whole[..whole.len() - 3].to_vec(),
            "write or download it again",
        ),
        (b"name,bytes\nparse,12\n".to_vec(), "neither"),
        (b"\x32\xff\xff\xff\xff\x07".to_vec(), "too large"),
        (many_samples.finish().unwrap(), "4000000 samples"),
        (many_marks, "750,000 marks"),
        (newer, "newer memprofile"),
    ] {
        scratch.write("bad.pb.gz", content);
        scratch.refuses("summary bad.pb.gz", &["bad.pb.gz", message]);
    }
}

#[test]
fn a_profile_with_random_damage_is_read_or_refused() {
    let (scratch, mut random) = (Scratch::new(), StdRng::seed_from_u64(1));
    let mut statuses = std::collections::BTreeSet::new();
    for _ in 0..100 {
        let mut bytes = plain_profile();
        let position = random.random_range(0..bytes.len());
        bytes[position] = random.random();
        scratch.write("p.pb", bytes);
        statuses.insert(
            scratch
                .command("summary p.pb --by stack")
                .output()
                .unwrap()
                .status
                .code(),
        );
    }
    assert_eq!(statuses, [Some(0), Some(2)].into());
}
