//! The static variables that DWARF knows, by address.

use gimli::{AttributeValue, DwAt, Expression, Operation, UnitOffset, UnitRef};

use super::demangle::demangle;
use super::dwarf::{SplitUnits, is_plainly_stale};
use crate::module::{DwarfReader as Reader, Layout};

/// How many typedefs, qualifiers and arrays are followed for a size. Damaged types may form a loop.
const DEEPEST_TYPE: usize = 32;

/// A static variable, or one piece of a variable that an optimiser has split.
pub struct Static {
    /// Where it lies in linear memory.
    pub address: u64,
    /// In bytes. None if its type does not say.
    pub size: Option<u64>,
    /// The variable's readable name.
    pub name: String,
}

impl Static {
    /// The one of `variables`, which are sorted, that an address lies in. A variable of unknown size
    /// has only its own address.
    pub fn covering(variables: &[Self], address: u64) -> Option<&Self> {
        let after = variables.partition_point(|variable| variable.address <= address);
        let variable = variables[..after].last()?;
        (address - variable.address < variable.size.unwrap_or(1)).then_some(variable)
    }
}

/// A stretch of memory that holds all of a variable or a part of it.
struct Piece {
    address: u64,
    /// In bytes. None if the variable's type is to give it.
    size: Option<u64>,
}

/// A module's static variables in the order of their addresses, with one for each address.
pub fn statics(layout: &Layout) -> Vec<Static> {
    let mut statics = Vec::new();
    if is_plainly_stale(layout) {
        return statics;
    }
    // Damaged DWARF still gives the variables that come before the damage.
    _ = add_all_variables(layout, &mut statics);
    statics.sort_by_key(|variable| variable.address);
    statics.dedup_by_key(|variable| variable.address);
    statics
}

fn add_all_variables(layout: &Layout, statics: &mut Vec<Static>) -> gimli::Result<()> {
    let dwarf = layout.dwarf()?;
    let split_units = SplitUnits::new(layout);
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        let unit = dwarf.unit(header)?;
        if let Some(split) = unit.dwo_id.and_then(|id| split_units.find(id, &dwarf))
            && let Some(header) = split.units().next()?
        {
            let mut whole = split.unit(header)?;
            whole.copy_relocated_attributes(&unit);
            add_variables_of(whole.unit_ref(&split), statics)?;
        } else {
            add_variables_of(unit.unit_ref(&dwarf), statics)?;
        }
    }
    Ok(())
}

fn add_variables_of(unit: UnitRef<Reader>, statics: &mut Vec<Static>) -> gimli::Result<()> {
    let mut entries = unit.entries();
    while let Some(entry) = entries.next_dfs()? {
        if entry.tag() == gimli::DW_TAG_variable
            && let Some(AttributeValue::Exprloc(location)) = entry.attr_value(gimli::DW_AT_location)
        {
            add_variable(unit, entry.offset(), location, statics);
        }
    }
    Ok(())
}

/// Adds nothing for a variable that has no name, or no fixed address, as a local has none.
fn add_variable<'a>(
    unit: UnitRef<Reader<'a>>,
    variable: UnitOffset,
    location: Expression<Reader<'a>>,
    statics: &mut Vec<Static>,
) {
    let pieces = pieces_of(unit, location);
    if pieces.is_empty() {
        return;
    }
    let Some(name) = readable_name(unit, variable) else {
        return;
    };
    let whole_size = size_of_variable(unit, variable);
    for piece in pieces {
        statics.push(Static {
            address: piece.address,
            size: piece.size.or(whole_size),
            name: name.clone(),
        });
    }
}

