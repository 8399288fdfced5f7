//! Runs Cargo, rustc and git.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Returns the standard output of a program that succeeds. Its errors go to the user.
pub fn output_of(command: &mut Command) -> Result<String> {
    let program = Path::new(command.get_program()).file_name();
    let program = program.unwrap_or_default().to_string_lossy().into_owned();
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot start {program}; is it on the PATH?"))?;
    ensure!(
        output.status.success(),
        "{program} has failed, as it says above"
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
