//! The private folder through which Node processes talk to us. Each file appears by a rename.
//!
//! | File | From | Holds |
//! | --- | --- | --- |
//! | `NAME.question` | Node | A line of JSON with the files read lately and the URL, then a module |
//! | `NAME.answer` | us | The rewritten module, or nothing to leave it as it is |
//! | `NAME.rejected` | Node | Why that did not compile |
//! | `NAME.N.piece` | Node | The next part of one instance's recording. Node waits when we fall behind |
//! | `NAME.broken` | Node | Nothing. Something could not be written |
//! | `NAME.old` | Node | Its version, which cannot run a rewritten module |

use std::ffi::OsString;
use std::fs;

use anyhow::{Context, Result};
use tempfile::TempDir;

const SCRIPTS: [(&str, &str); 4] = [
    ("preload.cjs", include_str!("js/preload.cjs")),
    ("intercept.cjs", include_str!("js/intercept.cjs")),
    ("spool.cjs", include_str!("js/spool.cjs")),
    ("collector.cjs", include_str!("js/collector.cjs")),
];
const CANNOT_WRITE: &str = "the temporary folder cannot be written; free some room, or set TMPDIR to another";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Question,
    Rejected,
    Piece(u32),
    Broken,
    Old,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Letter {
    pub name: String,
    pub kind: Kind,
    file: OsString,
}

pub struct Spool(TempDir);

impl Spool {
    pub fn new() -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix("memprofile-").tempdir().context(CANNOT_WRITE)?;
        let pid = std::process::id().to_string();
        for (name, content) in SCRIPTS.into_iter().chain([("pid", pid.as_str())]) {
            fs::write(folder.path().join(name), content).context(CANNOT_WRITE)?;
        }
        Ok(Self(folder))
    }

    /// What makes Node load our script, for `NODE_OPTIONS`.
    pub fn node_option(&self) -> String {
        let path = self.0.path().join(SCRIPTS[0].0);
        format!("--require \"{}\"", path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\""))
    }

    /// Oldest first. A listing may miss a file that appears meanwhile, and yet have a later one.
    pub fn letters(&self) -> Result<Vec<Letter>> {
        let letter = |file: OsString| {
            let (name, ending) = file.to_str()?.split_once('.')?;
            let kind = match ending {
                "question" => Kind::Question,
                "rejected" => Kind::Rejected,
                "broken" => Kind::Broken,
                "old" => Kind::Old,
                _ => Kind::Piece(ending.strip_suffix(".piece")?.parse().ok()?),
            };
            Some(Letter { name: name.to_owned(), kind, file })
        };
        let files = fs::read_dir(self.0.path()).context("the temporary folder was removed while the program ran")?;
        let mut letters: Vec<_> = files.flatten().filter_map(|entry| letter(entry.file_name())).collect();
        letters.sort_unstable();
        Ok(letters)
    }

    pub fn take(&self, letter: &Letter) -> Result<Vec<u8>> {
        let path = self.0.path().join(&letter.file);
        let content = fs::read(&path)?;
        fs::remove_file(path)?;
        Ok(content)
    }

    pub fn answer(&self, name: &str, content: &[u8]) -> Result<()> {
        let unfinished = self.0.path().join("answer");
        fs::write(&unfinished, content).context(CANNOT_WRITE)?;
        Ok(fs::rename(unfinished, self.0.path().join(format!("{name}.answer")))?)
    }
}