/// Reads the fixed addresses out of a location, without evaluating it. For example,
/// `addr 1024, piece 4, addr 2048, piece 8` gives two pieces, and `addr 1024` alone gives one.
///
/// Only the first address of a piece counts, and all arithmetic is passed over. A thread-local
/// variable adds its address to a base, which is zero where there are no threads.
fn pieces_of<'a>(unit: UnitRef<Reader<'a>>, location: Expression<Reader<'a>>) -> Vec<Piece> {
    let mut pieces = Vec::new();
    let mut pending_address = None;
    let mut operations = location.operations(unit.encoding());
    while let Ok(Some(operation)) = operations.next() {
        match operation {
            Operation::Address { address } if pending_address.is_none() => {
                pending_address = Some(address);
            }
            Operation::AddressIndex { index } if pending_address.is_none() => {
                pending_address = unit.address(index).ok();
            }
            Operation::Piece { size_in_bits, .. } => {
                if let Some(address) = pending_address.take() {
                    let size = Some(size_in_bits / 8);
                    pieces.push(Piece { address, size });
                }
            }
            _ => {}
        }
    }
    if let Some(address) = pending_address {
        pieces.push(Piece {
            address,
            size: None,
        });
    }
    pieces
}

/// Prefers the linkage name, which has the variable's whole path.
fn readable_name(unit: UnitRef<Reader>, variable: UnitOffset) -> Option<String> {
    let attribute = variable_attribute(unit, variable, gimli::DW_AT_linkage_name)
        .or_else(|| variable_attribute(unit, variable, gimli::DW_AT_name))?;
    let symbol = unit.attr_string(attribute).ok()?;
    Some(demangle(&symbol.to_string_lossy()).into_owned())
}

fn size_of_variable(unit: UnitRef<Reader>, variable: UnitOffset) -> Option<u64> {
    let ty = referenced_entry(variable_attribute(unit, variable, gimli::DW_AT_type)?)?;
    size_of_type(unit, ty, 0)
}

/// An attribute of a variable's definition, or else of its declaration. A static member of a C++
/// class has the two apart.
fn variable_attribute<'a>(
    unit: UnitRef<Reader<'a>>,
    variable: UnitOffset,
    name: DwAt,
) -> Option<AttributeValue<Reader<'a>>> {
    let definition = unit.entry(variable).ok()?;
    if let Some(value) = definition.attr_value(name) {
        return Some(value);
    }
    let declaration = referenced_entry(definition.attr_value(gimli::DW_AT_specification)?)?;
    unit.entry(declaration).ok()?.attr_value(name)
}

/// The entry that an attribute points to, if it is in the attribute's own unit.
fn referenced_entry(value: AttributeValue<Reader>) -> Option<UnitOffset> {
    match value {
        AttributeValue::UnitRef(entry) => Some(entry),
        _ => None,
    }
}

/// The size in bytes. `depth` is how many types have been followed to reach `ty`.
fn size_of_type(unit: UnitRef<Reader>, ty: UnitOffset, depth: usize) -> Option<u64> {
    if depth >= DEEPEST_TYPE {
        return None;
    }
    let entry = unit.entry(ty).ok()?;
    if let Some(size) = entry.attr_value(gimli::DW_AT_byte_size) {
        return size.udata_value();
    }
    let tag = entry.tag();
    if tag == gimli::DW_TAG_pointer_type || tag == gimli::DW_TAG_reference_type {
        return Some(unit.encoding().address_size.into());
    }
    // What is left is an array of another type, or another type under a new name or a qualifier.
    let inner_type = referenced_entry(entry.attr_value(gimli::DW_AT_type)?)?;
    let inner_size = size_of_type(unit, inner_type, depth + 1)?;
    if tag == gimli::DW_TAG_array_type {
        size_of_array(unit, ty, inner_size)
    } else {
        Some(inner_size)
    }
}

/// The entry of an array type has a child for each dimension, which gives its length.
fn size_of_array(unit: UnitRef<Reader>, array: UnitOffset, element_size: u64) -> Option<u64> {
    let mut size = element_size;
    let mut tree = unit.entries_tree(Some(array)).ok()?;
    let mut dimensions = tree.root().ok()?.children();
    while let Some(dimension) = dimensions.next().ok()? {
        let length = dimension.entry().attr_value(gimli::DW_AT_count)?;
        size = size.checked_mul(length.udata_value()?)?;
    }
    Some(size)
}
