//! Where linear memory has gone, and whose blocks keep its free part in pieces.

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;

use crate::profile::attribution::{Attribution, Place};
use crate::profile::{Blocks, INUSE_OBJECTS, INUSE_SPACE, Line, MemoryUse, SampleId};

/// A site whose live blocks have free gaps just below them.
pub struct Pinning<'a> {
    pub site: Place<'a>,
    pub gap_bytes: u64,
    /// All that the site has live.
    pub live: Blocks,
}

pub struct MemoryMap<'a> {
    pub parts: &'a MemoryUse,
    /// Largest gaps first. The filters apply to these, and not to the parts.
    pub pinnings: Vec<Pinning<'a>>,
}

impl<'a> MemoryMap<'a> {
    pub fn new(attribution: &Attribution<'a>) -> Result<Self> {
        Self::if_known(attribution).context(
            "the profile does not say where its memory went; that takes a guest whose frees are all \
             seen, which those of Go, TinyGo and wasm-gc are not, and a whole run, without --at",
        )
    }

    fn if_known(attribution: &Attribution<'a>) -> Option<Self> {
        let profile = attribution.profile;
        let parts = profile.run.as_ref()?.memory.as_ref()?;
        let objects = profile.type_index(INUSE_OBJECTS)?;
        let bytes = profile.type_index(INUSE_SPACE)?;

        let mut by_site = FxHashMap::<Option<Line>, Pinning>::default();
        for pin in &parts.pins {
            let sample = SampleId(pin.sample);
            if attribution.passes_filters(sample) {
                let site = attribution.charge(sample).site;
                let pinning = by_site.entry(site).or_insert_with(|| Pinning {
                    site: attribution.site_place(site),
                    gap_bytes: 0,
                    live: Blocks::default(),
                });
                pinning.gap_bytes = pinning.gap_bytes.saturating_add(pin.bytes);
            }
        }
        for (_, charge, values) in attribution.samples() {
            if let Some(pinning) = by_site.get_mut(&charge.site) {
                pinning.live += Blocks {
                    objects: values[objects].max(0) as u64,
                    bytes: values[bytes].max(0) as u64,
                };
            }
        }
        let mut pinnings: Vec<_> = by_site.into_values().collect();
        pinnings.sort_by_key(|it| (std::cmp::Reverse(it.gap_bytes), it.site));
        Some(Self { parts, pinnings })
    }
}
