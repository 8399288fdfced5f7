//! Whether DWARF puts functions where the module has them.

use std::ops::Range;

use gimli::{AttributeValue, UnitRef};

use crate::module::{DwarfReader, Layout};

/// The most bytes that the length before a function's body can take.
const LENGTH_PREFIX_BYTES: u64 = 5;
/// A linker gives the functions that it has left out an address of zero, or one from here on.
const FIRST_TOMBSTONE: u64 = u32::MAX as u64 - 1;
/// DWARF is stale if more than one in this many of its stretches of code are misplaced.
const STALE_SHARE: usize = 10;

/// Whether much of the units' code neither starts nor ends with a function of the module. Only the
/// first entry of each unit is read.
pub fn is_misplaced(dwarf: &gimli::Dwarf<DwarfReader>, layout: &Layout) -> gimli::Result<bool> {
    let mut all = 0;
    let mut misplaced = 0;
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        let unit = dwarf.unit(header)?;
        if is_assembly(unit.unit_ref(dwarf))? {
            continue;
        }
        let mut ranges = dwarf.unit_ranges(&unit)?;
        while let Some(range) = ranges.next()? {
            if !is_left_out(range) {
                all += 1;
                misplaced += usize::from(!follows_functions(range, layout));
            }
        }
    }
    Ok(misplaced * STALE_SHARE > all)
}

/// wasm-opt brings all DWARF up to date but that of assembly code, which Emscripten has a little
/// of.
pub fn is_assembly(unit: UnitRef<DwarfReader>) -> gimli::Result<bool> {
    let root = unit.entry(unit.header.root_offset())?;
    let assembly = AttributeValue::Language(gimli::DW_LANG_Mips_Assembler);
    Ok(root.attr_value(gimli::DW_AT_language) == Some(assembly))
}

/// Whether a range is that of a function which is not in the module.
pub fn is_left_out(range: gimli::Range) -> bool {
    range.begin == 0 || range.begin >= FIRST_TOMBSTONE || range.begin >= range.end
}

fn follows_functions(range: gimli::Range, layout: &Layout) -> bool {
    let body_at = |address: u64| {
        let offset = layout.code_start.plus(u32::try_from(address).ok()?);
        let body = layout.body(layout.function_at(offset)?)?;
        let start = body.start.bytes_after(layout.code_start);
        Some(u64::from(start)..u64::from(start + body.byte_count()))
    };
    let starts_well = body_at(range.begin).is_some_and(|body| body.start == range.begin);
    let last_body = body_at(range.end.saturating_sub(2));
    starts_well || last_body.is_some_and(|body| range.end.abs_diff(body.end) <= 1)
}

/// Whether a function's `range`, which DWARF gave for `address`, is that of `body`.
///
/// Producers put a function's start at its length prefix, at its locals, or after them. A start at
/// the locals is proof enough. With any other, the ends must agree to within a byte.
pub fn range_matches_body(range: gimli::Range, address: u64, body: &Range<u64>) -> bool {
    if range.begin == body.start {
        return true;
    }
    let earliest_start = body.start.saturating_sub(LENGTH_PREFIX_BYTES);
    (earliest_start..=address).contains(&range.begin) && range.end.abs_diff(body.end) <= 1
}
