//! Copies memory that another thread may be writing.
//!
//! For Rust code that would be a data race, however it read. So the kernel does the reading, as it
//! writes the bytes into a pipe.

use std::io::{self, Read};

/// Any pipe holds this much, so a write never waits for its reader.
const PIECE_BYTES: usize = 4096;

/// # Safety
///
/// `memory` stays mapped during the call.
#[cfg(unix)]
pub unsafe fn copy(memory: *const [u8]) -> io::Result<Vec<u8>> {
    use std::os::fd::AsRawFd;

    let (mut reader, writer) = io::pipe()?;
    let mut copy = vec![0; memory.len()];
    let mut piece = [0; PIECE_BYTES];
    for (number, target) in copy.chunks_mut(PIECE_BYTES).enumerate() {
        // SAFETY: the range lies in `memory`, and no reference to it is made.
        let written = unsafe {
            let source = memory.cast::<u8>().add(number * PIECE_BYTES);
            libc::write(writer.as_raw_fd(), source.cast(), target.len())
        };
        if written != target.len() as isize {
            return Err(io::Error::last_os_error());
        }
        let piece = &mut piece[..target.len()];
        reader.read_exact(piece)?;
        // A page that the guest never touched takes no room in the copy either.
        if *piece != [0; PIECE_BYTES][..piece.len()] {
            target.copy_from_slice(piece);
        }
    }
    Ok(copy)
}

/// # Safety
///
/// As for Unix.
#[cfg(not(unix))]
pub unsafe fn copy(_: *const [u8]) -> io::Result<Vec<u8>> {
    Err(io::ErrorKind::Unsupported.into())
}
