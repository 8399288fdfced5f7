//! Frames from DWARF, inlined ones included.
//!
//! An *address* in DWARF is an offset from the start of the code section's contents.
//!
//! A tool that moves code and leaves DWARF as it was makes it give other functions' lines. So the
//! units are checked at the start, and each answer as it is given: what DWARF finds must lie where
//! the module's function does. After one mismatch, no answer is believed, since any may fit by
//! chance.

mod declarations;
mod footprint;
mod placement;
mod split;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::ops::Range;

use addr2line::{Context, Location, LookupContinuation, LookupResult};
use gimli::{UnitOffset, UnitRef};
use rustc_hash::FxHashMap;

use super::demangle::without_tag;
use super::frame::{Frame, LIBRARY_TAG};
use super::ownership::is_library_file;
use crate::diagnostic::{Diagnostic, Naming};
use crate::module::{BodyRange, DwarfReader, Layout, OriginalOffset};
use crate::toolchain::{self, Footprint};
use declarations::Declarations;
pub use split::SplitUnits;

/// Why DWARF gave no answer.
#[derive(Clone, Copy, PartialEq)]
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

type FoundFrame<'c, 'a> = (
    UnitRef<'c, DwarfReader<'a>>,
    addr2line::Frame<'c, DwarfReader<'a>>,
);

/// One copy of a function, inlined or not.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct FunctionCopy {
    /// The address of the function of the module that holds it, which tells its unit.
    body_start: u64,
    entry: UnitOffset,
}

/// A module's DWARF, which may be empty, and the faults that lookups have met in it.
pub struct Dwarf<'a> {
    layout: &'a Layout<'a>,
    /// None if the DWARF is too damaged to open.
    context: Option<Context<DwarfReader<'a>>>,
    split_units: SplitUnits<'a>,
    declarations: Declarations<'a>,
    /// The names of the `.dwo` files that a lookup has needed in vain.
    missing_files: RefCell<BTreeSet<String>>,
    footprints: RefCell<FxHashMap<FunctionCopy, Footprint>>,
    /// Whether any lookup has found no frames.
    has_gaps: Cell<bool>,
    last_fault: Cell<Option<Fault>>,
}

impl<'a> Dwarf<'a> {
    pub fn new(layout: &'a Layout<'a>) -> Self {
        let context = layout.dwarf().and_then(Context::from_dwarf).ok();
        let fault = if context.is_none() {
            Some(Fault::Damaged)
        } else {
            is_plainly_stale(layout).then_some(Fault::Stale)
        };
        Self {
            layout,
            context,
            split_units: SplitUnits::new(layout),
            declarations: Declarations::default(),
            missing_files: RefCell::default(),
            footprints: RefCell::default(),
            has_gaps: Cell::new(false),
            last_fault: Cell::new(fault),
        }
    }

