//! What the command says about itself.

use crate::support::{Scratch, assert_has};

/// The commands that `--help` lists, in its order.
pub fn commands(scratch: &Scratch) -> Vec<String> {
    let overview = scratch.run("--help").stdout;
    let commands: Vec<_> = overview
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty())
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|word| !["", "help"].contains(word))
        .map(str::to_owned)
        .collect();
    assert!(
        commands.iter().any(|name| name == "completions"),
        "{overview}"
    );
    commands
}

#[test]
fn every_example_in_the_help_is_a_valid_command() {
    let scratch = Scratch::new();
    for command in commands(&scratch) {
        let help = scratch.run(&format!("{command} --help")).stdout;
        let examples: Vec<_> = help
            .lines()
            .filter_map(|line| line.strip_prefix("  memprofile "))
            .collect();
        assert!(!examples.is_empty(), "{command} needs examples:\n{help}");
        // Running them fails only for lack of their files and programs.
        for example in examples.iter().filter(|example| !example.contains('>')) {
            let stderr = scratch
                .command(example)
                .env("PATH", "")
                .output()
                .unwrap()
                .stderr;
            assert!(
                !String::from_utf8_lossy(&stderr).contains("--help"),
                "{example}"
            );
        }
    }
    assert_has(&scratch.run("scale --help").stdout, &["--rows {n}"]);
}

#[test]
fn it_has_a_version_and_completions() {
    let scratch = Scratch::new();
    assert_eq!(
        scratch.run("--version").stdout,
        format!("memprofile {}\n", env!("CARGO_PKG_VERSION"))
    );
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert_has(
            &scratch.run(&format!("completions {shell}")).stdout,
            &["summary", "max-memory"],
        );
    }
}

#[test]
fn the_usual_mistakes_get_the_way_out() {
    for (line, hint) in [
        ("app.wasm 1000", "go after --"),
        ("leak app.wasm", "memprofile leaks"),
        ("app.wasm leaks", "comes first: memprofile leaks"),
        ("app.wasm --invoke step 100", "'NAME(1, 2)'"),
        ("app.wasm --sort live", "an option of summary"),
        ("@native/c-phases.wasm -o page.html", "memprofile report"),
    ] {
        Scratch::new().refuses(line, &[hint]);
    }
}
