//! Finds the source files that a profile names.

use std::path::{Path, PathBuf};

use crate::files;
use crate::module::Original;
use crate::toolchain::{self, SourceFile};

const LARGEST_FILE_BYTES: u64 = 16 << 20;
/// The source files of languages that need no toolchain of their own.
const OTHER_EXTENSIONS: &[&str] = &["grain", "kt", "swift", "wat"];
/// The files that JavaScript's frames can lie in.
const SCRIPT_EXTENSIONS: &[&str] = &[
    "cjs", "cts", "js", "jsx", "mjs", "mts", "svelte", "ts", "tsx", "vue",
];
const TAB_AS_SPACES: &str = "    ";

/// The folders in which source files are looked for.
#[derive(Clone, Default)]
pub struct Sources {
    /// Folders that the user named. A file is looked for under each by every ending of its path.
    pub named: Vec<PathBuf>,
    /// Folders that a relative path may start from.
    pub nearby: Vec<PathBuf>,
}

impl Sources {
    /// The lines of a source file, with spaces for tabs. `file` is its path as a profile has it.
    /// None if it is no source file, is not found, or is too large.
    pub fn lines(&self, file: &str) -> Option<Vec<String>> {
        self.versions(file).next()
    }

    /// As [`Self::lines`], for each folder that has such a file.
    pub fn versions(&self, file: &str) -> impl Iterator<Item = Vec<String>> {
        let without_tabs = |line: &str| line.replace('\t', TAB_AS_SPACES);
        let texts = self.candidates(file).filter_map(|path| read_source(&path));
        texts.map(move |text| text.lines().map(without_tabs).collect())
    }

    /// Looks in the current folder, and in the module's.
    pub fn around(module: &Original) -> Self {
        let folder = module.wasm().path.with_file_name("");
        Self {
            named: Vec::new(),
            nearby: vec![PathBuf::new(), folder],
        }
    }

    /// Also looks in `folders`, which may be relative to any of the nearby ones.
    pub fn with_folders<'a>(&self, folders: impl Iterator<Item = &'a String>) -> Self {
        let mut wider = self.clone();
        for folder in folders {
            let below = self.nearby.iter().map(|nearby| nearby.join(folder));
            wider.nearby.extend(below);
        }
        wider
    }

    /// Whether files are looked for at all.
    pub fn are_wanted(&self) -> bool {
        !self.named.is_empty() || !self.nearby.is_empty()
    }

    /// A source file, and the others of its language in its folder. A relative path may start with the
    /// name of a package in place of a nearby folder. Gives none if any is newer than `module`.
    pub fn files_beside(&self, file: &str, module: &Path) -> Vec<SourceFile> {
        let by_ending = || relative_endings(file).find_map(|ending| self.find(ending));
        let found = self
            .find(file)
            .or_else(|| by_ending().filter(|_| Path::new(file).is_relative()));
        let Some(path) = found else {
            return Vec::new();
        };
        let folder = std::fs::read_dir(Path::new(".").join(path.with_file_name("")));
        let paths = folder.into_iter().flatten().flatten().map(|it| it.path());
        let read = |other: PathBuf| {
            Some(SourceFile {
                name: other.file_name()?.to_str()?.to_owned(),
                text: self.text(other.to_str()?)?,
            })
        };
        let of_language = paths.filter(|other| other.extension() == path.extension());
        let of_language: Vec<_> = of_language.collect();
        let modified = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
        if of_language.iter().any(|it| modified(it) > modified(module)) {
            return Vec::new();
        }
        of_language.into_iter().filter_map(read).collect()
    }

    pub(super) fn text(&self, file: &str) -> Option<String> {
        read_source(&self.find(file)?)
    }

    pub fn find(&self, file: &str) -> Option<PathBuf> {
        self.candidates(file).next()
    }

    /// The files that may be `file`, the likeliest first.
    fn candidates(&self, file: &str) -> impl Iterator<Item = PathBuf> {
        let named = self
            .named
            .iter()
            .flat_map(move |folder| relative_endings(file).map(|it| folder.join(it)));
        let nearby = self.nearby.iter().map(move |folder| folder.join(file));
        named.chain(nearby).filter(|path| path.is_file())
    }
}

fn read_source(path: &Path) -> Option<String> {
    if !is_source_file(&path.to_string_lossy()) {
        return None;
    }
    let content = files::read(path, LARGEST_FILE_BYTES).ok()?;
    let (text, _, _) = encoding_rs::UTF_8.decode(&content);
    Some(text.into_owned())
}

/// The relative paths that `file` ends with, longest first. `/app/src/main.c` gives
/// `app/src/main.c`, `src/main.c` and `main.c`.
fn relative_endings(file: &str) -> impl Iterator<Item = &str> {
    let after_separators = file
        .match_indices(['/', '\\'])
        .map(|(separator, _)| &file[separator + 1..]);
    std::iter::once(file)
        .chain(after_separators)
        .filter(|ending| Path::new(ending).is_relative())
}

/// A profile may come from anyone, and must not get other files of this machine into a page that is
/// shared.
pub fn is_source_file(file: &str) -> bool {
    let extension = Path::new(file).extension().unwrap_or_default();
    let extension = extension.to_string_lossy().to_lowercase();
    let extension = extension.as_str();
    OTHER_EXTENSIONS.contains(&extension)
        || SCRIPT_EXTENSIONS.contains(&extension)
        || toolchain::ALL
            .iter()
            .any(|toolchain| toolchain.source_extensions().contains(&extension))
}
