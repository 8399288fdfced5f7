//! The private folder that holds our scripts and the pipes.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::TempDir;

use crate::files::{self, Destination};
use crate::hosts::js;
use crate::wire::channel::{DOOR, TICKETS};

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.permissions(Permissions::from_mode(0o700));
        let folder = Self(builder.prefix("memprofile-").tempdir()?);
        for script in js::node_scripts() {
            fs::write(folder.path(script.name), script.content.as_bytes())?;
        }
        Ok(folder)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Whether a process that starts now would find all that it needs. A cleaner of old temporary
    /// files may have been at work.
    pub fn is_whole(&self) -> bool {
        let scripts = js::node_scripts();
        let mut names = scripts.iter().map(|it| it.name).chain([DOOR, TICKETS]);
        names.all(|name| self.path(name).exists())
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
        let folder = self.0.path().to_string_lossy();
        let hex: String = folder.bytes().map(|byte| format!("{byte:02x}")).collect();
        format!("{} --conditions=memprofile-{hex}", require_option(&stub))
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
