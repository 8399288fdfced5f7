//! Makes a profile out of a recording.

use rustc_hash::FxHashMap;

use super::frames::FrameTable;
use crate::instrument::{Manifest, SiteKind, is_allocator_name};
use crate::profile::{
    ALLOC_OBJECTS, ALLOC_SPACE, CUT_FRAME, EMPTY_STACK, INUSE_OBJECTS, INUSE_SPACE, PEAK_OBJECTS,
    PEAK_SPACE, PHASE_LABEL, Profile, Sample, SampleType, TEMP_OBJECTS,
};
use crate::record::{CUT_SITE, Figures, ROOT, Recording, Retention};
use crate::symbols::{ADAPTER, Frame, Symbolizer};

const SAMPLE_TYPES: [(&str, &str); 7] = [
    (ALLOC_OBJECTS, "count"),
    (ALLOC_SPACE, "bytes"),
    (INUSE_OBJECTS, "count"),
    (INUSE_SPACE, "bytes"),
    (PEAK_OBJECTS, "count"),
    (PEAK_SPACE, "bytes"),
    (TEMP_OBJECTS, "count"),
];
const DEFAULT_TYPE: usize = 1;
/// The first ones, which hold without seeing frees.
const ALLOCATION_TYPES: usize = 2;

fn values(figures: &Figures) -> [u64; SAMPLE_TYPES.len()] {
    let Figures {
        allocated,
        live,
        peak,
        temporary,
    } = *figures;
    [
        allocated.objects,
        allocated.bytes,
        live.objects,
        live.bytes,
        peak.objects,
        peak.bytes,
        temporary,
    ]
}

/// Also returns the sample of each context that has one.
pub fn allocations(
    recording: &Recording,
    manifest: &Manifest,
    symbolizer: &Symbolizer,
    demangles: bool,
) -> (Profile, Vec<u32>) {
    let types = if manifest.sees_frees {
        SAMPLE_TYPES.len()
    } else {
        ALLOCATION_TYPES
    };
    let sample_types = SAMPLE_TYPES[..types]
        .iter()
        .map(|(name, unit)| SampleType::new(name, unit));
    let mut profile = Profile::new(sample_types.collect(), DEFAULT_TYPE);
    profile.period = Some((SampleType::new("space", "bytes"), 1));

    let mut figures_of = vec![None; recording.contexts.len()];
    // A leak scan names stacks by their samples, so those that it needs get one even with nothing in it.
    let (nothing, mut samples) = (Figures::default(), vec![0; recording.contexts.len()]);
    for context in recording.retention.iter().flat_map(Retention::contexts) {
        figures_of[context as usize] = Some(&nothing);
    }
    for (context, figures) in &recording.figures {
        figures_of[*context as usize] = Some(figures);
    }
    let (first_child, next_sibling) = link_used_contexts(recording, &figures_of);

    let mut table = FrameTable::default();
    let mut locations = FxHashMap::default();
    // Depth first, so that neighbouring samples share their stacks and compress well.
    let mut pending = vec![(
        ROOT,
        Sample {
            stack: EMPTY_STACK,
            labels: 0,
        },
    )];
    while let Some((context, parent)) = pending.pop() {
        let (mut sample, call) = (parent, recording.contexts[context as usize]);
        let phase = call
            .phase()
            .map(|phase| &recording.phases.names[phase as usize]);
        if let Some(name) = phase.filter(|name| !name.is_empty()) {
            sample.labels = profile.label_sets.len() as u32;
            profile
                .label_sets
                .push(vec![(PHASE_LABEL.to_owned(), name.clone())]);
        }
        let mut next_site = (context != ROOT && phase.is_none()).then_some(call.site);
        while let Some(site) = next_site {
            let location = *locations
                .entry(site)
                .or_insert_with(|| add_site(&mut table, site, manifest, symbolizer));
            sample.stack = profile.push_stack(sample.stack, location);
            next_site = manifest
                .sites
                .get(site as usize)
                .and_then(|site| site.implied);
        }
        if let Some(figures) = figures_of[context as usize] {
            samples[context as usize] = profile.samples.len() as u32;
            profile.samples.push(sample);
            profile
                .values
                .extend(values(figures)[..types].iter().map(|&value| value as i64));
        }
        let links = [
            (next_sibling[context as usize], parent),
            (first_child[context as usize], sample),
        ];
        pending.extend(links.into_iter().filter(|link| link.0 != ROOT));
    }
    table.fill(&mut profile, demangles);
    (profile, samples)
}

/// Each context's first child and next sibling, or the root for none, among those that lead to figures.
fn link_used_contexts(
    recording: &Recording,
    figures_of: &[Option<&Figures>],
) -> (Vec<u32>, Vec<u32>) {
    let (mut first_child, mut next_sibling) =
        (vec![ROOT; figures_of.len()], vec![ROOT; figures_of.len()]);
    for (index, context) in recording.contexts.iter().enumerate().skip(1).rev() {
        if figures_of[index].is_some() || first_child[index] != ROOT {
            next_sibling[index] =
                std::mem::replace(&mut first_child[context.parent as usize], index as u32);
        }
    }
    (first_child, next_sibling)
}

fn add_site<'a>(
    table: &mut FrameTable<'a>,
    site: u32,
    manifest: &Manifest,
    symbolizer: &'a Symbolizer,
) -> u32 {
    let (offset, kind) = if site == CUT_SITE {
        (0, SiteKind::Cut)
    } else {
        (
            manifest.sites[site as usize].offset,
            manifest.sites[site as usize].kind,
        )
    };
    let marker = |name: &'static str| {
        vec![Frame {
            symbol: name.into(),
            ..Frame::default()
        }]
    };
    let frames = match kind {
        SiteKind::Cut => marker(CUT_FRAME),
        SiteKind::Adapter => marker(ADAPTER),
        SiteKind::GoBlock => symbolizer
            .go_frames(offset)
            .unwrap_or_else(|| symbolizer.frames(offset)),
        SiteKind::Call => symbolizer.frames(offset),
        SiteKind::AllocatorCall => {
            let mut frames = symbolizer.frames(offset);
            // A layer of the allocator that was inlined is no more a part of the stack than one that was not.
            let layers = frames[..frames.len() - 1]
                .iter()
                .rposition(|frame| is_allocator_name(&frame.symbol));
            frames.splice(
                ..layers.map_or(0, |last| last + 1),
                symbolizer.object_frame(offset),
            );
            frames
        }
    };
    table.add(offset, frames)
}
