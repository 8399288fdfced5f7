//! Runs commands and measures them.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;
use wait4::Wait4;

const FEWEST_ROUNDS: usize = 3;
const MOST_ROUNDS: usize = 15;
const TIME_FOR_ROUNDS: Duration = Duration::from_secs(20);

#[derive(Clone, Copy)]
pub struct Timing {
    pub seconds: f64,
    /// That of all its threads and processes.
    pub cpu_seconds: f64,
    pub peak_bytes: u64,
}

impl Timing {
    /// A busy machine only ever adds time.
    pub fn fastest(runs: &[Self]) -> Self {
        let fastest = runs.iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds));
        *fastest.expect("a run")
    }
}

/// A scratch folder with a cache of its own, which starts empty.
pub struct Bench(TempDir);

impl Bench {
    pub fn new() -> Self {
        Self(TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).expect("a scratch folder"))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn empty_cache(&self) {
        _ = std::fs::remove_dir_all(self.path("cache"));
    }

    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.0.path())
            .env("MEMPROFILE_CACHE_DIR", self.path("cache"));
        command.stdin(Stdio::null()).stdout(Stdio::null());
        command
    }

    pub fn memprofile(&self) -> Command {
        self.program(env!("CARGO_BIN_EXE_memprofile"))
    }

    /// Says so when a program is missing.
    pub fn has(&self, program: &str, arguments: &[&str]) -> bool {
        let runs = self
            .program(program)
            .args(arguments)
            .stderr(Stdio::null())
            .status()
            .is_ok();
        if !runs {
            println!("\nSkipped the part that needs {program}, which is not on the PATH.");
        }
        runs
    }

    pub fn once(&self, command: &mut Command) -> Timing {
        let started = Instant::now();
        let usage = command
            .spawn()
            .and_then(Wait4::wait4)
            .expect("the command starts");
        let seconds = started.elapsed().as_secs_f64();
        assert!(usage.status.success(), "{command:?} failed");
        Timing {
            seconds,
            cpu_seconds: (usage.rusage.utime + usage.rusage.stime).as_secs_f64(),
            peak_bytes: usage.rusage.maxrss,
        }
    }

    /// The fastest run of each command. That leaves out the first round, which fills the cache. Taking
    /// turns spreads slow moments over all the commands.
    pub fn alternate<const N: usize>(&self, mut commands: [Command; N]) -> [Timing; N] {
        let (started, mut rounds) = (Instant::now(), Vec::new());
        while rounds.len() <= FEWEST_ROUNDS
            || rounds.len() <= MOST_ROUNDS && started.elapsed() < TIME_FOR_ROUNDS
        {
            rounds.push(commands.each_mut().map(|command| self.once(command)));
        }
        std::array::from_fn(|command| {
            let runs: Vec<_> = rounds.iter().map(|round| round[command]).collect();
            Timing::fastest(&runs)
        })
    }
}

pub fn geometric_mean(ratios: &[f64]) -> f64 {
    ratios
        .iter()
        .product::<f64>()
        .powf(1.0 / ratios.len() as f64)
}

pub fn mebibytes(bytes: u64) -> String {
    format!("{} MiB", bytes >> 20)
}
