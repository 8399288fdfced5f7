//! wasmtime no longer runs wasi-threads, so such a module is sent to Node.

use anyhow::{Result, bail};

use super::settings::GuestSettings;
use crate::module::Original;

/// The most that a memory with 32-bit addresses can have.
const MOST_PAGES: u64 = 1 << 16;

/// Refuses a module that can start threads, with the command that profiles the same run.
pub fn refuse_threads(module: &Original, settings: &GuestSettings) -> Result<()> {
    let mut imports = module.layout().imports.iter();
    if !imports.any(|import| import.module == "wasi" && import.name == "thread-spawn") {
        return Ok(());
    }
    let words = command_under_node(module, settings);
    let command = shlex::try_join(words.iter().map(String::as_str))?;
    bail!("the module uses wasi-threads, which wasmtime does not run. Node does: {command}")
}

/// npm/wasi.cjs reads what follows the second `--`.
fn command_under_node(module: &Original, settings: &GuestSettings) -> Vec<String> {
    let start = "memprofile exec -- node -e require('memprofile/wasi') --";
    let mut words: Vec<_> = start.split(' ').map(str::to_owned).collect();
    // JavaScript cannot learn the limits of an imported memory from its module.
    if let Some(memory) = module.layout().memories.first() {
        let most = memory.maximum.unwrap_or(MOST_PAGES);
        words.push(format!("--pages={},{most}", memory.initial));
    }
    for (folder, name) in &settings.folders {
        words.extend(["--dir".to_owned(), format!("{}::{name}", folder.display())]);
    }
    for (name, value) in &settings.environment {
        words.extend(["--env".to_owned(), format!("{name}={value}")]);
    }
    words.push(module.wasm().path.display().to_string());
    words.extend(settings.arguments.iter().skip(1).cloned());
    words
}
