//! Frames from DWARF, inlined ones included.

use std::cell::Cell;
use std::ops::Range;

use addr2line::Context;
use gimli::{EndianSlice, LittleEndian, UnitOffset};

use super::Frame;
use crate::diagnostic::Diagnostic;
use crate::module::{BodyRange, Layout, OriginalOffset};

pub type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// Producers put a function's start at its length prefix, at its locals, or after them.
const LENGTH_PREFIX_BYTES: u64 = 5;

#[derive(Clone, Copy)]
enum Fault {
    Damaged,
    Stale,
}

impl From<gimli::Error> for Fault {
    fn from(_: gimli::Error) -> Self {
        Self::Damaged
    }
}

pub struct Dwarf<'a> {
    context: Option<Context<Reader<'a>>>,
    layout: &'a Layout<'a>,
    has_gaps: Cell<bool>,
    fault: Cell<Option<Fault>>,
}

impl<'a> Dwarf<'a> {
    pub fn new(layout: &'a Layout<'a>) -> Self {
        let context = sections(layout).and_then(Context::from_dwarf);
        let fault = Cell::new(context.is_err().then_some(Fault::Damaged));
        Self {
            context: context.ok(),
            layout,
            fault,
            has_gaps: Cell::new(false),
        }
    }

    /// The frames at `offset`, which lies in the function `body`. Empty where DWARF has none to trust.
    pub fn frames(&self, offset: OriginalOffset, body: BodyRange) -> Vec<Frame<'_>> {
        let Some(context) = &self.context else {
            return Vec::new();
        };
        let address = |offset| self.address_of(offset);
        let frames = look_up(
            context,
            address(offset),
            address(body.start)..address(body.end),
        );
        let frames = frames
            .inspect_err(|&fault| self.fault.set(Some(fault)))
            .unwrap_or_default();
        self.has_gaps.set(self.has_gaps.get() || frames.is_empty());
        frames
    }

    /// The offsets in a function at which the source line changes.
    pub fn line_starts(&self, body: BodyRange) -> Vec<OriginalOffset> {
        let rows = self.context.iter().flat_map(|context| {
            context.find_location_range(self.address_of(body.start), self.address_of(body.end))
        });
        rows.flatten()
            .map(|(address, ..)| self.layout.code_start.plus(address as u32))
            .collect()
    }

    fn address_of(&self, offset: OriginalOffset) -> u64 {
        offset.bytes_after(self.layout.code_start).into()
    }

    /// addr2line passes over a unit that it cannot read, so a gap may be damage or code built without DWARF.
    fn read_every_unit(&self) -> gimli::Result<()> {
        let dwarf = sections(self.layout)?;
        let mut units = dwarf.units();
        while let Some(header) = units.next()? {
            dwarf.unit(header)?;
        }
        Ok(())
    }

    pub fn diagnostic(&self) -> Option<Diagnostic> {
        let hidden =
            || (self.has_gaps.get() && self.read_every_unit().is_err()).then_some(Fault::Damaged);
        Some(match self.fault.get().or_else(hidden)? {
            Fault::Damaged => Diagnostic::DwarfDamaged,
            Fault::Stale => Diagnostic::DwarfStale,
        })
    }
}

pub fn sections<'a>(layout: &Layout<'a>) -> gimli::Result<gimli::Dwarf<Reader<'a>>> {
    gimli::Dwarf::load(|id| {
        Ok(Reader::new(
            layout.custom_section(id.name()).unwrap_or_default(),
            LittleEndian,
        ))
    })
}

fn look_up<'c>(
    context: &'c Context<Reader>,
    address: u64,
    body: Range<u64>,
) -> Result<Vec<Frame<'c>>, Fault> {
    let mut found = context.find_frames(address).skip_all_loads()?;
    let mut frames = Vec::new();
    let mut outermost = None;
    while let Some(frame) = found.next()? {
        outermost = frame.dw_die_offset;
        let location = frame.location.as_ref();
        frames.push(Frame {
            symbol: frame
                .function
                .map(|function| String::from_utf8_lossy(function.name.slice()))
                .unwrap_or_default(),
            file: location
                .and_then(|location| location.file)
                .unwrap_or_default(),
            line: location
                .and_then(|location| location.line)
                .unwrap_or_default(),
        });
    }
    // The locals come before a function's first line, and a stack overflow is reported there.
    if let [only] = &mut frames[..]
        && only.file.is_empty()
        && address == body.start
        && let Some((_, _, first)) = context.find_location_range(address, body.end)?.next()
    {
        (only.file, only.line) = (
            first.file.unwrap_or_default(),
            first.line.unwrap_or_default(),
        );
    }
    match outermost {
        Some(entry) if !covers(context, address, entry, &body)? => Err(Fault::Stale),
        _ => Ok(frames),
    }
}

/// A tool that moves code and leaves DWARF as it was makes it name other functions' lines.
fn covers(
    context: &Context<Reader>,
    address: u64,
    entry: UnitOffset,
    body: &Range<u64>,
) -> gimli::Result<bool> {
    let Some(unit) = context.find_dwarf_and_unit(address).skip_all_loads() else {
        return Ok(false);
    };
    let mut ranges = unit.die_ranges(&unit.entry(entry)?)?;
    while let Some(range) = ranges.next()? {
        let starts_here =
            body.start.saturating_sub(LENGTH_PREFIX_BYTES) <= range.begin && range.begin <= address;
        if range.begin == body.start || starts_here && range.end.abs_diff(body.end) <= 1 {
            return Ok(true);
        }
    }
    Ok(false)
}
