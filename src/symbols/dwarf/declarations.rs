//! Reads what DWARF declares of a function, beyond its symbol.

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use gimli::{AttributeValue, DebugInfoOffset, DwAt, Unit, UnitHeader, UnitOffset, UnitRef};
use rustc_hash::FxHashMap;

use crate::module::DwarfReader;

/// An inlined copy leads to its origin, and that to its declaration. Damaged DWARF can go round.
const MOST_HOPS: usize = 8;

/// Follows references between entries, which after link-time optimisation lead into other units.
#[derive(Default)]
pub struct Declarations<'a> {
    headers: OnceCell<Vec<UnitHeader<DwarfReader<'a>>>>,
    /// By position among the headers.
    units: RefCell<FxHashMap<usize, Arc<Unit<DwarfReader<'a>>>>>,
}

impl<'a> Declarations<'a> {
    /// The name of an entry, after following each of the `references` in turn.
    pub fn name(
        &self,
        unit: UnitRef<DwarfReader<'a>>,
        entry: UnitOffset,
        references: &[DwAt],
    ) -> Option<String> {
        self.name_within(MOST_HOPS, unit, entry, references)
    }

    /// The entry of a function's own parameter or variable, and not one of a call that is inlined.
    pub fn variable(
        &self,
        unit: UnitRef<DwarfReader<'a>>,
        function: UnitOffset,
        wanted: &str,
    ) -> Option<UnitOffset> {
        let mut scopes = vec![function];
        while let Some(scope) = scopes.pop() {
            let mut tree = unit.entries_tree(Some(scope)).ok()?;
            let mut children = tree.root().ok()?.children();
            while let Some(child) = children.next().ok()? {
                let offset = child.entry().offset();
                match child.entry().tag() {
                    gimli::DW_TAG_lexical_block => scopes.push(offset),
                    gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter
                        if self.name(unit, offset, &[]).as_deref() == Some(wanted) =>
                    {
                        return Some(offset);
                    }
                    _ => {}
                }
            }
        }
        None
    }

    fn name_within(
        &self,
        hops: usize,
        unit: UnitRef<DwarfReader<'a>>,
        offset: UnitOffset,
        references: &[DwAt],
    ) -> Option<String> {
        let hops = hops.checked_sub(1)?;
        let entry = unit.entry(offset).ok()?;
        let wanted = references.first().copied().unwrap_or(gimli::DW_AT_name);
        let (next, references) = match (entry.attr_value(wanted), references) {
            (Some(name), []) => {
                return Some(unit.attr_string(name).ok()?.to_string_lossy().into_owned());
            }
            (Some(reference), [_, rest @ ..]) => (reference, rest),
            (None, _) => {
                let origin = entry.attr_value(gimli::DW_AT_abstract_origin);
                let declaration = origin.or(entry.attr_value(gimli::DW_AT_specification));
                (declaration?, references)
            }
        };
        match next {
            AttributeValue::UnitRef(offset) => self.name_within(hops, unit, offset, references),
            AttributeValue::DebugInfoRef(offset) => {
                let other = self.unit_around(unit.dwarf, offset)?;
                let offset = offset.to_unit_offset(&other.header)?;
                self.name_within(hops, other.unit_ref(unit.dwarf), offset, references)
            }
            _ => None,
        }
    }

    fn unit_around(
        &self,
        dwarf: &gimli::Dwarf<DwarfReader<'a>>,
        offset: DebugInfoOffset,
    ) -> Option<Arc<Unit<DwarfReader<'a>>>> {
        let headers = self.headers.get_or_init(|| {
            let mut headers = dwarf.units();
            std::iter::from_fn(|| headers.next().ok()?).collect()
        });
        let after = headers.partition_point(|header| header.offset().0 <= offset.0);
        let position = after.checked_sub(1)?;
        let mut units = self.units.borrow_mut();
        if let Some(known) = units.get(&position) {
            return Some(Arc::clone(known));
        }
        let unit = Arc::new(dwarf.unit(headers[position]).ok()?);
        units.insert(position, Arc::clone(&unit));
        Some(unit)
    }
}
