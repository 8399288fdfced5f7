//! The private folder through which Node processes talk to us.
//!
//! Each message is a file that appears by a rename. Those from Node start with the 32-bit length of
//! their content, since a file that is used again may be longer than that.
//!
//! | File | From | Holds |
//! | --- | --- | --- |
//! | `NAME.question` | Node | A line of JSON that says where a module may be from, then the module |
//! | `NAME.answer` | us | The rewritten module, or nothing to leave it as it is |
//! | `NAME.rejected` | Node | Why that did not compile |
//! | `NAME.N.piece` | Node | The next piece of one instance's recording |
//! | `NAME.N.closed` | Node | Nothing. That recording has N pieces, and will have no more |
//! | `NAME.broken` | Node | Nothing. Something could not be written |
//! | `NAME.old` | Node | Its version, which cannot run a rewritten module |
//!
//! A piece that has been read moves to `read/`. Node waits for an old one there and writes over it,
//! which is cheaper than a new file, and keeps Node from running far ahead.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::files::{self, Destination};
use crate::hosts::js;

const READ_FOLDER: &str = "read";
/// Holds our process id, by which Node notices that we have gone.
const PID_FILE: &str = "pid";
const CANNOT_WRITE: &str =
    "the temporary folder cannot be written; free some room, or set TMPDIR to another";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum MessageKind {
    Question,
    Rejected,
    Piece(u32),
    /// With the number of pieces.
    Closed(u32),
    Broken,
    OldNode,
}

/// Names sort in the order in which Node made them, and so do messages.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Message {
    pub name: String,
    pub kind: MessageKind,
    file_name: OsString,
}

impl Message {
    /// Gives nothing for a file that is no finished message from Node.
    fn from_file_name(file_name: OsString) -> Option<Self> {
        let parts: Vec<&str> = file_name.to_str()?.split('.').collect();
        let kind = match parts[1..] {
            ["question"] => MessageKind::Question,
            ["rejected"] => MessageKind::Rejected,
            ["broken"] => MessageKind::Broken,
            ["old"] => MessageKind::OldNode,
            [number, "piece"] => MessageKind::Piece(number.parse().ok()?),
            [number, "closed"] => MessageKind::Closed(number.parse().ok()?),
            _ => return None,
        };
        Some(Self {
            name: parts[0].to_owned(),
            kind,
            file_name,
        })
    }
}

pub struct Spool {
    folder: TempDir,
}

impl Spool {
    pub fn new() -> Result<Self> {
        Self::create().context(CANNOT_WRITE)
    }

    fn create() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let spool = Self {
            folder: builder.prefix("memprofile-").tempdir()?,
        };
        fs::create_dir(spool.path(READ_FOLDER))?;
        fs::write(spool.path(PID_FILE), std::process::id().to_string())?;
        for script in js::node_scripts() {
            fs::write(spool.path(script.name), script.content.as_bytes())?;
        }
        Ok(spool)
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    /// What makes Node load our script, for `NODE_OPTIONS`.
    ///
    /// A process that outlives the run inherits these options, and Node fails on a script that is
    /// gone. So they name a stub in `lasting_folder` where that can be written.
    pub fn node_options(&self, lasting_folder: Option<&Path>) -> String {
        let Some(stub) = lasting_folder.and_then(|folder| write_stub(folder).ok()) else {
            return require_option(&self.path(js::PRELOAD_NAME));
        };
        // Build tools drop variables that they do not know, so the folder travels in the options
        // too, as a condition that no package has.
        let folder = self.folder.path().to_string_lossy();
        let hex: String = folder.bytes().map(|byte| format!("{byte:02x}")).collect();
        format!("{} --conditions=memprofile-{hex}", require_option(&stub))
    }

    /// Oldest first. A listing may miss a file that appears meanwhile, and yet have a later one.
    pub fn messages(&self) -> Result<Vec<Message>> {
        let mut messages: Vec<_> = fs::read_dir(self.folder.path())
            .context("the temporary folder was removed while the program ran")?
            .flatten()
            .filter_map(|entry| Message::from_file_name(entry.file_name()))
            .collect();
        messages.sort_unstable();
        Ok(messages)
    }

    /// Has `read` read a message's content, and then takes the message away.
    pub fn take<T>(
        &self,
        message: &Message,
        read: impl FnOnce(&mut io::Take<File>) -> Result<T>,
    ) -> Result<T> {
        let mut file = File::open(self.path(&message.file_name))?;
        let mut length = [0; size_of::<u32>()];
        file.read_exact(&mut length)?;
        let result = read(&mut file.take(u32::from_ne_bytes(length).into()));
        self.remove(message)?;
        result
    }

    pub fn take_bytes(&self, message: &Message) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.take(message, |content| Ok(content.read_to_end(&mut bytes)?))?;
        Ok(bytes)
    }

    pub fn take_text(&self, message: &Message) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.take_bytes(message)?).into_owned())
    }

    fn remove(&self, message: &Message) -> io::Result<()> {
        let path = self.path(&message.file_name);
        let read_folder = self.path(READ_FOLDER);
        if let MessageKind::Piece(_) = message.kind {
            return fs::rename(path, read_folder.join(&message.file_name));
        }
        fs::remove_file(path)?;
        if let MessageKind::Closed(pieces) = message.kind {
            // Node has used the earlier pieces again, so only the last ones are left.
            for number in (0..pieces).rev() {
                let piece = read_folder.join(format!("{}.{number}.piece", message.name));
                if fs::remove_file(piece).is_err() {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Whether Node failed even to report a fault, as on a full disk.
    pub fn has_unsent_fault(&self) -> bool {
        let Ok(files) = fs::read_dir(self.folder.path()) else {
            return false;
        };
        files.flatten().any(|file| {
            file.file_name()
                .to_string_lossy()
                .ends_with(".broken.unfinished")
        })
    }

    pub fn answer(&self, question_name: &str, content: &[u8]) -> Result<()> {
        let unfinished = self.path("answer");
        let written = fs::write(&unfinished, content);
        if written.is_err() {
            // Node waits for an answer, and an empty one fits on a full disk.
            _ = fs::write(&unfinished, []);
        }
        fs::rename(unfinished, self.path(format!("{question_name}.answer")))?;
        written.context(CANNOT_WRITE)
    }
}

fn write_stub(folder: &Path) -> Result<PathBuf> {
    files::create_private_folder(folder)?;
    let stub = Destination::new(&std::path::absolute(folder.join(js::PRELOAD_NAME))?)?;
    stub.write(|file| file.write_all(js::NODE_STUB.as_bytes()))?;
    Ok(stub.path().to_owned())
}

fn require_option(script: &Path) -> String {
    let escaped = script
        .to_string_lossy()
        .replace('\\', "\\\\")
        .replace('"', "\\\"");
    format!("--require \"{escaped}\"")
}
