//! A command of the user's that runs Node.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::Console;

#[derive(Clone, Debug)]
pub struct CommandLine {
    /// The program, and then its arguments. It is never empty.
    pub words: Vec<OsString>,
    /// The variables that it gets besides our own.
    pub environment: Vec<(String, String)>,
    pub timeout: Option<Duration>,
}

impl CommandLine {
    pub fn program(&self) -> &Path {
        Path::new(&self.words[0])
    }

    pub fn arguments(&self) -> &[OsString] {
        &self.words[1..]
    }

    /// What the command is named after: its first argument that is a file, or else its program.
    pub fn script(&self) -> &Path {
        let mut arguments = self.arguments().iter().map(Path::new);
        arguments
            .find(|word| word.is_file())
            .unwrap_or(self.program())
    }

    /// The value that a variable will have.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        let given = self.environment.iter().rfind(|(key, _)| key == name);
        given.map_or_else(|| std::env::var_os(name), |(_, value)| Some(value.into()))
    }

    /// Puts a value for each placeholder in the arguments and the variables, and says whether there
    /// was any.
    pub fn replace_placeholder(&mut self, placeholder: &str, value: &str) -> bool {
        let mut is_used = false;
        let mut fill = |text: &str| {
            is_used |= text.contains(placeholder);
            text.replace(placeholder, value)
        };
        for word in &mut self.words {
            if let Some(text) = word.to_str() {
                *word = fill(text).into();
            }
        }
        for (_, text) in &mut self.environment {
            *text = fill(text);
        }
        is_used
    }
}

/// Where a command's own output goes.
#[derive(Clone)]
pub enum CommandOutput {
    /// It has our standard streams.
    Own,
    /// Its standard output goes to standard error, since ours holds a report.
    Aside,
    /// The terminal is taken, keys and all.
    Console(Arc<dyn Console>),
}
