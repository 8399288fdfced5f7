//! Finds the source files that a profile names.

use std::path::{Path, PathBuf};

use crate::{files, toolchain};

const LARGEST_FILE: u64 = 16 << 20;
/// The source files of languages that need no toolchain of their own.
const OTHER_EXTENSIONS: &[&str] = &["grain", "kt", "swift", "wat"];

#[derive(Clone, Default)]
pub struct Sources {
    /// Folders that the user named. A file is looked for under each by every ending of its path.
    pub named: Vec<PathBuf>,
    /// Folders that a relative path may start from.
    pub nearby: Vec<PathBuf>,
}

impl Sources {
    pub fn lines(&self, file: &str) -> Option<Vec<String>> {
        let extension = Path::new(file).extension()?.to_str()?.to_lowercase();
        if !is_source_extension(&extension) {
            return None;
        }
        let endings = std::iter::once(file).chain(
            file.match_indices(['/', '\\'])
                .map(|(at, _)| &file[at + 1..]),
        );
        let endings = endings.filter(|ending| Path::new(ending).is_relative());
        let named = self
            .named
            .iter()
            .flat_map(|folder| endings.clone().map(move |ending| folder.join(ending)));
        let path = named
            .chain(self.nearby.iter().map(|folder| folder.join(file)))
            .find(|path| path.is_file())?;
        let content = files::read(&path, LARGEST_FILE).ok()?;
        Some(
            encoding_rs::UTF_8
                .decode(&content)
                .0
                .lines()
                .map(|line| line.replace('\t', "    "))
                .collect(),
        )
    }
}

/// A profile may come from anyone, and must not get other files of this machine into a page that is
/// shared.
fn is_source_extension(extension: &str) -> bool {
    OTHER_EXTENSIONS.contains(&extension)
        || toolchain::ALL
            .iter()
            .any(|toolchain| toolchain.source_extensions().contains(&extension))
}
