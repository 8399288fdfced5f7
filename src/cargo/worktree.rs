//! A checkout of another revision, which lasts while it is built.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::process::output_of;

/// It lies outside the repository, or Cargo would take the working tree's config and workspace for it too.
pub struct Worktree {
    repository: PathBuf,
    root: PathBuf,
    _folder: TempDir,
}

fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    // The user's hooks are for checkouts of their own.
    git.current_dir(folder).args(["-c", "core.hooksPath="]);
    git
}

impl Worktree {
    /// Checks a revision of the repository around the current folder out.
    pub fn add(revision: &str) -> Result<Self> {
        let here = Path::new(".");
        let repository = output_of(git(here).args(["rev-parse", "--show-toplevel"]))
            .context("diff needs a git repository; without one, use memprofile diff")?;
        let question = ["rev-parse", "--verify", "--quiet", "--end-of-options"];
        let commit = output_of(
            git(here)
                .args(question)
                .arg(format!("{revision}^{{commit}}")),
        )
        .ok()
        .with_context(|| format!("{revision}: there is no such revision; name one such as HEAD"))?;

        let folder = tempfile::Builder::new().prefix("memprofile-").tempdir()?;
        let root = folder.path().canonicalize()?.join("base");
        let add = ["worktree", "add", "--quiet", "--detach"];
        output_of(git(here).args(add).arg(&root).arg(commit.trim()))?;
        let worktree = Self {
            repository: Path::new(repository.trim_end()).canonicalize()?,
            root,
            _folder: folder,
        };
        if worktree.root.join(".gitmodules").exists() {
            let update = ["submodule", "update", "--quiet", "--init", "--recursive"];
            output_of(git(&worktree.root).args(update))?;
        }
        Ok(worktree)
    }

    /// Where a path of the working tree is in this checkout.
    pub(super) fn counterpart(&self, path: &Path) -> Result<PathBuf> {
        let whole = path.canonicalize()?;
        let inside = whole.strip_prefix(&self.repository).ok();
        let inside = inside.with_context(|| {
            format!(
                "{}: this lies outside the repository; run diff from its own",
                path.display()
            )
        })?;
        Ok(self.root.join(inside))
    }

    /// Where a path of this checkout is in the working tree.
    pub fn original(&self, path: &Path) -> PathBuf {
        let inside = path.strip_prefix(&self.root);
        inside.map_or_else(|_| path.to_owned(), |it| self.repository.join(it))
    }

    pub(super) fn copy_if_missing(&self, file: &Path) -> Result<()> {
        if let Ok(copy) = self.counterpart(file)
            && !copy.exists()
            && copy.parent().is_some_and(Path::is_dir)
        {
            std::fs::copy(file, copy)?;
        }
        Ok(())
    }
}

impl Drop for Worktree {
    fn drop(&mut self) {
        let remove = ["worktree", "remove", "--force"];
        _ = output_of(git(&self.repository).args(remove).arg(&self.root));
    }
}
