//! Runs of a large Rust program after a one-line change. `WASM_RUST` names the folder of a Rust that
//! builds for wasm32-wasip1.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use crate::first_runs::{ROUNDS, print_head, print_row};
use crate::fixtures::fixture;
use crate::measure::Bench;

const EDITED_LINE: &str = "const EDIT: usize = 0;";
/// Each of Cargo's profiles, its folder, and enough rounds for a try on Winch to be given up.
const PROFILES: [(&str, &str, &str); 2] = [("dev", "debug", "300"), ("release", "release", "3000")];

pub fn measure(bench: &Bench) {
    let Some(rust) = std::env::var_os("WASM_RUST") else {
        return println!("\nSkipped the edits, since WASM_RUST is not set.");
    };
    let project = Project::new(bench, rust);
    print_head("A large Rust program");
    for (profile, folder, many_rounds) in PROFILES {
        let module = format!("large/target/wasm32-wasip1/{folder}/large.wasm");
        let run = |flags: &[&str], rounds: &str| {
            let mut command = bench.memprofile();
            bench.once(
                command
                    .args([&module, "-q"])
                    .args(flags)
                    .args(["--", rounds]),
            )
        };
        let (mut plain, mut edited) = (Vec::new(), Vec::new());
        for edit in 1..=ROUNDS {
            project.build(profile, edit);
            plain.push(run(&["--no-profile", "--no-cache"], "1"));
            edited.push(run(&[], "1"));
        }
        let megabytes = fs::metadata(bench.path(&module)).expect("a module").len() as f64 / 1e6;
        print_row(&format!("{profile}, {megabytes:.0} MB"), &plain, &edited);

        let plain = [run(&["--no-profile", "--no-cache"], many_rounds)];
        let given_up = [run(&[], many_rounds)];
        project.build(profile, 0);
        let not_tried = [run(&[], many_rounds)];
        print_row("a long run, whose try is given up", &plain, &given_up);
        print_row("the same, after the next edit", &plain, &not_tried);
    }
}

struct Project<'a> {
    bench: &'a Bench,
    search_path: OsString,
}

impl<'a> Project<'a> {
    fn new(bench: &'a Bench, rust: OsString) -> Self {
        fs::create_dir_all(bench.path("large/src")).expect("a folder");
        for name in ["Cargo.toml", "Cargo.lock"] {
            let from = fixture(&format!("large/{name}.in"));
            fs::copy(from, bench.path("large").join(name)).expect("a copy");
        }
        let others = std::env::var_os("PATH").unwrap_or_default();
        let folders = std::iter::once(PathBuf::from(rust)).chain(std::env::split_paths(&others));
        let search_path = std::env::join_paths(folders).expect("a PATH");
        Self { bench, search_path }
    }

    fn build(&self, profile: &str, edit: u8) {
        let source = fs::read_to_string(fixture("large/main.rs")).expect("the source");
        let edited = source.replace(EDITED_LINE, &EDITED_LINE.replace('0', &edit.to_string()));
        fs::write(self.bench.path("large/src/main.rs"), edited).expect("the edit");
        let mut cargo = self.bench.program("cargo");
        cargo
            .current_dir(self.bench.path("large"))
            .env("PATH", &self.search_path)
            .env("CARGO_PROFILE_RELEASE_DEBUG", "true")
            .env_remove("CARGO_TARGET_DIR")
            .args(["build", "--quiet", "--locked", "--target", "wasm32-wasip1"])
            .args(["--profile", profile]);
        self.bench.once(&mut cargo);
    }
}
