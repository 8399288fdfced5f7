//! What the command says about itself.

use super::transcript::Transcript;

#[test]
fn help_of_every_command() {
    let mut transcript = Transcript::new();
    transcript.run("--help");
    for command in [
        "run",
        "summary",
        "diff",
        "check",
        "leaks",
        "scale",
        "top",
        "report",
        "export",
        "exec",
        "instrument",
        "import",
        "cpu",
        "inspect",
        "completions",
    ] {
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
