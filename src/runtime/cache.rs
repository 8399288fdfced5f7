//! Keeps rewritten and compiled modules, so that a second run skips both steps.
//!
//! An entry is one file: wasmtime's code, the manifest, the offset map, the lengths of the first two,
//! and a checksum of the key and all that. It appears by a rename and is never changed. The cache is
//! only an aid, so any fault in it is a miss.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use wasmtime::component::Component;
use wasmtime::{Engine, Module};

use super::code::{Code, Kind};
use crate::instrument::{Manifest, OffsetMap};

const EXTENSION: &str = "compiled";
const UNFINISHED: &str = "unfinished";
/// An unfinished file that is older than this has lost its writer.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);
const FOOTER_BYTES: u64 = 8 + 8 + 4;

pub struct Compiled {
    pub code: Code,
    /// Empty for a module that was not rewritten, as is the offset map.
    pub manifest: Manifest,
    offsets: Offsets,
}

/// Only a trap needs the map, and it is large.
enum Offsets {
    Ready(OffsetMap),
    Stored(File, u64),
}

impl Compiled {
    pub fn new(code: Code, manifest: Manifest, offsets: OffsetMap) -> Self {
        Self {
            code,
            manifest,
            offsets: Offsets::Ready(offsets),
        }
    }

    pub fn offsets(&self) -> Result<OffsetMap> {
        match &self.offsets {
            Offsets::Ready(map) => Ok(map.clone()),
            Offsets::Stored(file, start) => {
                Ok(postcard::from_bytes(&read_range(file, *start, u64::MAX)?)?)
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct Cache {
    pub folder: PathBuf,
    pub max_bytes: u64,
}

impl Cache {
    /// `identity` stands for the module and for every choice that changes what `build` gives.
    pub fn get_or_build(
        &self,
        engine: &Engine,
        identity: &[u8],
        build: impl FnOnce() -> Result<Compiled>,
    ) -> Result<Compiled> {
        let key = key(engine, identity);
        let path = self.folder.join(&key).with_extension(EXTENSION);
        if let Ok(compiled) = load(engine, &path, &key) {
            return Ok(compiled);
        }
        let compiled = build()?;
        _ = self.store(&compiled, &path, &key);
        Ok(compiled)
    }

    fn store(&self, compiled: &Compiled, path: &Path, key: &str) -> Result<()> {
        crate::files::create_private_folder(&self.folder)?;
        let is_component = matches!(compiled.code.kind, Kind::Component(_));
        let code = compiled.code.serialize()?;
        let (manifest, offsets) = (
            postcard::to_stdvec(&(is_component, &compiled.code.core, &compiled.manifest))?,
            postcard::to_stdvec(&compiled.offsets()?)?,
        );
        let lengths = [code.len(), manifest.len()].map(|length| (length as u64).to_le_bytes());
        let parts = [&code, &manifest, &offsets, lengths.as_flattened()];
        self.make_room(parts.iter().map(|part| part.len() as u64).sum())?;

        let mut file = tempfile::Builder::new()
            .suffix(&format!(".{UNFINISHED}"))
            .tempfile_in(&self.folder)?;
        let mut checksum = checksum_of(key);
        for part in parts {
            checksum.update(part);
            file.write_all(part)?;
        }
        file.write_all(&checksum.finalize().to_le_bytes())?;
        file.persist(path)?;
        Ok(())
    }

    /// Removes the entries that were used longest ago. Files that are not ours stay.
    fn make_room(&self, needed: u64) -> Result<()> {
        ensure!(
            needed <= self.max_bytes,
            "the entry is larger than the cache"
        );
        let mut entries = Vec::new();
        for entry in fs::read_dir(&self.folder)?.flatten() {
            let (path, Ok(metadata)) = (entry.path(), entry.metadata()) else {
                continue;
            };
            let used = metadata.modified()?;
            match path.extension().and_then(|extension| extension.to_str()) {
                Some(EXTENSION) => entries.push((used, metadata.len(), path)),
                Some(UNFINISHED) if used.elapsed().is_ok_and(|age| age > ABANDONED_AFTER) => {
                    _ = fs::remove_file(path)
                }
                _ => {}
            }
        }
        entries.sort_unstable();
        let mut total = needed;
        for (_, bytes, path) in entries.into_iter().rev() {
            total += bytes;
            if total > self.max_bytes {
                _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn key(engine: &Engine, identity: &[u8]) -> String {
    let mut build = DefaultHasher::new();
    (
        env!("CARGO_PKG_VERSION"),
        env!("MEMPROFILE_SOURCE_HASH"),
        engine.precompile_compatibility_hash(),
    )
        .hash(&mut build);
    blake3::Hasher::new()
        .update(&build.finish().to_le_bytes())
        .update(identity)
        .finalize()
        .to_hex()
        .to_string()
}

fn checksum_of(key: &str) -> crc32fast::Hasher {
    let mut checksum = crc32fast::Hasher::new();
    checksum.update(key.as_bytes());
    checksum
}

fn load(engine: &Engine, path: &Path, key: &str) -> Result<Compiled> {
    let file = File::open(path)?;
    let length = file.metadata()?.len();
    ensure!(length > FOOTER_BYTES, "the entry is cut short");
    let mut checksum = checksum_of(key);
    let mut content = BufReader::with_capacity(128 << 10, (&file).take(length - 4));
    while let chunk @ [_, ..] = content.fill_buf()? {
        checksum.update(chunk);
        let read = chunk.len();
        content.consume(read);
    }
    let footer = read_range(&file, length - FOOTER_BYTES, FOOTER_BYTES)?;
    ensure!(
        footer[16..] == checksum.finalize().to_le_bytes(),
        "the entry is damaged"
    );

    let number = |at: usize| footer[at..at + 8].try_into().map(u64::from_le_bytes);
    let (code_bytes, manifest_bytes) = (number(0)?, number(8)?);
    let (is_component, core, manifest) =
        postcard::from_bytes(&read_range(&file, code_bytes, manifest_bytes)?)?;
    _ = file.set_modified(SystemTime::now());
    // SAFETY: wasmtime requires that the file holds what it serialised, and that it does not change while
    // mapped. The checksum shows the first, and entries are replaced or removed but never written in
    // place. Compiling again instead takes about a minute for a 69 MB module.
    let kind = match is_component {
        false => Kind::Module(unsafe { Module::deserialize_open_file(engine, file.try_clone()?) }?),
        true => Kind::Component(unsafe {
            Component::deserialize(engine, read_range(&file, 0, code_bytes)?)
        }?),
    };
    Ok(Compiled {
        code: Code { kind, core },
        manifest,
        offsets: Offsets::Stored(file, code_bytes + manifest_bytes),
    })
}

fn read_range(mut file: &File, start: u64, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(start))?;
    file.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}
