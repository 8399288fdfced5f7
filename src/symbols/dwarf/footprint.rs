//! Where one copy of a function lies in its source, down to the column.

use std::collections::BTreeSet;
use std::ops::Range;

use addr2line::{Context, Location};
use gimli::{AttributeValue, UnitOffset, UnitRef};
use rustc_hash::FxHashSet;

use crate::module::DwarfReader;
use crate::toolchain::{Footprint, SourcePlace};

/// How many links are followed to a function's declaration. Damaged ones may form a loop.
const MOST_LINKS: usize = 4;

/// The footprint of `function`, which is a subprogram or an inlined copy of one in `unit`.
pub fn of<'a>(
    context: &Context<DwarfReader<'a>>,
    unit: UnitRef<DwarfReader<'a>>,
    function: UnitOffset,
) -> gimli::Result<Footprint> {
    let entry = unit.entry(function)?;
    let mut places = BTreeSet::new();
    let mut first_line = None;
    let mut inlined_callees = FxHashSet::default();
    let mut ranges = unit.die_ranges(&entry)?;
    while let Some(range) = ranges.next()? {
        for (address, _, _) in context.find_location_range(range.begin, range.end)? {
            let Some(row) = row_at(context, address, function)? else {
                continue;
            };
            inlined_callees.extend(row.inlined_callee);
            first_line.get_or_insert(row.place.line);
            // A function's prologue has no column.
            if row.place.column != 0 {
                places.insert(row.place);
            }
        }
    }
    let is_inlined = entry.tag() == gimli::DW_TAG_inlined_subroutine;
    let prologue_line = first_line.filter(|_| !is_inlined);
    Ok(Footprint {
        places,
        declaration_line: declaration_line(unit, function).or(prologue_line),
        inlined_calls: inlined_callees.len(),
    })
}

/// The footprint of the function at `addresses`. A build with line tables alone has no entry for a
/// function into which nothing was inlined.
pub fn of_lines(context: &Context<DwarfReader>, addresses: Range<u64>) -> gimli::Result<Footprint> {
    let rows = context.find_location_range(addresses.start, addresses.end)?;
    let places: Vec<_> = rows.filter_map(|(_, _, row)| place_of(&row)).collect();
    Ok(Footprint {
        declaration_line: places.first().map(|prologue| prologue.line),
        places: places
            .into_iter()
            .filter(|place| place.column != 0)
            .collect(),
        inlined_calls: 0,
    })
}

/// An instruction, as one of the functions at it sees it.
struct Row {
    place: SourcePlace,
    /// The function that it is in, if that was inlined at `place`.
    inlined_callee: Option<UnitOffset>,
}

/// None if the instruction has no line in `function`.
fn row_at(
    context: &Context<DwarfReader>,
    address: u64,
    function: UnitOffset,
) -> gimli::Result<Option<Row>> {
    let mut inlined_callee = None;
    // Whoever found `function` has had its unit loaded.
    let mut frames = context.find_frames(address).skip_all_loads()?;
    while let Some(frame) = frames.next()? {
        if frame.dw_die_offset == Some(function) {
            let place = frame.location.as_ref().and_then(place_of);
            return Ok(place.map(|place| Row {
                place,
                inlined_callee,
            }));
        }
        inlined_callee = frame.dw_die_offset;
    }
    Ok(None)
}

fn place_of(location: &Location) -> Option<SourcePlace> {
    Some(SourcePlace {
        line: location.line.filter(|&line| line != 0)?,
        column: location.column.unwrap_or(0),
    })
}

fn declaration_line(unit: UnitRef<DwarfReader>, mut function: UnitOffset) -> Option<u32> {
    for _ in 0..MOST_LINKS {
        let entry = unit.entry(function).ok()?;
        if let Some(line) = entry.attr_value(gimli::DW_AT_decl_line) {
            return u32::try_from(line.udata_value()?).ok();
        }
        let link = entry
            .attr_value(gimli::DW_AT_abstract_origin)
            .or_else(|| entry.attr_value(gimli::DW_AT_specification))?;
        let AttributeValue::UnitRef(origin) = link else {
            return None;
        };
        function = origin;
    }
    None
}
