//! What Cargo runs for `cargo memprofile`. It hands over to `memprofile cargo`, so that wasmtime is
//! linked and installed only once.

use std::env::consts::EXE_SUFFIX;
use std::io;
use std::process::{Command, ExitCode};

/// The exit status for when memprofile could not do its job.
const FAILED: u8 = 2;

fn main() -> ExitCode {
    hand_over().unwrap_or_else(|error| {
        eprintln!(
            "error: cannot start the memprofile beside this program: {error}; install it again"
        );
        FAILED.into()
    })
}

fn hand_over() -> io::Result<ExitCode> {
    let program = std::env::current_exe()?.with_file_name(format!("memprofile{EXE_SUFFIX}"));
    let mut words = std::env::args_os().skip(1).peekable();
    // Cargo repeats the command's name.
    words.next_if_eq("memprofile");
    become_process(Command::new(program).arg("cargo").args(words))
}

/// Signals then reach memprofile itself.
#[cfg(unix)]
fn become_process(command: &mut Command) -> io::Result<ExitCode> {
    Err(std::os::unix::process::CommandExt::exec(command))
}

#[cfg(not(unix))]
fn become_process(command: &mut Command) -> io::Result<ExitCode> {
    let status = command.status()?.code();
    Ok(status.map_or(FAILED, |status| status as u8).into())
}
