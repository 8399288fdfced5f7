//! Tells whether a source file still has the lines that a profile names.
//!
//! A profile holds no source, since it is often shared. It holds a hash of each of the user's files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::{Profile, SourceStamp};
use crate::symbols::{Sources, is_library_file, is_script};

/// No more files than this are read for one module.
const MOST_STAMPS: usize = 2000;
/// A checkout or an archive writes its files in any order, within about this time.
const WRITTEN_TOGETHER: Duration = Duration::from_secs(5);

pub enum SourceText {
    NotFound,
    /// It is not what it was when the profile was recorded.
    Changed,
    Found {
        lines: Vec<String>,
        doubt: Option<Doubt>,
    },
}

/// Why a file's lines may have moved, though that is not known.
#[derive(Clone, Copy, PartialEq)]
pub enum Doubt {
    NewerThanModule,
    NewerThanProfile,
}

/// Keeps each file's stamp as it was first taken, since a file may be edited during a long run.
#[derive(Default)]
pub struct SourceStamper(BTreeMap<String, Option<SourceStamp>>);

impl SourceStamper {
    /// The stamps of the user's files in a profile of `module`, which are looked for in `sources`.
    pub fn stamp(
        &mut self,
        profile: &Profile,
        module: &Path,
        sources: &Sources,
    ) -> Vec<SourceStamp> {
        let module_built = modified(module);
        let mut seen = BTreeSet::new();
        let mut stamps = Vec::new();
        for function in &profile.functions {
            let file = &function.file;
            if !seen.insert(file) || seen.len() > MOST_STAMPS || is_library_file(file) {
                continue;
            }
            // A script is read as it runs, and is not built into the module.
            let built = module_built.filter(|_| !is_script(&function.symbol));
            let take = || take_stamp(file, built, sources);
            stamps.extend(self.0.entry(file.clone()).or_insert_with(take).clone());
        }
        stamps
    }
}

fn take_stamp(file: &str, built: Option<SystemTime>, sources: &Sources) -> Option<SourceStamp> {
    Some(SourceStamp {
        file: file.to_owned(),
        hash: hash_of(&sources.lines(file)?),
        is_newer_than_module: built.is_some_and(|built| is_newer(file, built, sources)),
    })
}

impl Profile {
    /// `file` is a path as the profile has it.
    pub fn source_text(&self, file: &str, sources: &Sources) -> SourceText {
        let folders = self.run.iter().flat_map(|run| &run.module_folders);
        self.text_at(file, file, &sources.with_folders(folders))
    }

    /// Whether the file at `path` is known to differ from `file` as the profile has seen it.
    pub fn differs_from_source(&self, file: &str, path: &str, sources: &Sources) -> bool {
        matches!(self.text_at(file, path, sources), SourceText::Changed)
    }

    fn text_at(&self, file: &str, path: &str, sources: &Sources) -> SourceText {
        let mut versions = sources.versions(path).peekable();
        if versions.peek().is_none() {
            return SourceText::NotFound;
        }
        let mut stamps = self.run.iter().flat_map(|run| &run.source_stamps);
        let stamp = stamps.find(|stamp| stamp.file == file);
        let fits = |lines: &Vec<String>| stamp.is_none_or(|stamp| stamp.hash == hash_of(lines));
        let Some(lines) = versions.find(fits) else {
            return SourceText::Changed;
        };
        let doubt = match stamp {
            Some(stamp) => stamp.is_newer_than_module.then_some(Doubt::NewerThanModule),
            None => {
                let is_newer = self.started().is_some_and(|it| is_newer(path, it, sources));
                is_newer.then_some(Doubt::NewerThanProfile)
            }
        };
        SourceText::Found { lines, doubt }
    }

    fn started(&self) -> Option<SystemTime> {
        let nanos = u64::try_from(self.time_nanos).ok().filter(|&it| it > 0)?;
        SystemTime::UNIX_EPOCH.checked_add(Duration::from_nanos(nanos))
    }
}

fn hash_of(lines: &[String]) -> u64 {
    let mut hasher = blake3::Hasher::new();
    for line in lines {
        hasher.update(line.as_bytes()).update(b"\n");
    }
    let mut first = [0; 8];
    hasher.finalize_xof().fill(&mut first);
    u64::from_le_bytes(first)
}

fn is_newer(file: &str, than: SystemTime, sources: &Sources) -> bool {
    let saved = sources.find(file).and_then(|path| modified(&path));
    saved.is_some_and(|saved| saved > than + WRITTEN_TOGETHER)
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}
