//! What the command says about itself.

use super::transcript::Transcript;
use crate::help::commands;

#[test]
fn help_of_every_command() {
    let mut transcript = Transcript::new();
    transcript.run("--help");
    for command in commands(&transcript.scratch) {
        transcript.run(&format!("{command} --help"));
    }
    transcript.assert_matches("help");
}

#[test]
fn completions() {
    let mut transcript = Transcript::new();
    transcript.run("completions fish");
    transcript.assert_matches("completions");
}