    /// The frames at `offset`, which lies in `body`, innermost first. Empty where DWARF has none
    /// that can be trusted. With line tables alone, there is one frame and it has no symbol.
    pub fn frames(&self, offset: OriginalOffset, body: BodyRange) -> Vec<Frame<'_>> {
        let Some(context) = self.trusted_context() else {
            return Vec::new();
        };
        let frames = match self.look_up(context, self.address_of(offset), self.addresses_of(body)) {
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

    /// The name in the source, with its type arguments, of the function with this symbol that is
    /// among the frames at `offset`.
    pub fn declared_name(&self, offset: OriginalOffset, symbol: &str) -> Option<String> {
        let (unit, frame) = self.find_frame(offset, symbol)?;
        self.declarations.name(unit, frame.dw_die_offset?, &[])
    }

    /// The name of the type of one of such a function's parameters or variables.
    pub fn variable_type(
        &self,
        offset: OriginalOffset,
        symbol: &str,
        variable: &str,
    ) -> Option<String> {
        let (unit, frame) = self.find_frame(offset, symbol)?;
        let entry = self
            .declarations
            .variable(unit, frame.dw_die_offset?, variable)?;
        self.declarations.name(unit, entry, &[gimli::DW_AT_type])
    }

    /// The column, counted from one, of the call that such a function makes there.
    pub fn column(&self, offset: OriginalOffset, symbol: &str) -> Option<u32> {
        self.find_frame(offset, symbol)?.1.location?.column
    }

    /// Where DWARF has only a bare name for the outermost function, it goes by another symbol.
    fn find_frame(&self, offset: OriginalOffset, symbol: &str) -> Option<FoundFrame<'_, 'a>> {
        let context = self.trusted_context()?;
        let address = u64::from(offset.0.checked_sub(self.layout.code_start.0)?);
        let mut frames = self.with_split_units(context.find_frames(address)).ok()?;
        let unit = self.with_split_units(context.find_dwarf_and_unit(address))?;
        let mut outermost = None;
        while let Some(frame) = frames.next().ok()? {
            let name = frame.function.as_ref().map(|it| it.name.slice());
            if name == Some(without_tag(symbol).as_bytes()) {
                return Some((unit, frame));
            }
            outermost = Some(frame);
        }
        let is_outermost = self.layout.name(self.layout.function_at(offset)?) == Some(symbol);
        Some((unit, outermost.filter(|_| is_outermost)?))
    }

    /// The offsets in a function at which the source line changes.
    pub fn line_starts(&self, body: BodyRange) -> impl Iterator<Item = OriginalOffset> {
        let addresses = self.addresses_of(body);
        let rows = self.trusted_context().and_then(|context| {
            context
                .find_location_range(addresses.start, addresses.end)
                .ok()
        });
        let rows = rows.into_iter().flatten();
        rows.map(|(address, _, _)| self.layout.code_start.plus(address as u32))
    }

    /// The file of each line of a function, in the order of its code. Inlined code that DWARF knows
    /// of counts as the line of its call.
    pub fn files_in(&self, body: BodyRange) -> impl Iterator<Item = &str> {
        self.line_starts(body)
            .filter_map(move |row| self.frames(row, body).pop())
            .filter(|frame| frame.line != 0)
            .map(|frame| frame.file)
    }

    /// Tags a function of which DWARF has only lines, if those show that the compiler wrote it.
    pub fn tag_by_lines(&self, function: &mut Frame, body: BodyRange) {
        let Some(context) = self.trusted_context() else {
            return;
        };
        let footprint = || footprint::of_lines(context, self.addresses_of(body));
        if is_generated(function, 0, &|| footprint().unwrap_or_default()) {
            function.symbol.to_mut().push_str(LIBRARY_TAG);
        }
    }

    /// What the lookups so far have shown to be wrong with the DWARF.
    pub fn diagnostic(&self) -> Option<Diagnostic> {
        match self.last_fault.get() {
            Some(Fault::Damaged) => Some(Diagnostic::DwarfDamaged),
            Some(Fault::Stale) => Some(Diagnostic::DwarfStale),
            None if self.has_hidden_damage() => Some(Diagnostic::DwarfDamaged),
            None => self.missing_split_dwarf(),
        }
    }

    fn missing_split_dwarf(&self) -> Option<Diagnostic> {
        let files = self.missing_files.borrow();
        Some(Diagnostic::Naming(Naming::SplitDwarfMissing {
            first_file: files.first()?.clone(),
            files: files.len(),
        }))
    }

    fn trusted_context(&self) -> Option<&Context<DwarfReader<'a>>> {
        let is_stale = self.last_fault.get() == Some(Fault::Stale);
        self.context.as_ref().filter(|_| !is_stale)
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

    /// The frames at `address`, which lies in the function whose addresses are `body`.
    fn look_up<'c>(
        &self,
        context: &'c Context<DwarfReader<'a>>,
        address: u64,
        body: Range<u64>,
    ) -> Result<Vec<Frame<'c>>, Fault> {
        let mut found = self.with_split_units(context.find_frames(address))?;
        let Some(unit) = self.with_split_units(context.find_dwarf_and_unit(address)) else {
            return Ok(Vec::new());
        };
        let mut frames = Vec::new();
        let mut outermost_entry = None;
        while let Some(dwarf_frame) = found.next()? {
            outermost_entry = dwarf_frame.dw_die_offset;
            let mut frame = Frame::default();
            if let Some(function) = dwarf_frame.function {
                frame.symbol = String::from_utf8_lossy(function.name.slice());
            }
            let mut column = 0;
            if let Some(location) = dwarf_frame.location {
                set_location(&mut frame, &location);
                column = location.column.unwrap_or(0);
            }
            if let Some(entry) = dwarf_frame.dw_die_offset {
                let body_start = body.start;
                let copy = FunctionCopy { body_start, entry };
                self.tag_if_library(&mut frame, column, copy, unit);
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

        if let Some(entry) = outermost_entry {
            let ranges = ranges_of(unit, entry)?;
            if !ranges
                .iter()
                .any(|&range| placement::range_matches_body(range, address, &body))
            {
                // A function that was left out keeps its length, and so covers the first addresses.
                let is_left_out = ranges.into_iter().all(placement::is_left_out);
                if is_left_out || placement::is_assembly(unit)? {
                    return Ok(Vec::new());
                }
                return Err(Fault::Stale);
            }
        }
        Ok(frames)
    }

    /// Finishes a lookup, and gives it each split unit that it asks for.
    fn with_split_units<L>(&self, mut lookup: LookupResult<L>) -> L::Output
    where
        L: LookupContinuation<Buf = DwarfReader<'a>>,
    {
        loop {
            let (load, continuation) = match lookup {
                LookupResult::Output(output) => return output,
                LookupResult::Load { load, continuation } => (load, continuation),
            };
            let unit = self.split_units.find(load.dwo_id, &load.parent);
            if unit.is_none() {
                let name = load.path.map(|path| path.to_string_lossy().into_owned());
                self.missing_files.borrow_mut().extend(name);
            }
            lookup = continuation.resume(unit);
        }
    }

    fn tag_if_library(
        &self,
        frame: &mut Frame,
        column: u32,
        copy: FunctionCopy,
        unit: UnitRef<DwarfReader<'a>>,
    ) {
        let Some(context) = &self.context else {
            return;
        };
        if frame.symbol.is_empty() || is_library_file(frame.file) {
            return;
        }
        let footprint = || {
            let mut footprints = self.footprints.borrow_mut();
            let known = footprints.entry(copy);
            known
                .or_insert_with(|| footprint::of(context, unit, copy.entry).unwrap_or_default())
                .clone()
        };
        if is_generated(frame, column, &footprint) || is_library_without_files(unit) {
            frame.symbol.to_mut().push_str(LIBRARY_TAG);
        }
    }
}

/// Whether the units alone show that the DWARF is of other code.
pub fn is_plainly_stale(layout: &Layout) -> bool {
    let misplaced = layout
        .dwarf()
        .and_then(|dwarf| placement::is_misplaced(&dwarf, layout));
    misplaced == Ok(true)
}

fn is_generated(frame: &Frame, column: u32, footprint: &dyn Fn() -> Footprint) -> bool {
    let mut toolchains = toolchain::ALL.iter();
    toolchains.any(|toolchain| toolchain.is_generated(&frame.symbol, frame.file, column, footprint))
}

fn read_every_unit(layout: &Layout) -> gimli::Result<()> {
    let dwarf = layout.dwarf()?;
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        dwarf.unit(header)?;
    }
    Ok(())
}

fn set_location<'c>(frame: &mut Frame<'c>, location: &Location<'c>) {
    frame.file = location.file.unwrap_or_default();
    frame.line = location.line.unwrap_or_default();
}

/// An installer that patches paths can cost a library the table of its files. The name of each unit
/// still tells whose code it is.
fn is_library_without_files(unit: UnitRef<DwarfReader>) -> bool {
    let program = unit.line_program.as_ref();
    program.is_some_and(|program| program.header().file_names().is_empty())
        && unit
            .name
            .is_some_and(|name| is_library_file(&name.to_string_lossy()))
}

fn ranges_of(unit: UnitRef<DwarfReader>, entry: UnitOffset) -> gimli::Result<Vec<gimli::Range>> {
    let mut all = Vec::new();
    let mut ranges = unit.die_ranges(&unit.entry(entry)?)?;
    while let Some(range) = ranges.next()? {
        all.push(range);
    }
    Ok(all)
}
