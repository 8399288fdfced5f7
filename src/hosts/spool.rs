//! The private folder through which Node processes talk to us. Each file appears by a rename.
//! Those from Node start with the 32-bit length of what counts in them.
//!
//! | File | From | Holds |
//! | --- | --- | --- |
//! | `NAME.question` | Node | A line of JSON with the files read lately and the URL, then a module |
//! | `NAME.answer` | us | The rewritten module, or nothing to leave it as it is |
//! | `NAME.rejected` | Node | Why that did not compile |
//! | `NAME.N.piece` | Node | The next part of one instance's recording. Node waits for an old one in `read/`, and writes over it |
//! | `NAME.N.closed` | Node | Nothing. That recording has N parts, and will have no more |
//! | `NAME.broken` | Node | Nothing. Something could not be written |
//! | `NAME.old` | Node | Its version, which cannot run a rewritten module |

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::files::{self, Destination};

const SCRIPTS: [(&str, &str); 5] = [
    ("logs.cjs", include_str!("js/logs.cjs")),
    ("preload.cjs", include_str!("js/preload.cjs")),
    ("intercept.cjs", include_str!("js/intercept.cjs")),
    ("spool.cjs", include_str!("js/spool.cjs")),
    ("collector.cjs", include_str!("js/collector.cjs")),
];
const READ_FOLDER: &str = "read";
const CANNOT_WRITE: &str =
    "the temporary folder cannot be written; free some room, or set TMPDIR to another";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Question,
    Rejected,
    Piece(u32),
    Closed(u32),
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
        let folder = builder
            .prefix("memprofile-")
            .tempdir()
            .context(CANNOT_WRITE)?;
        fs::create_dir(folder.path().join(READ_FOLDER)).context(CANNOT_WRITE)?;
        let pid = std::process::id().to_string();
        for (name, content) in SCRIPTS.into_iter().chain([("pid", pid.as_str())]) {
            fs::write(folder.path().join(name), content).context(CANNOT_WRITE)?;
        }
        Ok(Self(folder))
    }

    /// What makes Node load our script, for `NODE_OPTIONS`. `lasting` is a folder that is not removed with ours.
    pub fn node_options(&self, lasting: Option<&Path>) -> String {
        let require = |path: &Path| {
            format!(
                "--require \"{}\"",
                path.to_string_lossy()
                    .replace('\\', "\\\\")
                    .replace('"', "\\\"")
            )
        };
        let write_stub = |folder: &Path| {
            files::create_private_folder(folder).ok()?;
            let stub =
                Destination::new(&std::path::absolute(folder.join("preload.cjs")).ok()?).ok()?;
            stub.write(|file| file.write_all(include_bytes!("js/stub.cjs")))
                .ok()
                .map(|()| require(stub.path()))
        };
        // Build tools drop variables that they do not know, so the folder travels as a condition that no package has.
        let folder: String = self
            .0
            .path()
            .to_string_lossy()
            .bytes()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        match lasting.and_then(write_stub) {
            Some(stub) => format!("{stub} --conditions=memprofile-{folder}"),
            None => require(&self.0.path().join("preload.cjs")),
        }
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
                _ => match ending.split_once('.')? {
                    (number, "piece") => Kind::Piece(number.parse().ok()?),
                    (number, "closed") => Kind::Closed(number.parse().ok()?),
                    _ => return None,
                },
            };
            Some(Letter {
                name: name.to_owned(),
                kind,
                file,
            })
        };
        let files = fs::read_dir(self.0.path())
            .context("the temporary folder was removed while the program ran")?;
        let mut letters: Vec<_> = files
            .flatten()
            .filter_map(|entry| letter(entry.file_name()))
            .collect();
        letters.sort_unstable();
        Ok(letters)
    }

    /// Has `read` read a letter, and then takes that away.
    pub fn take<T>(
        &self,
        letter: &Letter,
        read: impl FnOnce(&mut io::Take<File>) -> Result<T>,
    ) -> Result<T> {
        let path = self.0.path().join(&letter.file);
        let (mut file, mut length) = (File::open(&path)?, [0; 4]);
        file.read_exact(&mut length)?;
        let result = read(&mut file.take(u32::from_ne_bytes(length).into()));
        match letter.kind {
            Kind::Piece(_) => fs::rename(path, self.0.path().join(READ_FOLDER).join(&letter.file)),
            _ => fs::remove_file(path),
        }?;
        if let Kind::Closed(pieces) = letter.kind {
            let read = |piece| {
                self.0
                    .path()
                    .join(READ_FOLDER)
                    .join(format!("{}.{piece}.piece", letter.name))
            };
            (0..pieces)
                .rev()
                .take_while(|&piece| fs::remove_file(read(piece)).is_ok())
                .count();
        }
        result
    }

    pub fn take_bytes(&self, letter: &Letter) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.take(letter, |file| Ok(file.read_to_end(&mut bytes)?))?;
        Ok(bytes)
    }

    /// Whether Node failed even to report a fault, as on a full disk.
    pub fn has_unsent_fault(&self) -> bool {
        let files = fs::read_dir(self.0.path()).into_iter().flatten().flatten();
        files.into_iter().any(|file| {
            file.file_name()
                .to_string_lossy()
                .ends_with(".broken.unfinished")
        })
    }

    pub fn answer(&self, name: &str, content: &[u8]) -> Result<()> {
        let unfinished = self.0.path().join("answer");
        // Node waits for an answer, and an empty one fits on a full disk.
        let written =
            fs::write(&unfinished, content).inspect_err(|_| _ = fs::write(&unfinished, []));
        fs::rename(unfinished, self.0.path().join(format!("{name}.answer")))?;
        written.context(CANNOT_WRITE)
    }
}
