//! The frames that stand for one call site in a profile.

use crate::instrument::CallSite;
use crate::profile::CUT_FRAME;
use crate::symbols::{ADAPTER, Frame, Symbolizer};
use crate::toolchain::is_allocator_name;
use crate::wire::SiteKind;

/// Innermost first. There are several where functions were inlined.
pub fn frames_at<'a>(site: &CallSite, symbolizer: &'a Symbolizer) -> Vec<Frame<'a>> {
    match site.kind {
        SiteKind::Call => symbolizer.frames(site.offset),
        SiteKind::AllocatorCall => frames_at_allocator_call(site, symbolizer),
        SiteKind::Walked => symbolizer
            .walked_frames(site.offset)
            .unwrap_or_else(|| symbolizer.frames(site.offset)),
        SiteKind::Cut => marker(CUT_FRAME),
        SiteKind::Adapter => marker(ADAPTER),
    }
}

/// One frame that is no function of the guest's.
pub fn marker(name: &'static str) -> Vec<Frame<'static>> {
    vec![Frame {
        symbol: name.into(),
        ..Frame::default()
    }]
}

/// A stack ends at the allocator's caller, so layers of the allocator that were inlined are left
/// out. Where the site makes a wasm-gc object, its type is the innermost frame.
fn frames_at_allocator_call<'a>(site: &CallSite, symbolizer: &'a Symbolizer) -> Vec<Frame<'a>> {
    let mut frames = symbolizer.frames(site.offset);
    let inlined = &frames[..frames.len() - 1];
    if let Some(outermost_layer) = inlined
        .iter()
        .rposition(|frame| is_allocator_name(&frame.symbol))
    {
        frames.drain(..=outermost_layer);
    }
    if let Some(object) = symbolizer.object_frame(site.offset) {
        frames.insert(0, object);
    }
    frames
}
