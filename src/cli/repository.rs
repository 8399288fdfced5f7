//! Finds a profile's source files in the repository, since an annotation lands only on such a path.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::process::Command;

use itertools::Itertools;

use crate::symbols::is_library_file;

pub struct Repository {
    root: PathBuf,
    /// Empty if the root is no checkout of git's.
    files: OnceCell<Vec<String>>,
}

impl Repository {
    pub fn new(root: PathBuf) -> Self {
        Self {
            root,
            files: OnceCell::new(),
        }
    }

    /// The path of a file from the root. One that is not found keeps the path that it has.
    pub fn path_of(&self, file: &str) -> String {
        let found = self
            .path_on_disk(file)
            .or_else(|| self.path_by_ending(file));
        found.unwrap_or_else(|| {
            let absolute = std::path::absolute(file).unwrap_or_default();
            let path = absolute.strip_prefix(&self.root).unwrap_or(Path::new(file));
            path.to_string_lossy().into_owned()
        })
    }

    fn path_on_disk(&self, file: &str) -> Option<String> {
        let root = self.root.canonicalize().ok()?;
        let whole = Path::new(file).canonicalize().ok()?;
        let parts = whole.strip_prefix(root).ok()?.iter();
        Some(parts.map(|part| part.to_string_lossy()).join("/"))
    }

    /// For a path that was remapped, or is from a container or another folder: the file whose own
    /// path ends most like it. Of several, it is the one whose ending starts in the current folder.
    fn path_by_ending(&self, file: &str) -> Option<String> {
        if is_library_file(file) {
            return None;
        }
        let scored = self
            .files()
            .iter()
            .filter_map(|it| Some((shared_ending(it, file)?, it)));
        let mut best = scored.max_set_by_key(|&(shared, _)| shared);
        if best.len() > 1 {
            let here = self.path_on_disk(".")?;
            best.retain(|(_, path)| Path::new(path).starts_with(&here));
            best.retain(|(shared, path)| parts(path).count() == parts(&here).count() + shared);
        }
        let (_, only) = best.into_iter().exactly_one().ok()?;
        Some(only.clone())
    }

    fn files(&self) -> &[String] {
        self.files.get_or_init(|| {
            let mut git = Command::new("git");
            let output = git
                .current_dir(&self.root)
                .args(["ls-files", "-z"])
                .output();
            let listing = output.map(|it| it.stdout).unwrap_or_default();
            let listing = String::from_utf8_lossy(&listing);
            listing.split_terminator('\0').map(str::to_owned).collect()
        })
    }
}

/// A path's parts, last first.
fn parts(path: &str) -> impl Iterator<Item = &str> {
    let all = path.rsplit(['/', '\\']);
    all.filter(|part| !matches!(*part, "" | "." | ".."))
}

/// How many last parts two paths share. A file name alone counts only if one path has no more.
fn shared_ending(one: &str, other: &str) -> Option<usize> {
    let shared = parts(one)
        .zip(parts(other))
        .take_while(|(a, b)| a == b)
        .count();
    let is_whole = shared == parts(one).count().min(parts(other).count());
    (shared > 1 || (shared == 1 && is_whole)).then_some(shared)
}
