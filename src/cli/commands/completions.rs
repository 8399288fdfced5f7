//! `memprofile completions`

use anyhow::Result;
use clap::{Args, Command};
use clap_complete::Shell;

use crate::cli::output;

#[derive(Args)]
pub struct Arguments {
    shell: Shell,
}

pub fn execute(arguments: &Arguments, mut command: Command) -> Result<u8> {
    let mut script = Vec::new();
    clap_complete::generate(
        arguments.shell,
        &mut command,
        env!("CARGO_PKG_NAME"),
        &mut script,
    );
    output::print(&String::from_utf8_lossy(&script))?;
    Ok(0)
}
