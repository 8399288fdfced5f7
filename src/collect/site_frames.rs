//! The frames that stand for one call site in a profile.

use crate::instrument::CallSite;
use crate::profile::CUT_FRAME;
use crate::record::{InterpretedFrame, InterpretedFrames, InterpretedId};
use crate::symbols::{ADAPTER, Frame, Symbolizer, without_tag};
use crate::toolchain::{Interpreter, is_allocator_name};
use crate::wire::SiteKind;

const DEEPER_CALLS_FRAME: &str = "[deeper calls of the interpreter]";

/// Innermost first. There are several where functions were inlined.
pub fn frames_at<'a>(site: &CallSite, symbolizer: &'a Symbolizer) -> Vec<Frame<'a>> {
    match site.kind {
        SiteKind::Call => frames_at_call(site, symbolizer),
        SiteKind::AllocatorCall => frames_at_allocator_call(site, symbolizer),
        SiteKind::Walked => symbolizer
            .walked_frames(site.offset)
            .unwrap_or_else(|| symbolizer.frames(site.offset)),
        SiteKind::Cut => marker(CUT_FRAME),
        SiteKind::Adapter => marker(ADAPTER),
    }
}

/// The frame of an interpreted program, or the marker that stands for several frames.
pub fn interpreted_frame<'a>(
    id: InterpretedId,
    frames: &'a InterpretedFrames,
    interpreter: Option<&dyn Interpreter>,
) -> Frame<'a> {
    match frames.get(id) {
        Some(InterpretedFrame { code, position }) => Frame {
            symbol: code.name.as_str().into(),
            file: &code.file,
            line: interpreter.map_or(0, |it| {
                it.line_at(&code.line_table, code.first_line, *position)
            }),
        },
        None if id == InterpretedId::DEEPER_CALLS => {
            let mut frame = marker(DEEPER_CALLS_FRAME).remove(0);
            frame.tag_as_interpreters();
            frame
        }
        None => marker(CUT_FRAME).remove(0),
    }
}

/// One frame that is no function of the guest's.
pub fn marker(name: &'static str) -> Vec<Frame<'static>> {
    vec![Frame {
        symbol: name.into(),
        ..Frame::default()
    }]
}

/// The site of an allocator function that a host calls is at its start. It has the name that the
/// host knows it by, and not that of an alias such as `dlmalloc`.
fn frames_at_call<'a>(site: &CallSite, symbolizer: &'a Symbolizer) -> Vec<Frame<'a>> {
    let mut frames = symbolizer.frames(site.offset);
    if let Some(export) = symbolizer.export_starting_at(site.offset)
        && let Some(function) = frames.last_mut()
    {
        function.symbol = export.into();
    }
    frames
}

/// A stack ends at the allocator's caller, so layers of the allocator that were inlined are left
/// out. Where the site makes a wasm-gc object, its type is the innermost frame.
fn frames_at_allocator_call<'a>(site: &CallSite, symbolizer: &'a Symbolizer) -> Vec<Frame<'a>> {
    let mut frames = symbolizer.frames(site.offset);
    let inlined = &frames[..frames.len() - 1];
    if let Some(outermost_layer) = inlined
        .iter()
        .rposition(|frame| is_allocator_name(without_tag(&frame.symbol)))
    {
        frames.drain(..=outermost_layer);
    }
    if let Some(object) = symbolizer.object_frame(site.offset) {
        frames.insert(0, object);
    }
    frames
}
