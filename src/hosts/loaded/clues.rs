//! Works out where a module came from. The engine is given only its bytes.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

/// The packages and scopes that run tests. They carry modules of their own, to scan scripts with.
const TEST_RUNNERS: [&str; 12] = [
    "vitest",
    "@vitest",
    "vite",
    "vite-node",
    "jest",
    "@jest",
    "jest-runtime",
    "jest-worker",
    "mocha",
    "ava",
    "playwright",
    "tsx",
];
/// A test runner may also load these, in place of carrying them.
const SCRIPT_SCANNERS: [&str; 2] = ["cjs-module-lexer", "es-module-lexer"];

#[derive(Deserialize)]
pub struct Clues {
    /// The files that the program has read lately.
    #[serde(default)]
    files: Vec<PathBuf>,
    /// The scripts that are loading the module, innermost first.
    pub scripts: Vec<PathBuf>,
    /// The script that the thread was started with.
    main_script: Option<PathBuf>,
    url: Option<String>,
}

pub struct Origin {
    /// The file that holds the module, or else a name for it.
    pub path: PathBuf,
    /// Whether a test runner has loaded the module for itself.
    pub is_test_runners: bool,
}

impl Clues {
    pub fn origin_of(&self, module: &[u8], hash: &blake3::Hash, other_files: &[PathBuf]) -> Origin {
        let mut files = self.files.iter().chain(other_files);
        let file = files.find(|file| holds(file, module));
        let path = match (file, self.name_in_url()) {
            (Some(file), _) => file.clone(),
            (None, Some(name)) => name.into(),
            (None, None) => format!("module-{}.wasm", &hash.to_hex()[..8]).into(),
        };
        Origin {
            path,
            // A runner also compiles the files that a test imports, but its own are embedded.
            is_test_runners: file.is_none() && self.is_loaded_by_test_runner(),
        }
    }

    fn is_loaded_by_test_runner(&self) -> bool {
        let Some(loader) = self.scripts.first() else {
            return false;
        };
        let runs_tests = self.main_script.iter().any(|it| is_in(it, &TEST_RUNNERS));
        is_in(loader, &TEST_RUNNERS) || (runs_tests && is_in(loader, &SCRIPT_SCANNERS))
    }

    fn name_in_url(&self) -> Option<&str> {
        let without_query = self.url.as_deref()?.split(['?', '#']).next()?;
        let last_part = without_query.rsplit('/').next()?;
        last_part.ends_with(".wasm").then_some(last_part)
    }
}

/// Whether a script belongs to one of `packages`, or is its command.
fn is_in(script: &Path, packages: &[&str]) -> bool {
    let script = script.to_string_lossy();
    let Some((_, in_package)) = script.rsplit_once("node_modules/") else {
        return false;
    };
    let name = in_package.trim_start_matches(".bin/").split('/').next();
    name.is_some_and(|name| packages.contains(&name))
}

fn holds(file: &Path, module: &[u8]) -> bool {
    fs::metadata(file).is_ok_and(|found| found.len() == module.len() as u64)
        && fs::read(file).is_ok_and(|content| content == module)
}
