//! A folder of entries that are slow to make, each a list of parts under a key.
//!
//! An entry is one file: its parts, their lengths, and a checksum of the key and all that. It
//! appears by a rename and is never changed. When the folder is full, the entries that were used
//! longest ago are removed.
//!
//! Others may write over an entry all the same, as `cp` does when it restores a saved cache. So a
//! reader works on a copy of its own.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};

use crate::files;

pub const DEFAULT_MAX_BYTES: u64 = 2 << 30;

const ENTRY_EXTENSION: &str = "compiled";
const UNFINISHED_EXTENSION: &str = "unfinished";
/// An unfinished file that is older than this has lost its writer.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);
const LENGTH_BYTES: usize = size_of::<u64>();
const CHECKSUM_BYTES: u64 = size_of::<u32>() as u64;
const READ_BUFFER_BYTES: usize = 128 << 10;

#[derive(Clone, Debug)]
pub struct Cache {
    pub folder: PathBuf,
    pub max_bytes: u64,
}

/// Names an entry. It covers this build of memprofile, so no other build reads the entry.
pub struct Key(String);

impl Key {
    /// `identity` stands for everything that the entry depends on.
    pub fn new(identity: &[u8]) -> Self {
        let mut hasher = blake3::Hasher::new();
        hasher.update(env!("CARGO_PKG_VERSION").as_bytes());
        hasher.update(env!("MEMPROFILE_SOURCE_HASH").as_bytes());
        hasher.update(identity);
        Self(hasher.finalize().to_hex().to_string())
    }

    /// With the key in it, an entry that was copied to another's name does not pass.
    fn start_checksum(&self) -> crc32fast::Hasher {
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(self.0.as_bytes());
        checksum
    }
}

/// One part of an entry whose checksum holds. It is read only when it is needed.
pub struct Part {
    file: Arc<File>,
    range: Range<u64>,
}

impl Part {
    pub fn read(&self) -> io::Result<Vec<u8>> {
        read_range(&self.file, self.range.clone())
    }

    /// The whole entry's file. The first part lies at its start, so that part can be mapped.
    pub fn file(&self) -> io::Result<File> {
        self.file.try_clone()
    }
}

impl Cache {
    /// Fails for an entry that is missing or damaged.
    pub fn load<const N: usize>(&self, key: &Key) -> Result<[Part; N]> {
        let mut entry = File::open(self.path_of(key))?;
        // The time of the last change serves as the time of the last use.
        _ = entry.set_modified(SystemTime::now());
        // The cache may be read-only, and the usual temporary folder may forbid running code.
        let mut copy = tempfile::tempfile_in(&self.folder).or_else(|_| tempfile::tempfile())?;
        let file_bytes = io::copy(&mut entry, &mut copy)?;
        copy.rewind()?;
        let file = Arc::new(copy);
        let lengths_bytes = (N * LENGTH_BYTES) as u64;
        ensure!(
            file_bytes > lengths_bytes + CHECKSUM_BYTES,
            "the entry is cut short"
        );
        let checksum_start = file_bytes - CHECKSUM_BYTES;
        verify_checksum(&file, checksum_start, key)?;

        let lengths = read_range(&file, checksum_start - lengths_bytes..checksum_start)?;
        let lengths: [[u8; LENGTH_BYTES]; N] = lengths.as_chunks().0.try_into()?;
        let mut end = 0;
        Ok(lengths.map(|length| {
            let start = end;
            end += u64::from_le_bytes(length);
            Part {
                file: Arc::clone(&file),
                range: start..end,
            }
        }))
    }

    /// Whether there is an entry, which may yet be damaged.
    pub fn has(&self, key: &Key) -> bool {
        self.path_of(key).exists()
    }

    pub fn remove(&self, key: &Key) {
        _ = fs::remove_file(self.path_of(key));
    }

    pub fn store<const N: usize>(&self, key: &Key, parts: [&[u8]; N]) -> Result<()> {
        let lengths = parts.map(|part| (part.len() as u64).to_le_bytes());
        let content = [&parts[..], &[lengths.as_flattened()]].concat();
        files::create_private_folder(&self.folder)?;
        self.make_room(content.iter().map(|bytes| bytes.len() as u64).sum())?;

        let mut file = tempfile::Builder::new()
            .suffix(&format!(".{UNFINISHED_EXTENSION}"))
            .tempfile_in(&self.folder)?;
        let mut checksum = key.start_checksum();
        for bytes in content {
            checksum.update(bytes);
            file.write_all(bytes)?;
        }
        file.write_all(&checksum.finalize().to_le_bytes())?;
        file.persist(self.path_of(key))?;
        Ok(())
    }

    fn path_of(&self, key: &Key) -> PathBuf {
        self.folder.join(&key.0).with_extension(ENTRY_EXTENSION)
    }

    fn make_room(&self, needed_bytes: u64) -> Result<()> {
        ensure!(
            needed_bytes <= self.max_bytes,
            "the entry is larger than the cache"
        );
        let mut entries = self.list_and_sweep()?;
        entries.sort_unstable();
        let mut total_bytes = needed_bytes;
        for entry in entries.into_iter().rev() {
            total_bytes += entry.bytes;
            if total_bytes > self.max_bytes {
                _ = fs::remove_file(entry.path);
            }
        }
        Ok(())
    }

    /// Lists the entries, and removes abandoned files on the way. Files that are not ours stay.
    fn list_and_sweep(&self) -> Result<Vec<ListedEntry>> {
        let mut entries = Vec::new();
        for listed in fs::read_dir(&self.folder)?.flatten() {
            let Ok(metadata) = listed.metadata() else {
                continue;
            };
            let path = listed.path();
            let last_used = metadata.modified()?;
            let extension = path.extension().unwrap_or_default();
            if extension == ENTRY_EXTENSION {
                entries.push(ListedEntry {
                    last_used,
                    bytes: metadata.len(),
                    path,
                });
            } else if extension == UNFINISHED_EXTENSION
                && last_used.elapsed().is_ok_and(|age| age > ABANDONED_AFTER)
            {
                _ = fs::remove_file(path);
            }
        }
        Ok(entries)
    }
}

/// Sorts with the entry that was used longest ago first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ListedEntry {
    last_used: SystemTime,
    bytes: u64,
    path: PathBuf,
}

fn verify_checksum(file: &File, checksum_start: u64, key: &Key) -> Result<()> {
    let mut checksum = key.start_checksum();
    let mut content = BufReader::with_capacity(READ_BUFFER_BYTES, file.take(checksum_start));
    while let chunk @ [_, ..] = content.fill_buf()? {
        checksum.update(chunk);
        let length = chunk.len();
        content.consume(length);
    }
    let stored = read_range(file, checksum_start..checksum_start + CHECKSUM_BYTES)?;
    ensure!(
        stored == checksum.finalize().to_le_bytes(),
        "the entry is damaged"
    );
    Ok(())
}

fn read_range(mut file: &File, range: Range<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(range.start))?;
    file.take(range.end - range.start).read_to_end(&mut bytes)?;
    Ok(bytes)
}
