//! The way out of the usual mistakes on a command line.

use clap::Command;
use clap::error::{ContextKind, ContextValue, Error, ErrorKind};

/// Replaces clap's own tips for an argument that it does not know, where we have a better one.
pub fn add(mut error: Error, command: &Command) -> Error {
    let unknown = error
        .get(ContextKind::InvalidArg)
        .filter(|_| error.kind() == ErrorKind::UnknownArgument);
    if let Some(hint) = unknown.and_then(|unknown| hint(&unknown.to_string(), command)) {
        error.remove(ContextKind::SuggestedArg);
        error.insert(
            ContextKind::Suggested,
            ContextValue::StyledStrs(vec![hint.into()]),
        );
    }
    error
}

fn hint(unknown: &str, command: &Command) -> Option<String> {
    let words: Vec<_> = std::env::args_os()
        .skip(1)
        .take_while(|word| word != "--")
        .collect();
    let names = || command.get_subcommands().map(Command::get_name);
    let first = words.first()?.to_str()?;
    if let Some(flag) = unknown.strip_prefix("--") {
        let takes_it = |command: &&Command| {
            command
                .get_arguments()
                .any(|argument| argument.get_long() == Some(flag))
        };
        let commands: Vec<_> = command
            .get_subcommands()
            .filter(takes_it)
            .map(Command::get_name)
            .collect();
        return (!commands.is_empty())
            .then(|| format!("{unknown} is an option of {}", commands.join(", ")));
    }
    if command.find_subcommand(first).is_none() {
        if let Some(name) = names().find(|name| words.iter().any(|word| word == name)) {
            return Some(format!("the command comes first: memprofile {name} ..."));
        }
        let is_near = |name: &&str| {
            first.get(..3).is_some_and(|start| name.starts_with(start)) && !first.contains('.')
        };
        if let Some(name) = names().find(is_near) {
            return Some(format!("did you mean: memprofile {name} ..."));
        }
    }
    Some(match words.iter().any(|word| word == "--invoke") {
        true => "an export's arguments go in parentheses: --invoke 'NAME(1, 2)'".to_owned(),
        false => "the guest's own arguments go after --".to_owned(),
    })
}
