//! A named pipe that never blocks us.

use std::ffi::CString;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

/// Holds both ends, so that either can be opened at once, and neither seems closed. Dropping it
/// removes the pipe's name.
pub struct NamedPipe {
    path: PathBuf,
    pub both_ends: File,
}

impl NamedPipe {
    pub fn create(path: PathBuf) -> io::Result<Self> {
        let name = CString::new(path.as_os_str().as_bytes())?;
        // SAFETY: the name ends in a zero and outlives the call. The standard library has no stable
        // way to make a pipe, and rustix has none for macOS.
        if unsafe { libc::mkfifo(name.as_ptr(), 0o600) } != 0 {
            return Err(io::Error::last_os_error());
        }
        let both_ends = options().read(true).write(true).open(&path)?;
        Ok(Self { path, both_ends })
    }

    pub fn reader(&self) -> io::Result<File> {
        options().read(true).open(&self.path)
    }

    pub fn writer(&self) -> io::Result<File> {
        options().write(true).open(&self.path)
    }
}

impl Drop for NamedPipe {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

fn options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.custom_flags(libc::O_NONBLOCK);
    options
}
