//! Runs the binary in a scratch folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use crate::fixtures::fixture;

pub const BINARY: &str = env!("CARGO_BIN_EXE_memprofile");

/// A bump allocator, for guests that are written as text.
pub const ALLOCATOR: &str = r#"
  (memory (export "memory") 1)
  (global $top (mut i32) (i32.const 1024))
  (func $malloc (param $size i32) (result i32)
    (global.get $top)
    (global.set $top (i32.add (global.get $top) (local.get $size))))
  (func $free (param i32))"#;

/// The PATH with our programs first. `WASM_RUST` may name the folder of a Rust that builds for WASI.
pub fn path_with_memprofile() -> std::ffi::OsString {
    let mut folders = vec![Path::new(BINARY).with_file_name("")];
    folders.extend(std::env::var_os("WASM_RUST").map(PathBuf::from));
    folders.extend(std::env::split_paths(&std::env::var_os("PATH").unwrap()));
    std::env::join_paths(folders).unwrap()
}

pub struct Scratch(TempDir);

pub struct Output {
    pub stdout: String,
    pub stderr: String,
}

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap()).into_owned()
    }

    /// Writes `guest.wat`, with the bump allocator between its imports and its own functions.
    pub fn guest(&self, imports: &str, functions: &str) {
        self.write(
            "guest.wat",
            format!("(module {imports} {ALLOCATOR} {functions})"),
        );
    }

    /// Any program, with the scratch folder and the tests' cache.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).stdin(Stdio::null());
        command.env(
            "MEMPROFILE_CACHE_DIR",
            Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"),
        );
        command.env("MEMPROFILE_CACHE_SIZE", "200MB");
        for variable in [
            "COLUMNS",
            "NO_COLOR",
            "CLICOLOR",
            "CLICOLOR_FORCE",
            "GITHUB_ACTIONS",
        ] {
            command.env_remove(variable);
        }
        command
    }

    /// `line` is split as a shell would. A word that starts with `@` names a fixture.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(BINARY);
        for word in shlex::split(line).unwrap() {
            command.arg(
                word.strip_prefix('@')
                    .map_or_else(|| word.clone().into(), fixture),
            );
        }
        command
    }

    #[track_caller]
    pub fn ends_with(&self, status: i32, line: &str) -> Output {
        finish(&mut self.command(line), status)
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Output {
        self.ends_with(0, line)
    }

    /// Expects status 2 and a message that holds each of `parts`.
    #[track_caller]
    pub fn refuses(&self, line: &str, parts: &[&str]) {
        let output = self.ends_with(2, line);
        assert_eq!(output.stdout, "", "{line}");
        assert_has(&output.stderr, parts);
    }

    #[track_caller]
    pub fn json(&self, command: &str, rest: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{command} --format json {rest}")).stdout).unwrap()
    }

    /// Every stack of a profile or a module.
    #[track_caller]
    pub fn stacks(&self, rest: &str) -> Stacks {
        let summary = self.json("summary --by stack --all-frames", rest);
        let frame = |frame: &Value| Frame {
            function: frame["function"].as_str().unwrap().to_owned(),
            file: frame["file"].as_str().unwrap().to_owned(),
            line: frame["line"].as_u64().unwrap(),
        };
        let stack = |site: &Value| {
            let frames = std::iter::once(site)
                .chain(site["callers"].as_array().unwrap())
                .map(frame)
                .collect();
            (
                frames,
                serde_json::from_value(site["values"].clone()).unwrap(),
            )
        };
        Stacks {
            all: summary["sites"]
                .as_array()
                .unwrap()
                .iter()
                .map(stack)
                .collect(),
            summary,
        }
    }
}

/// A process that is killed when the test ends, however that is.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// Waits until `probe` has an answer. The limit only keeps a failure from hanging.
#[track_caller]
pub fn eventually<T>(mut probe: impl FnMut() -> Result<T, String>) -> T {
    let started = Instant::now();
    loop {
        match probe() {
            Ok(answer) => return answer,
            Err(state) => assert!(
                started.elapsed() < Duration::from_secs(60),
                "gave up waiting:\n{state}"
            ),
        }
        std::thread::sleep(Duration::from_millis(30));
    }
}

#[track_caller]
pub fn finish(command: &mut Command, status: i32) -> Output {
    let output = command.output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(!stderr.contains("panicked at"), "{command:?}: {stderr}");
    assert_eq!(
        output.status.code(),
        Some(status),
        "{command:?}: {stdout}{stderr}"
    );
    Output { stdout, stderr }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

pub struct Frame {
    pub function: String,
    pub file: String,
    pub line: u64,
}

pub type Values = BTreeMap<String, i64>;

pub struct Stacks {
    /// Frames are innermost first.
    pub all: Vec<(Vec<Frame>, Values)>,
    pub summary: Value,
}

impl Stacks {
    pub fn sum(&self, sample_type: &str, keep: impl Fn(&[Frame]) -> bool) -> Option<i64> {
        self.summary["totals"].get(sample_type)?;
        Some(
            self.all
                .iter()
                .filter(|(frames, _)| keep(frames))
                .map(|(_, values)| values[sample_type])
                .sum(),
        )
    }

    pub fn total(&self, sample_type: &str) -> i64 {
        self.sum(sample_type, |_| true).unwrap()
    }

    /// The stacks without the frames of JavaScript.
    pub fn in_wasm(mut self) -> Self {
        let is_script = |frame: &Frame| {
            frame.file.ends_with("js") || frame.function == "[JavaScript not captured]"
        };
        for (frames, _) in &mut self.all {
            frames.retain(|frame| !is_script(frame));
        }
        self
    }

    /// Each stack as `outer;inner`, with one of its values.
    pub fn folded(&self, sample_type: &str) -> Vec<(String, i64)> {
        let mut sums = BTreeMap::new();
        for (frames, values) in &self.all {
            let names: Vec<_> = frames
                .iter()
                .rev()
                .map(|frame| frame.function.as_str())
                .collect();
            *sums.entry(names.join(";")).or_default() += values[sample_type];
        }
        sums.into_iter().collect()
    }

    #[track_caller]
    pub fn assert_bytes(&self, expected: &[(&str, i64)]) {
        let mut expected: Vec<_> = expected
            .iter()
            .map(|&(stack, bytes)| (stack.to_owned(), bytes))
            .collect();
        expected.sort();
        assert_eq!(self.folded("alloc_space"), expected);
    }
}
