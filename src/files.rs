//! Reading a file within a limit, and replacing one atomically.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use bytesize::ByteSize;
use tempfile::NamedTempFile;

/// Opens a file for reading. An error does not name the file, which is left to the caller.
pub fn open(path: &Path) -> Result<File> {
    ensure!(!path.is_dir(), "this is a folder; name a file");
    File::open(path).map_err(|error| anyhow!("cannot be read: {error}; check the path"))
}

/// Reads a whole file of at most `limit` bytes.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    read_rest(Vec::new(), open(path)?, limit)
}

/// Appends the rest of `file` to what was already read from it.
pub fn read_rest(mut content: Vec<u8>, file: File, limit: u64) -> Result<Vec<u8>> {
    let stated_length = file.metadata()?.len();
    ensure_within(stated_length, limit)?;
    content.reserve_exact(stated_length as usize);
    // A pipe states no length, so the limit is also held while reading.
    file.take(limit + 1)
        .read_to_end(&mut content)
        .context("cannot be read")?;
    ensure_within(content.len() as u64, limit)?;
    Ok(content)
}

fn ensure_within(length: u64, limit: u64) -> Result<()> {
    ensure!(
        length <= limit,
        "this is larger than the limit of {}; check that it is the file you mean",
        ByteSize(limit)
    );
    Ok(())
}

/// Creates a folder that no one else may write, for files that get run.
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
    /// Fails if `path` cannot be written, so that the user hears of it before a long run.
    pub fn new(path: &Path) -> Result<Self> {
        let destination = Self {
            path: path.to_owned(),
            target: path.canonicalize().unwrap_or_else(|_| path.to_owned()),
        };
        destination
            .check_writable()
            .map_err(|error| destination.explain(&error))?;
        Ok(destination)
    }

    /// The path as the user gave it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_same_file(&self, other: &Path) -> bool {
        other.canonicalize().is_ok_and(|other| other == self.target)
    }

    /// Whether it is a device or a pipe, which is written to as it is.
    pub fn is_stream(&self) -> bool {
        fs::metadata(&self.target).is_ok_and(|found| !found.is_file())
    }

    /// Replaces the file with what `content` writes.
    pub fn write(&self, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        self.replace(content).map_err(|error| self.explain(&error))
    }

    fn replace(&self, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        if self.is_stream() {
            return write_buffered(&File::create(&self.target)?, content);
        }
        let temporary = self.create_temporary()?;
        write_buffered(temporary.as_file(), content)?;
        temporary.persist(&self.target)?;
        Ok(())
    }

    fn check_writable(&self) -> io::Result<()> {
        let text = self.path.to_string_lossy();
        let names_folder = text.ends_with(std::path::is_separator);
        match fs::metadata(&self.target) {
            Ok(found) if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            Ok(found) if found.permissions().readonly() => {
                Err(io::ErrorKind::PermissionDenied.into())
            }
            // A stream needs no temporary file.
            Ok(found) if !found.is_file() => Ok(()),
            Err(error) if names_folder || error.kind() != io::ErrorKind::NotFound => Err(error),
            Ok(_) | Err(_) => self.create_temporary().map(drop),
        }
    }

    /// A new file beside the target, which can be renamed over it.
    fn create_temporary(&self) -> io::Result<NamedTempFile> {
        let folder = self.target.parent().unwrap_or(Path::new("."));
        // Made as any new file is, because a temporary file's default is to be private.
        tempfile::Builder::new()
            .prefix(".memprofile")
            .make_in(folder, |path| File::create_new(path))
    }

    fn explain(&self, error: &io::Error) -> anyhow::Error {
        let cause = match error.kind() {
            io::ErrorKind::NotFound => "its folder does not exist".to_owned(),
            _ => error.to_string(),
        };
        anyhow!(
            "{}: cannot be written: {cause}; choose another place",
            self.path.display()
        )
    }
}

fn write_buffered(
    file: &File,
    content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut writer = BufWriter::new(file);
    content(&mut writer)?;
    writer.flush()
}
