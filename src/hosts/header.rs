//! How a recording describes its module. It holds the table of call sites, so a later rewriter need not number them alike.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use prost::Message;

use crate::instrument::{CallSite, Manifest, SiteKind};
use crate::session::Original;

#[allow(clippy::all, reason = "generated")]
mod proto {
    include!(concat!(env!("OUT_DIR"), "/memprofile.recording.rs"));
}

/// Stands for one module as it was rewritten.
pub type ModuleId = [u8; 32];

/// Their positions are stored.
const KINDS: [SiteKind; 5] = [
    SiteKind::Call,
    SiteKind::AllocatorCall,
    SiteKind::GoBlock,
    SiteKind::Cut,
    SiteKind::Adapter,
];

pub struct Header {
    /// Of the original module, as is the path.
    pub hash: Vec<u8>,
    pub path: PathBuf,
    pub debug_files: Vec<PathBuf>,
    pub manifest: Manifest,
}

pub fn encode(
    original: &Original,
    manifest: &Manifest,
    debug_files: &[PathBuf],
) -> (ModuleId, Vec<u8>) {
    let text = |path: &Path| {
        std::path::absolute(path)
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    };
    let sites = || manifest.sites.iter();
    let header = proto::Module {
        hash: original.hash.as_bytes().to_vec(),
        path: text(&original.wasm.path),
        debug_files: debug_files.iter().map(|path| text(path)).collect(),
        site_offsets: sites().map(|site| site.offset).collect(),
        site_kinds: sites()
            .map(|site| KINDS.iter().take_while(|&&kind| kind != site.kind).count() as u32)
            .collect(),
        implied_sites: sites()
            .map(|site| site.implied.map_or(0, |implied| implied + 1))
            .collect(),
        sees_frees: manifest.sees_frees,
        explains_growth: manifest.explains_growth,
        counts_growth: manifest.counts_growth,
        wrappers: manifest.wrappers.clone(),
        doubts: manifest.doubts.clone(),
        notes: manifest.notes.clone(),
    };
    let bytes = header.encode_to_vec();
    (*blake3::hash(&bytes).as_bytes(), bytes)
}

pub fn decode(id: &ModuleId, bytes: &[u8]) -> Result<Header> {
    ensure!(
        blake3::hash(bytes).as_bytes() == id,
        "the description of its module is damaged"
    );
    let header = proto::Module::decode(bytes)?;
    let sites = header
        .site_offsets
        .iter()
        .zip(&header.site_kinds)
        .zip(&header.implied_sites);
    let sites = sites.map(|((&offset, &kind), &implied)| {
        Some(CallSite {
            offset,
            implied: implied.checked_sub(1),
            kind: *KINDS.get(kind as usize)?,
        })
    });
    let sites = sites
        .collect::<Option<Vec<_>>>()
        .filter(|sites| every_chain_ends(sites));
    let proto::Module {
        sees_frees,
        explains_growth,
        counts_growth,
        wrappers,
        doubts,
        notes,
        ..
    } = header;
    let sites = sites.context("its table of call sites is damaged")?;
    Ok(Header {
        hash: header.hash,
        path: header.path.into(),
        debug_files: header.debug_files.into_iter().map(Into::into).collect(),
        manifest: Manifest {
            sites,
            sees_frees,
            heap: None,
            explains_growth,
            counts_growth,
            wrappers,
            doubts,
            notes,
        },
    })
}

/// Whether following implied sites always leads to sites that exist, and to an end.
fn every_chain_ends(sites: &[CallSite]) -> bool {
    let mut reached_from = vec![None; sites.len()];
    (0..sites.len()).all(|first| {
        let mut next = Some(first);
        while let Some(site) = next {
            match reached_from.get_mut(site) {
                None => return false,
                Some(Some(earlier)) => return *earlier != first,
                Some(unseen) => *unseen = Some(first),
            }
            next = sites[site].implied.map(|implied| implied as usize);
        }
        true
    })
}
