//! What the project's own runner says about how its programs are run.

use std::path::{Path, PathBuf};

use cargo_config2::PathAndArgs;

/// The folders and variables that the runner gives a guest. wasmtime and memprofile spell them alike.
#[derive(Clone, Default)]
pub struct Grants {
    /// Each folder on the host, and its name in the guest.
    pub folders: Vec<(PathBuf, String)>,
    pub environment: Vec<(String, String)>,
}

pub struct Runner(Vec<String>);

impl Runner {
    pub fn new(runner: PathAndArgs) -> Self {
        let words = std::iter::once(runner.path.into_os_string()).chain(runner.args);
        Self(words.map(|it| it.to_string_lossy().into_owned()).collect())
    }

    pub fn is_javascript(&self) -> bool {
        let program = Path::new(&self.0[0]).file_stem().unwrap_or_default();
        program == "node" || program.to_string_lossy().starts_with("wasm-bindgen")
    }

    /// `folder` is where the runner would have been started.
    pub fn grants(&self, folder: &Path) -> Grants {
        let mut grants = Grants::default();
        for text in self.values_of("--dir") {
            let (host, guest) = text.split_once("::").unwrap_or((text, text));
            grants.folders.push((folder.join(host), guest.to_owned()));
        }
        for text in self.values_of("--env") {
            let variable = match text.split_once('=') {
                Some((name, value)) => Some((name.to_owned(), value.to_owned())),
                None => std::env::var(text).ok().map(|it| (text.to_owned(), it)),
            };
            grants.environment.extend(variable);
        }
        grants
    }

    fn values_of(&self, option: &str) -> Vec<&str> {
        let mut values = Vec::new();
        for (position, word) in self.0.iter().enumerate() {
            match word.strip_prefix(option) {
                Some("") => values.extend(self.0.get(position + 1).map(String::as_str)),
                Some(rest) => values.extend(rest.strip_prefix('=')),
                None => {}
            }
        }
        values
    }
}
