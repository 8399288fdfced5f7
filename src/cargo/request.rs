//! What follows `cargo memprofile`, once memprofile's own options have been taken out.

use anyhow::{Result, bail, ensure};

/// The options with which the user chooses what `cargo test` builds.
const TARGET_CHOICES: [&str; 6] = [
    "--all-targets",
    "--bench",
    "--bin",
    "--example",
    "--lib",
    "--test",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Run,
    Test,
    Bench,
    Build,
}

impl Action {
    const ALL: [Self; 4] = [Self::Run, Self::Test, Self::Bench, Self::Build];

    /// As Cargo calls it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Test => "test",
            Self::Bench => "bench",
            Self::Build => "build",
        }
    }

    /// What messages call the programs that it runs, and their files are named after.
    pub fn title(self) -> &'static str {
        match self {
            Self::Run => "cargo-run",
            Self::Test => "cargo-test",
            Self::Bench => "cargo-bench",
            Self::Build => "cargo-build",
        }
    }

    pub fn named(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.word() == word)
    }
}

#[derive(Clone)]
pub struct Request {
    pub action: Action,
    pub cargo_arguments: Vec<String>,
    pub guest_arguments: Vec<String>,
    pub is_quiet: bool,
}

impl Request {
    /// `words` are the action, Cargo's arguments, and perhaps `--` and the guest's.
    pub fn parse(words: &[String]) -> Result<Self> {
        match words.split_first() {
            Some((first, rest)) if let Some(action) = Action::named(first) => {
                Self::new(action, rest)
            }
            _ => bail!("cargo memprofile needs run, test or bench after it here"),
        }
    }

    /// `words` are Cargo's arguments, and perhaps `--` and the guest's.
    pub fn new(action: Action, words: &[String]) -> Result<Self> {
        let mut parts = words.splitn(2, |word| word == "--");
        let request = Self {
            action,
            is_quiet: false,
            cargo_arguments: parts.next().unwrap_or_default().to_vec(),
            guest_arguments: parts.next().unwrap_or_default().to_vec(),
        };
        ensure!(
            !request.cargo_arguments.iter().any(|word| word == "--doc"),
            "--doc: rustdoc runs those tests itself; set Cargo's runner to memprofile runner, and \
             use cargo test --doc"
        );
        ensure!(
            !request
                .cargo_arguments
                .iter()
                .any(|it| it.contains("rustflags")),
            "flags that are given with --config would be lost; put them in RUSTFLAGS, or in \
             .cargo/config.toml"
        );
        Ok(request)
    }

    /// Removes `--option VALUE` or `--option=VALUE` from Cargo's arguments, and returns the value.
    pub(super) fn take(&mut self, option: &str) -> Option<String> {
        let words = &mut self.cargo_arguments;
        let joined = format!("{option}=");
        let position = words
            .iter()
            .position(|it| it == option || it.starts_with(&joined))?;
        match words.remove(position).strip_prefix(&joined) {
            Some(value) => Some(value.to_owned()),
            None => (position < words.len()).then(|| words.remove(position)),
        }
    }

    pub(super) fn chooses_targets(&self) -> bool {
        let is_choice = |word: &String| TARGET_CHOICES.iter().any(|it| word.starts_with(it));
        self.cargo_arguments.iter().any(is_choice)
    }
}
