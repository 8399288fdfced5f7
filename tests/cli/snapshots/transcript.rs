//! Runs commands in one scratch folder, and writes down all that each of them does.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use super::written;
use crate::fixtures::fixture;
use crate::support::Scratch;

/// Patterns for the times in JSON, each with what takes its place.
const TIMES: [(&str, &str); 1] = [(r#""(microseconds|ts|dur|te)":( ?)\d+"#, r#""$1":$2[time]"#)];

pub struct Transcript {
    pub scratch: Scratch,
    text: String,
}

impl Transcript {
    pub fn new() -> Self {
        Self {
            scratch: Scratch::new(),
            text: String::new(),
        }
    }

    /// Runs memprofile, and writes down its output, the files that it wrote and its status.
    ///
    /// `line` is split as a shell would, and may start with variables. `@native/a.wasm` names a
    /// fixture, and `@inputs/a.wat` a file in `inputs/`.
    pub fn run(&mut self, line: &str) {
        let mut command = self.command(line);
        let files_before = self.files();
        let output = command.output().unwrap();

        self.text += &format!("$ {line}\n");
        for (stream, bytes) in [("stdout", output.stdout), ("stderr", output.stderr)] {
            if !bytes.is_empty() {
                self.section(stream, &String::from_utf8(bytes).unwrap());
            }
        }
        for (name, content) in self.files() {
            if files_before.get(&name) != Some(&content) {
                let description = written::describe(&name, &content);
                self.section(&format!("wrote {name}"), &description);
            }
        }
        self.text += &format!("--- status {}\n\n", output.status.code().unwrap());
    }

    /// Runs memprofile only for the files that it writes.
    #[track_caller]
    pub fn prepare(&self, line: &str) {
        crate::support::finish(&mut self.command(line), 0);
    }

    /// Writes down text under a heading. Escape characters are made visible.
    pub fn section(&mut self, heading: &str, text: &str) {
        self.text += &format!("--- {heading}\n{}", text.replace('\x1b', "␛"));
        if !self.text.ends_with('\n') {
            self.text += "\n--- no newline at the end\n";
        }
    }

    /// Compares all that was written down with `expected/NAME.snap`.
    pub fn assert_matches(self, name: &str) {
        let folder = self.scratch.path("").canonicalize().unwrap();
        let text = self.text.replace(folder.to_str().unwrap(), "[scratch]");
        let text = text.replace(
            concat!("@", env!("CARGO_PKG_VERSION"), "\""),
            "@[version]\"",
        );
        insta::with_settings!({
            snapshot_path => "expected",
            prepend_module_to_snapshot => false,
            omit_expression => true,
            filters => TIMES,
        }, {
            insta::assert_snapshot!(name, text);
        });
    }

    /// Copies a fixture or an input, with its source map, to the same relative path in the
    /// scratch folder. So no output holds the path of the checkout.
    pub fn copy_in(&self, name: &str) {
        let source = if name.starts_with("inputs/") {
            Path::new(env!("CARGO_MANIFEST_DIR"))
                .join("tests/cli/snapshots")
                .join(name)
        } else {
            fixture(name)
        };
        self.scratch.write(name, fs::read(&source).unwrap());
        // A source file that is newer than a profile would be shown with a caution.
        let copy = fs::File::options()
            .write(true)
            .open(self.scratch.path(name));
        copy.unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        if let Ok(map) = fs::read(source.with_added_extension("map")) {
            self.scratch.write(&format!("{name}.map"), map);
        }
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.scratch.command("");
        for word in shlex::split(line).unwrap() {
            let is_at_start = command.get_args().len() == 0;
            if is_at_start && let Some((variable, value)) = word.split_once('=') {
                command.env(variable, value);
            } else if let Some(name) = word.strip_prefix('@') {
                self.copy_in(name);
                command.arg(name);
            } else {
                command.arg(word);
            }
        }
        command
    }

    /// The content of each file at the top of the scratch folder, by name.
    fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let mut files = BTreeMap::new();
        for entry in fs::read_dir(self.scratch.path("")).unwrap() {
            let entry = entry.unwrap();
            if entry.path().is_file() {
                let name = entry.file_name().into_string().unwrap();
                files.insert(name, fs::read(entry.path()).unwrap());
            }
        }
        files
    }
}
