//! Reading a file within a limit, and replacing one atomically.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use tempfile::NamedTempFile;

pub fn open(path: &Path) -> Result<File> {
    ensure!(!path.is_dir(), "this is a folder; name a file");
    File::open(path).map_err(|error| anyhow::anyhow!("cannot be read: {error}; check the path"))
}

pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    read_rest(Vec::new(), open(path)?, limit)
}

/// Appends the rest of `file` to what was already read from it.
pub fn read_rest(mut content: Vec<u8>, file: File, limit: u64) -> Result<Vec<u8>> {
    let length = file.metadata()?.len();
    if length <= limit {
        content.reserve_exact(length as usize);
        file.take(limit + 1)
            .read_to_end(&mut content)
            .context("cannot be read")?;
    }
    if length.max(content.len() as u64) > limit {
        bail!(
            "this is larger than the limit of {}; check that it is the file you mean",
            ByteSize(limit)
        );
    }
    Ok(content)
}

/// For files that get run, which no one else may write.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut folder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
    folder.recursive(true).create(path)
}

/// A place that was found to be writable. What is there stays until its replacement is whole.
#[derive(Clone)]
pub struct Destination {
    path: PathBuf,
    /// The path with links followed, so that a link is written through and not replaced.
    target: PathBuf,
}

impl Destination {
    pub fn new(path: &Path) -> Result<Self> {
        let destination = Self {
            path: path.to_owned(),
            target: path.canonicalize().unwrap_or_else(|_| path.to_owned()),
        };
        destination
            .probe()
            .map_err(|error| destination.explain(error))?;
        Ok(destination)
    }

    fn probe(&self) -> io::Result<()> {
        let names_folder = self
            .path
            .to_string_lossy()
            .ends_with(std::path::is_separator);
        match fs::metadata(&self.target) {
            Ok(found) if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            Ok(found) if found.permissions().readonly() => {
                Err(io::ErrorKind::PermissionDenied.into())
            }
            Ok(found) if !found.is_file() => Ok(()),
            Err(error) if names_folder || error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => self.temporary().map(drop),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_same_file(&self, other: &Path) -> bool {
        other.canonicalize().is_ok_and(|other| other == self.target)
    }

    /// A device or a pipe, which is written to as it is.
    pub fn is_stream(&self) -> bool {
        fs::metadata(&self.target).is_ok_and(|found| !found.is_file())
    }

    pub fn write(&self, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let fill = |file: &File| {
            let mut writer = BufWriter::new(file);
            content(&mut writer)?;
            writer.flush()
        };
        let written = match self.is_stream() {
            true => File::create(&self.target).and_then(|file| fill(&file)),
            false => self.temporary().and_then(|temporary| {
                fill(temporary.as_file())?;
                Ok(temporary.persist(&self.target).map(drop)?)
            }),
        };
        written.map_err(|error| self.explain(error))
    }

    fn temporary(&self) -> io::Result<NamedTempFile> {
        let folder = self.target.parent().unwrap_or(Path::new("."));
        // Made as any new file is, because a temporary file's default is to be private.
        tempfile::Builder::new()
            .prefix(".memprofile")
            .make_in(folder, |path| File::create_new(path))
    }

    fn explain(&self, error: io::Error) -> anyhow::Error {
        let cause = match error.kind() {
            io::ErrorKind::NotFound => "its folder does not exist".to_owned(),
            _ => error.to_string(),
        };
        anyhow::anyhow!(
            "{}: cannot be written: {cause}; choose another place",
            self.path.display()
        )
    }
}
