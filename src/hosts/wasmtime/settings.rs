//! What the user has asked of a run.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Error, Result, ensure};

use super::stdio::RepeatableStdin;

/// What the guest is given, and how it is called.
#[derive(Clone, Debug, Default)]
pub struct GuestSettings {
    /// The command line, starting with `argv[0]`.
    pub arguments: Vec<String>,
    /// The name and the value of each variable.
    pub environment: Vec<(String, String)>,
    /// Each folder on the host, and its name in the guest.
    pub folders: Vec<(PathBuf, String)>,
    /// Present when more than one run must read the same input.
    pub stdin: Option<RepeatableStdin>,
    /// Gives the guest an empty input, for when the profiler itself reads the terminal's keys.
    pub has_no_stdin: bool,
    /// The seed of the guest's random numbers.
    pub seed: u64,
    /// The export to call. Without one, the guest is run as a command.
    pub invocation: Option<Invocation>,
    /// How many calls of the entry point are measured.
    pub iterations: u64,
    /// How many calls are made before the measured ones.
    pub warmup: u64,
    pub timeout: Option<Duration>,
    /// The most bytes that any one of the guest's memories may have.
    pub max_memory: Option<u64>,
}

impl GuestSettings {
    /// A hash of the arguments and the invocation, which tells apart runs that were asked to do
    /// different things. It has only 16 bits, so that it gives no secret away.
    pub fn call_hash(&self) -> u32 {
        let mut words: Vec<String> = self.arguments.iter().skip(1).cloned().collect();
        if let Some(Invocation { name, arguments }) = &self.invocation {
            words.push(format!("{name}({})", arguments.replace(' ', "")));
        }
        crc32fast::hash(words.join("\0").as_bytes()) >> 16
    }

    /// Replaces a placeholder in the arguments, the variables' values and the invocation's
    /// arguments. Returns whether any of them had it.
    pub fn replace_placeholder(&mut self, placeholder: &str, value: &str) -> bool {
        let mut texts: Vec<&mut String> = self.arguments.iter_mut().collect();
        for (_, variable_value) in &mut self.environment {
            texts.push(variable_value);
        }
        if let Some(invocation) = &mut self.invocation {
            texts.push(&mut invocation.arguments);
        }

        let mut was_found = false;
        for text in texts {
            if text.contains(placeholder) {
                *text = text.replace(placeholder, value);
                was_found = true;
            }
        }
        was_found
    }
}

/// A call as the user typed it: `NAME` or `NAME(1, 2)`.
#[derive(Clone, Debug)]
pub struct Invocation {
    pub(super) name: String,
    /// What stood between the parentheses.
    pub(super) arguments: String,
}

impl FromStr for Invocation {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut name = text;
        let mut arguments = "";
        if let Some((before, after)) = text.trim().split_once('(') {
            name = before;
            arguments = after
                .strip_suffix(')')
                .context("the arguments must end with a )")?;
        }
        ensure!(!name.trim().is_empty(), "expected NAME or NAME(1, 2)");
        Ok(Self {
            name: name.trim().to_owned(),
            arguments: arguments.trim().to_owned(),
        })
    }
}
