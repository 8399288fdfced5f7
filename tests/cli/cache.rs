//! The cache never changes a result.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::support::{Scratch, assert_has, finish};

fn write_guest(scratch: &Scratch, size: u32) {
    scratch.guest(
        "",
        &format!(r#"(func (export "_start") (call $free (call $malloc (i32.const {size}))))"#),
    );
}

fn cached(scratch: &Scratch, flags: &str) -> Command {
    let mut command = scratch.command(&format!("summary guest.wat {flags}"));
    command.env("MEMPROFILE_CACHE_DIR", scratch.path("cache"));
    command
}

fn entries(scratch: &Scratch) -> Vec<PathBuf> {
    fs::read_dir(scratch.path("cache"))
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path())
        .collect()
}

#[test]
fn each_module_and_each_choice_has_its_own_entry() {
    let scratch = Scratch::new();
    write_guest(&scratch, 11);
    finish(&mut cached(&scratch, "--no-cache"), 0);
    assert_eq!(entries(&scratch).len(), 0);
    for _ in 0..2 {
        assert_has(
            &finish(&mut cached(&scratch, ""), 0).stdout,
            &["Total: 11 B", "Peak"],
        );
    }
    assert!(
        !finish(&mut cached(&scratch, "--allocator malloc=malloc"), 0)
            .stdout
            .contains("Peak")
    );
    write_guest(&scratch, 12);
    assert_has(
        &finish(&mut cached(&scratch, ""), 0).stdout,
        &["Total: 12 B"],
    );
    assert_eq!(entries(&scratch).len(), 3);
}

#[test]
fn an_entry_that_is_damaged_or_anothers_is_replaced() {
    let scratch = Scratch::new();
    write_guest(&scratch, 12);
    finish(&mut cached(&scratch, ""), 0);
    let anothers = fs::read(&entries(&scratch)[0]).unwrap();
    fs::remove_dir_all(scratch.path("cache")).unwrap();
    write_guest(&scratch, 11);
    finish(&mut cached(&scratch, ""), 0);
    let entry = &entries(&scratch)[0];
    let whole = fs::read(entry).unwrap();
    let mut flipped = whole.clone();
    flipped[4100] ^= 0xff;
    for content in [
        Vec::new(),
        whole[..whole.len() / 2].to_vec(),
        flipped,
        anothers,
    ] {
        fs::write(entry, content).unwrap();
        assert_has(
            &finish(&mut cached(&scratch, ""), 0).stdout,
            &["Total: 11 B"],
        );
        assert!(fs::read(entry).unwrap() == whole);
    }
}

#[test]
fn the_cache_stays_within_its_size_and_leaves_other_files_alone() {
    let scratch = Scratch::new();
    scratch.write("cache/notes.txt", "mine");
    for size in 1..12 {
        write_guest(&scratch, size);
        finish(
            cached(&scratch, "").env("MEMPROFILE_CACHE_SIZE", "100kB"),
            0,
        );
    }
    let sizes: Vec<_> = entries(&scratch)
        .iter()
        .map(|entry| entry.metadata().unwrap().len())
        .collect();
    assert!(
        (3..12).contains(&sizes.len()) && sizes.iter().sum::<u64>() <= 100_004,
        "{sizes:?}"
    );
    assert_eq!(scratch.read("cache/notes.txt"), "mine");
}

#[test]
fn a_cache_that_cannot_be_written_is_done_without() {
    let scratch = Scratch::new();
    write_guest(&scratch, 11);
    scratch.write("cache", "a file, not a folder");
    assert_eq!(finish(&mut cached(&scratch, ""), 0).stderr, "");
}

#[test]
fn runs_at_the_same_time_share_one_entry_and_one_output() {
    let scratch = Scratch::new();
    write_guest(&scratch, 11);
    std::thread::scope(|threads| {
        for _ in 0..8 {
            threads.spawn(|| {
                assert_has(
                    &finish(&mut cached(&scratch, "--save same.pb.gz"), 0).stdout,
                    &["Total: 11 B"],
                )
            });
        }
    });
    assert_eq!(
        (
            entries(&scratch).len(),
            scratch.stacks("same.pb.gz").total("alloc_space")
        ),
        (1, 11)
    );
}

