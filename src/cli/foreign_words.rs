//! Rearranges a command line that has another program's arguments among ours, so that clap can read
//! it. In each case those end up after a `--`:
//!
//! ```text
//! runner -q t.wasm --nocapture               runner -q t.wasm -- --nocapture
//! cargo run --release --dir . -- in.txt      cargo run --dir . -- cargo memprofile run --release -- in.txt
//! check -- cargo memprofile test --dir .     check --dir . -- cargo memprofile test
//! ```

use std::ffi::OsString;

use clap::Command;

/// How a command starts that builds a Cargo project. A view makes that build itself.
pub const CARGO_COMMAND: [&str; 2] = ["cargo", "memprofile"];

/// `words` are the whole command line, with the program's name.
pub fn set_apart(mut words: Vec<OsString>, interface: &mut Command) -> Vec<OsString> {
    let first = words.get(1).and_then(|word| word.to_str());
    let Some(command) = first.and_then(|name| interface.find_subcommand_mut(name)) else {
        return words;
    };
    match command.get_name() {
        "runner" => end_ours_after_module(&mut words, command),
        "cargo" => {
            if let Some(action) = words.get(2).and_then(|it| command.find_subcommand_mut(it)) {
                let start = ["--", CARGO_COMMAND[0], CARGO_COMMAND[1], action.get_name()];
                words.splice(3..3, start.map(OsString::from));
                move_ours_out_of_cargo_command(&mut words, action);
            }
        }
        _ => move_ours_out_of_cargo_command(&mut words, command),
    }
    words
}

fn end_ours_after_module(words: &mut Vec<OsString>, command: &mut Command) {
    let mut position = 2;
    while let Some(word) = words.get(position) {
        if !word.as_encoded_bytes().starts_with(b"-") {
            words.insert(position + 1, "--".into());
            return;
        }
        position += length_of_option(word, command).unwrap_or(1);
    }
}

fn move_ours_out_of_cargo_command(words: &mut [OsString], command: &mut Command) {
    let Some(mut end_of_ours) = words.iter().position(|word| word == "--") else {
        return;
    };
    if !words[end_of_ours + 1..].iter().take(2).eq(CARGO_COMMAND) {
        return;
    }
    let mut position = end_of_ours + 1;
    while let Some(word) = words.get(position).filter(|&word| word != "--") {
        let Some(length) = length_of_option(word, command) else {
            position += 1;
            continue;
        };
        let length = length.min(words.len() - position);
        position += length;
        words[end_of_ours..position].rotate_right(length);
        end_of_ours += length;
    }
}

/// How many words one of the command's own options takes up. Gives nothing for any other word.
fn length_of_option(word: &OsString, command: &mut Command) -> Option<usize> {
    // This adds --help, and settles which options take a value.
    command.build();
    let word = word.to_str()?;
    let (name, value) = word
        .split_once('=')
        .map_or((word, None), |it| (it.0, Some(it.1)));
    let option = command.get_arguments().find(|option| {
        let long = option.get_long().map(|long| format!("--{long}"));
        let short = option.get_short().map(|short| format!("-{short}"));
        [long, short].iter().flatten().any(|it| it == name)
    })?;
    let has_next_word = option.get_action().takes_values() && value.is_none();
    Some(1 + usize::from(has_next_word))
}
