//! How a recording describes its module.
//!
//! The description holds the table of call sites, so a recording can be read by a later release,
//! whose rewriter need not number them alike.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use prost::Message;

use super::{CallSite, Manifest, Prepared};
use crate::diagnostic::{Diagnostic, Severity};
use crate::module::{FunctionIndex, OriginalOffset};
use crate::wire::recording::{ModuleDescription, ModuleId};
use crate::wire::{SiteId, SiteKind};

pub struct Description {
    /// The hash of the original module.
    pub hash: Vec<u8>,
    /// Where the original was when it was rewritten.
    pub path: PathBuf,
    pub debug_files: Vec<PathBuf>,
    pub manifest: Manifest,
}

impl Description {
    pub fn encode(prepared: &Prepared, debug_files: &[PathBuf]) -> Vec<u8> {
        let Prepared {
            original, manifest, ..
        } = prepared;
        let mut stored = ModuleDescription {
            hash: original.hash().as_bytes().to_vec(),
            path: absolute_text(&original.wasm().path),
            debug_files: debug_files.iter().map(|path| absolute_text(path)).collect(),
            sees_frees: manifest.sees_frees,
            has_collector: manifest.has_collector,
            explains_growth: manifest.explains_growth,
            counts_growth: manifest.counts_growth,
            is_named_by_user: manifest.is_named_by_user,
            wrappers: manifest
                .wrappers
                .iter()
                .map(|function| function.0)
                .collect(),
            ..ModuleDescription::default()
        };
        for site in &manifest.sites {
            stored.site_offsets.push(site.offset.0);
            stored.site_kinds.push(site.kind as u32);
            stored
                .implied_sites
                .push(site.implied.map_or(0, |implied| implied.0 + 1));
        }
        for diagnostic in &manifest.diagnostics {
            match diagnostic.severity() {
                Severity::Incomplete => stored.doubts.push(diagnostic.to_string()),
                Severity::Warning | Severity::Note => stored.notes.push(diagnostic.to_string()),
            }
        }
        stored.encode_to_vec()
    }

    pub fn decode(id: ModuleId, bytes: &[u8]) -> Result<Self> {
        ensure!(
            ModuleId::of_description(bytes) == id,
            "the description of its module is damaged"
        );
        let stored = ModuleDescription::decode(bytes)?;
        let sites = decode_sites(&stored)
            .filter(|sites| every_chain_ends(sites))
            .context("its table of call sites is damaged")?;
        let doubts = Diagnostic::read_back(&stored.doubts, Severity::Incomplete);
        let notes = Diagnostic::read_back(&stored.notes, Severity::Note);
        Ok(Self {
            hash: stored.hash,
            path: stored.path.into(),
            debug_files: stored.debug_files.into_iter().map(Into::into).collect(),
            manifest: Manifest {
                sites,
                sees_frees: stored.sees_frees,
                has_collector: stored.has_collector,
                traced: None,
                is_named_by_user: stored.is_named_by_user,
                heap: None,
                explains_growth: stored.explains_growth,
                counts_growth: stored.counts_growth,
                wrappers: stored.wrappers.into_iter().map(FunctionIndex).collect(),
                diagnostics: [doubts, notes].concat(),
            },
        })
    }
}

fn absolute_text(path: &Path) -> String {
    let absolute = std::path::absolute(path).unwrap_or_default();
    absolute.to_string_lossy().into_owned()
}

/// Gives nothing if a site is of an unknown kind.
fn decode_sites(stored: &ModuleDescription) -> Option<Vec<CallSite>> {
    let columns = stored
        .site_offsets
        .iter()
        .zip(&stored.site_kinds)
        .zip(&stored.implied_sites);
    columns
        .map(|((&offset, &kind), &implied)| {
            Some(CallSite {
                offset: OriginalOffset(offset),
                implied: implied.checked_sub(1).map(SiteId),
                kind: SiteKind::from_number(kind)?,
            })
        })
        .collect()
}

/// Whether following implied sites always leads to sites that exist, and to an end.
fn every_chain_ends(sites: &[CallSite]) -> bool {
    // For each site, the start of the chain that reached it first.
    let mut reached_from = vec![None; sites.len()];
    for start in 0..sites.len() {
        let mut next = Some(start);
        while let Some(site) = next {
            match reached_from.get_mut(site) {
                None => return false,
                Some(Some(earlier_start)) if *earlier_start == start => return false,
                // The rest of this chain has been checked.
                Some(Some(_)) => break,
                Some(unreached) => *unreached = Some(start),
            }
            next = sites[site].implied.map(SiteId::index);
        }
    }
    true
}
