//! The way out of the usual mistakes on a command line.

use std::ffi::OsString;

use clap::Command;
use clap::error::{ContextKind, ContextValue, Error, ErrorKind};

/// A word that starts with this many letters of a command's name is taken for a slip.
const LETTERS_TO_MATCH: usize = 3;

/// Replaces clap's own tips for an argument that it does not know, where we have a better one.
pub fn add(mut error: Error, interface: &Command) -> Error {
    if error.kind() == ErrorKind::UnknownArgument
        && let Some(unknown) = error.get(ContextKind::InvalidArg)
        && let Some(hint) = hint(&unknown.to_string(), interface)
    {
        error.remove(ContextKind::SuggestedArg);
        let tips = ContextValue::StyledStrs(vec![hint.into()]);
        error.insert(ContextKind::Suggested, tips);
    }
    error
}

fn hint(unknown: &str, interface: &Command) -> Option<String> {
    let own_words: Vec<_> = std::env::args_os()
        .skip(1)
        .take_while(|word| word != "--")
        .collect();
    let first_word = own_words.first()?.to_str()?;
    if let Some(flag) = unknown.strip_prefix("--") {
        return hint_for_flag(flag, interface);
    }
    if interface.find_subcommand(first_word).is_none()
        && let Some(hint) = hint_for_command(first_word, &own_words, interface)
    {
        return Some(hint);
    }
    let hint = if own_words.iter().any(|word| word == "--invoke") {
        "an export's arguments go in parentheses: --invoke 'NAME(1, 2)'"
    } else {
        "the guest's own arguments go after --"
    };
    Some(hint.to_owned())
}

/// Names the commands that have the flag, if any does.
fn hint_for_flag(flag: &str, interface: &Command) -> Option<String> {
    let commands: Vec<_> = interface
        .get_subcommands()
        .filter(|command| has_flag(command, flag))
        .map(Command::get_name)
        .collect();
    if commands.is_empty() {
        return None;
    }
    Some(format!("--{flag} is an option of {}", commands.join(", ")))
}

fn has_flag(command: &Command, flag: &str) -> bool {
    let mut arguments = command.get_arguments();
    arguments.any(|argument| argument.get_long() == Some(flag))
}

/// For a command that is misplaced or misspelt.
fn hint_for_command(first_word: &str, words: &[OsString], interface: &Command) -> Option<String> {
    let names = || interface.get_subcommands().map(Command::get_name);
    if let Some(name) = names().find(|name| words.iter().any(|word| word == name)) {
        return Some(format!("the command comes first: memprofile {name} ..."));
    }
    // A word with a point is a file.
    if first_word.contains('.') {
        return None;
    }
    let start = first_word.get(..LETTERS_TO_MATCH)?;
    let name = names().find(|name| name.starts_with(start))?;
    Some(format!("did you mean: memprofile {name} ..."))
}
