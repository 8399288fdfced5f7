//! Frames from DWARF, inlined ones included.
//!
//! An *address* in DWARF is an offset from the start of the code section's contents.
//!
//! A tool that moves code and leaves DWARF as it was makes it give other functions' lines. So each
//! answer is checked: the function that DWARF finds must lie where the module's function does.

use std::cell::Cell;
use std::ops::Range;

use addr2line::{Context, Location};
use gimli::{EndianSlice, LittleEndian, UnitOffset};

use super::frame::Frame;
use crate::diagnostic::Diagnostic;
use crate::module::{BodyRange, Layout, OriginalOffset};

/// How gimli reads a section that is borrowed from the module.
pub type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// The most bytes that the length before a function's body can take.
const LENGTH_PREFIX_BYTES: u64 = 5;

/// Why DWARF gave no answer.
#[derive(Clone, Copy)]
enum Fault {
    /// It cannot be parsed.
    Damaged,
    /// It describes code that has since been moved.
    Stale,
}

impl From<gimli::Error> for Fault {
    fn from(_: gimli::Error) -> Self {
        Self::Damaged
    }
}

/// A module's DWARF, which may be empty, and the faults that lookups have met in it.
pub struct Dwarf<'a> {
    layout: &'a Layout<'a>,
    /// None if the DWARF is too damaged to open.
    context: Option<Context<Reader<'a>>>,
    /// Whether any lookup has found no frames.
    has_gaps: Cell<bool>,
    last_fault: Cell<Option<Fault>>,
}

impl<'a> Dwarf<'a> {
    pub fn new(layout: &'a Layout<'a>) -> Self {
        let context = load_sections(layout).and_then(Context::from_dwarf).ok();
        let fault = context.is_none().then_some(Fault::Damaged);
        Self {
            layout,
            context,
            has_gaps: Cell::new(false),
            last_fault: Cell::new(fault),
        }
    }

    /// The frames at `offset`, which lies in `body`, innermost first. Empty where DWARF has none
    /// that can be trusted.
    pub fn frames(&self, offset: OriginalOffset, body: BodyRange) -> Vec<Frame<'_>> {
        let Some(context) = &self.context else {
            return Vec::new();
        };
        let frames = match look_up(context, self.address_of(offset), self.addresses_of(body)) {
            Ok(frames) => frames,
            Err(fault) => {
                self.last_fault.set(Some(fault));
                Vec::new()
            }
        };
        if frames.is_empty() {
            self.has_gaps.set(true);
        }
        frames
    }

    /// The offsets in a function at which the source line changes.
    pub fn line_starts(&self, body: BodyRange) -> Vec<OriginalOffset> {
        let Some(context) = &self.context else {
            return Vec::new();
        };
        let addresses = self.addresses_of(body);
        let Ok(rows) = context.find_location_range(addresses.start, addresses.end) else {
            return Vec::new();
        };
        rows.map(|(address, _, _)| self.layout.code_start.plus(address as u32))
            .collect()
    }

    /// What the lookups so far have shown to be wrong with the DWARF.
    pub fn diagnostic(&self) -> Option<Diagnostic> {
        match self.last_fault.get() {
            Some(Fault::Damaged) => Some(Diagnostic::DwarfDamaged),
            Some(Fault::Stale) => Some(Diagnostic::DwarfStale),
            None if self.has_hidden_damage() => Some(Diagnostic::DwarfDamaged),
            None => None,
        }
    }

    /// addr2line passes over a unit that it cannot read. So a gap may be damage, or just code that
    /// was built without DWARF, and only reading every unit tells which.
    fn has_hidden_damage(&self) -> bool {
        self.has_gaps.get() && read_every_unit(self.layout).is_err()
    }

    fn address_of(&self, offset: OriginalOffset) -> u64 {
        offset.bytes_after(self.layout.code_start).into()
    }

    fn addresses_of(&self, body: BodyRange) -> Range<u64> {
        self.address_of(body.start)..self.address_of(body.end)
    }
}

/// Hands the module's custom sections to gimli. One that is missing counts as empty.
pub fn load_sections<'a>(layout: &Layout<'a>) -> gimli::Result<gimli::Dwarf<Reader<'a>>> {
    gimli::Dwarf::load(|section| {
        let contents = layout.custom_section(section.name()).unwrap_or_default();
        Ok(Reader::new(contents, LittleEndian))
    })
}

fn read_every_unit(layout: &Layout) -> gimli::Result<()> {
    let dwarf = load_sections(layout)?;
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        dwarf.unit(header)?;
    }
    Ok(())
}

/// The frames at `address`, which lies in the function whose addresses are `body`.
fn look_up<'c>(
    context: &'c Context<Reader>,
    address: u64,
    body: Range<u64>,
) -> Result<Vec<Frame<'c>>, Fault> {
    let mut frames = Vec::new();
    let mut outermost_entry = None;
    let mut found = context.find_frames(address).skip_all_loads()?;
    while let Some(dwarf_frame) = found.next()? {
        outermost_entry = dwarf_frame.dw_die_offset;
        let mut frame = Frame::default();
        if let Some(function) = dwarf_frame.function {
            frame.symbol = String::from_utf8_lossy(function.name.slice());
        }
        if let Some(location) = dwarf_frame.location {
            set_location(&mut frame, &location);
        }
        frames.push(frame);
    }

    // The locals come before a function's first line, and a stack overflow is reported there.
    if address == body.start
        && let [only_frame] = &mut frames[..]
        && only_frame.file.is_empty()
        && let Some((_, _, first_line)) = context.find_location_range(address, body.end)?.next()
    {
        set_location(only_frame, &first_line);
    }

    if let Some(entry) = outermost_entry
        && !entry_matches_body(context, entry, address, &body)?
    {
        return Err(Fault::Stale);
    }
    Ok(frames)
}

fn set_location<'c>(frame: &mut Frame<'c>, location: &Location<'c>) {
    frame.file = location.file.unwrap_or_default();
    frame.line = location.line.unwrap_or_default();
}

/// Whether the function `entry`, which DWARF gave for `address`, lies where `body` does.
fn entry_matches_body(
    context: &Context<Reader>,
    entry: UnitOffset,
    address: u64,
    body: &Range<u64>,
) -> gimli::Result<bool> {
    let Some(unit) = context.find_dwarf_and_unit(address).skip_all_loads() else {
        return Ok(false);
    };
    let mut ranges = unit.die_ranges(&unit.entry(entry)?)?;
    while let Some(range) = ranges.next()? {
        if range_matches_body(range, address, body) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Producers put a function's start at its length prefix, at its locals, or after them. A start at
/// the locals is proof enough. With any other, the ends must agree to within a byte.
fn range_matches_body(range: gimli::Range, address: u64, body: &Range<u64>) -> bool {
    if range.begin == body.start {
        return true;
    }
    let earliest_start = body.start.saturating_sub(LENGTH_PREFIX_BYTES);
    (earliest_start..=address).contains(&range.begin) && range.end.abs_diff(body.end) <= 1
}
