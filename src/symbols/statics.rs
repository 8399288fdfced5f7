//! The static variables that DWARF knows, by address.

use gimli::{AttributeValue, Operation, UnitOffset, UnitRef};

use super::demangle;
use super::dwarf::{Reader, sections};
use crate::module::Layout;

const DEEPEST_TYPE: usize = 32;

pub struct Static {
    pub address: u64,
    /// None if its type does not say.
    pub size: Option<u64>,
    pub name: String,
}

/// In the order of their addresses. Damaged DWARF gives those that come before the damage.
pub fn statics(layout: &Layout) -> Vec<Static> {
    let mut statics = Vec::new();
    _ = collect(layout, &mut statics);
    statics.sort_by_key(|variable| variable.address);
    statics.dedup_by_key(|variable| variable.address);
    statics
}

fn collect(layout: &Layout, statics: &mut Vec<Static>) -> gimli::Result<()> {
    let dwarf = sections(layout)?;
    let mut units = dwarf.units();
    while let Some(header) = units.next()? {
        let unit = dwarf.unit(header)?;
        let unit = unit.unit_ref(&dwarf);
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            if entry.tag() == gimli::DW_TAG_variable
                && let Some(AttributeValue::Exprloc(location)) =
                    entry.attr_value(gimli::DW_AT_location)
            {
                statics.extend(
                    variable(unit, entry.offset(), location)
                        .into_iter()
                        .flatten(),
                );
            }
        }
    }
    Ok(())
}

/// An optimiser may split a variable into pieces, each with an address of its own.
fn variable<'a>(
    unit: UnitRef<Reader<'a>>,
    entry: UnitOffset,
    location: gimli::Expression<Reader<'a>>,
) -> Option<Vec<Static>> {
    let (mut operations, mut pieces, mut address) =
        (location.operations(unit.encoding()), Vec::new(), None);
    // A thread-local variable adds its address to a base, which is zero where there are no threads.
    while let Ok(Some(operation)) = operations.next() {
        match operation {
            Operation::Address { address: found } => address = address.or(Some(found)),
            Operation::AddressIndex { index } => address = address.or(unit.address(index).ok()),
            Operation::Piece { size_in_bits, .. } => {
                pieces.extend(address.take().map(|at| (at, Some(size_in_bits / 8))))
            }
            _ => {}
        }
    }
    pieces.extend(address.map(|address| (address, None)));
    pieces.first()?;
    // A C++ member is declared apart from its definition.
    let own = |entry, name| unit.entry(entry).ok()?.attr_value(name);
    let attribute = |name| {
        own(entry, name).or_else(|| own(reference(own(entry, gimli::DW_AT_specification)?)?, name))
    };
    let name = unit
        .attr_string(attribute(gimli::DW_AT_linkage_name).or_else(|| attribute(gimli::DW_AT_name))?)
        .ok()?;
    let size = attribute(gimli::DW_AT_type)
        .and_then(reference)
        .and_then(|ty| size_of(unit, ty, 0));
    let name = demangle(&name.to_string_lossy()).into_owned();
    Some(
        pieces
            .into_iter()
            .map(|(address, own)| Static {
                address,
                size: own.or(size),
                name: name.clone(),
            })
            .collect(),
    )
}

fn reference(value: AttributeValue<Reader>) -> Option<UnitOffset> {
    if let AttributeValue::UnitRef(offset) = value {
        Some(offset)
    } else {
        None
    }
}

fn size_of(unit: UnitRef<Reader>, ty: UnitOffset, depth: usize) -> Option<u64> {
    let entry = unit.entry(ty).ok().filter(|_| depth < DEEPEST_TYPE)?;
    if let Some(size) = entry.attr_value(gimli::DW_AT_byte_size) {
        return size.udata_value();
    }
    if [gimli::DW_TAG_pointer_type, gimli::DW_TAG_reference_type].contains(&entry.tag()) {
        return Some(unit.encoding().address_size.into());
    }
    let mut size = size_of(
        unit,
        reference(entry.attr_value(gimli::DW_AT_type)?)?,
        depth + 1,
    )?;
    if entry.tag() == gimli::DW_TAG_array_type {
        let mut tree = unit.entries_tree(Some(ty)).ok()?;
        let mut dimensions = tree.root().ok()?.children();
        while let Some(dimension) = dimensions.next().ok()? {
            size = size.checked_mul(
                dimension
                    .entry()
                    .attr_value(gimli::DW_AT_count)?
                    .udata_value()?,
            )?;
        }
    }
    Some(size)
}
