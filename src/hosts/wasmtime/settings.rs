//! What the user has asked of a run.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Error, Result, ensure};

use super::request::Request;
use super::stdio::RepeatableStdin;
use super::stubs::Stubs;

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
    /// The exports to call, in order.
    pub invocations: Vec<Invocation>,
    /// What an HTTP handler is sent after those calls. With neither, the guest is run as a command.
    pub requests: Vec<Request>,
    pub stubs: Stubs,
    /// How many rounds of those calls and requests are measured.
    pub iterations: u64,
    /// How many rounds come before the measured ones.
    pub warmup: u64,
    pub timeout: Option<Duration>,
    /// The most bytes that any one of the guest's memories may have.
    pub max_memory: Option<u64>,
}

impl GuestSettings {
    pub fn runs_command(&self) -> bool {
        self.invocations.is_empty() && self.requests.is_empty()
    }

    /// A hash of the arguments, the calls and the requests, which tells apart runs that were asked
    /// to do different things. It has only 16 bits, so that it gives no secret away.
    pub fn call_hash(&self) -> u32 {
        let mut words: Vec<String> = self.arguments.iter().skip(1).cloned().collect();
        for Invocation { name, arguments } in &self.invocations {
            words.push(format!("{name}({})", arguments.replace(' ', "")));
        }
        words.extend(self.requests.iter().map(Request::identity));
        crc32fast::hash(words.join("\0").as_bytes()) >> 16
    }

    /// Replaces a placeholder in the arguments, the variables' values, the calls' arguments and the
    /// requests' paths. Returns whether any of them had it.
    pub fn replace_placeholder(&mut self, placeholder: &str, value: &str) -> bool {
        let mut texts: Vec<&mut String> = self.arguments.iter_mut().collect();
        for (_, variable_value) in &mut self.environment {
            texts.push(variable_value);
        }
        for invocation in &mut self.invocations {
            texts.push(&mut invocation.arguments);
        }
        for request in &mut self.requests {
            texts.push(&mut request.target);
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

/// The position of the earlier call that an argument such as `$1` stands for the result of. Gives
/// nothing for an argument of another form. `position` is that of the call that has the argument.
pub(super) fn earlier_call(argument: &str, position: usize) -> Option<Result<usize>> {
    let earlier = argument.strip_prefix('$')?.parse::<usize>().ok();
    let earlier = earlier.and_then(|number| number.checked_sub(1));
    Some(earlier.filter(|&it| it < position).with_context(|| {
        format!("{argument} is no earlier call; $1 stands for what the first --invoke has returned")
    }))
}