#[cfg(unix)]
#[test]
fn a_disk_that_fills_up_leaves_no_entry_and_costs_no_result() {
    let scratch = Scratch::new();
    write_guest(&scratch, 11);
    let mut command = scratch.program("sh");
    command.args([
        "-c",
        r#"ulimit -f 4; exec "$0" summary guest.wat"#,
        crate::support::BINARY,
    ]);
    assert_has(
        &finish(
            command.env("MEMPROFILE_CACHE_DIR", scratch.path("cache")),
            0,
        )
        .stdout,
        &["Total: 11 B"],
    );
    assert_eq!(entries(&scratch), Vec::<PathBuf>::new());
}

/// Tells an entry that was used from one that was written again, since that is a new file.
#[cfg(unix)]
fn identities(scratch: &Scratch) -> Vec<u64> {
    use std::os::unix::fs::MetadataExt;
    let is_entry = |path: &&PathBuf| path.extension().is_some_and(|ending| ending == "compiled");
    let entries = entries(scratch);
    let files = entries.iter().filter(is_entry);
    files.map(|path| path.metadata().unwrap().ino()).collect()
}

#[cfg(unix)]
fn run_cached(scratch: &Scratch, line: &str) {
    let mut command = scratch.command(line);
    finish(
        command.env("MEMPROFILE_CACHE_DIR", scratch.path("cache")),
        0,
    );
}

#[cfg(unix)]
#[test]
fn a_module_for_a_page_is_cached_and_still_names_its_own_file() {
    let scratch = Scratch::new();
    write_guest(&scratch, 11);
    scratch.write("copy.wat", scratch.read("guest.wat"));
    run_cached(&scratch, "instrument copy.wat -o fresh.wasm --no-cache");
    assert_eq!(entries(&scratch).len(), 0);

    run_cached(&scratch, "instrument guest.wat -o first.wasm");
    let written = identities(&scratch);
    run_cached(&scratch, "instrument copy.wat -o cached.wasm");
    assert_eq!((written.len(), identities(&scratch)), (1, written));
    let bytes = |name| fs::read(scratch.path(name)).unwrap();
    assert!(bytes("cached.wasm") == bytes("fresh.wasm"));
    assert!(bytes("cached.wasm") != bytes("first.wasm"));
}

#[cfg(unix)]
#[test]
#[ignore = "needs Node"]
fn a_module_that_node_loads_is_cached() {
    let scratch = crate::exec::program("load().work(11);");
    run_cached(&scratch, "exec --no-cache -o fresh.pb.gz -- node app.cjs");
    assert_eq!(identities(&scratch).len(), 0);

    run_cached(&scratch, "exec -- node app.cjs");
    let written = identities(&scratch);
    run_cached(&scratch, "exec -o cached.pb.gz -- node app.cjs");
    assert_eq!((written.len(), identities(&scratch)), (1, written));
    for profile in ["fresh.pb.gz", "cached.pb.gz"] {
        scratch
            .stacks(profile)
            .in_wasm()
            .assert_bytes(&[("work", 11)]);
    }
}

#[cfg(unix)]
#[test]
fn the_library_caches_in_the_folder_that_it_is_given() {
    use memprofile::{Options, Profiler};
    let scratch = Scratch::new();
    write_guest(&scratch, 11);
    let rewritten = |options: &Options| {
        let profiler = Profiler::from_file(scratch.path("guest.wat"), options).unwrap();
        profiler.wasm().to_vec()
    };
    let options = Options::default().cache_folder(scratch.path("cache"));
    rewritten(&options);
    let written = identities(&scratch);
    assert!(rewritten(&options) == rewritten(&Options::default()));
    assert_eq!((written.len(), identities(&scratch)), (1, written));
}
