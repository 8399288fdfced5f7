//! Keeps walrus from merging wasm-gc types that only look alike.
//!
//! Walrus merges a type that is in no recursion group with any type of the same form. If that other
//! type is in a group, the two are distinct, and merging them changes the module. A group of one
//! type means the same as the bare type, and walrus leaves it alone. So `(type $a (struct))` is
//! written as `(rec (type $a (struct)))` before walrus reads it.

use wasm_encoder::SectionId;
use wasmparser::{BinaryReader, CompositeInnerType, SubType, TypeSectionReader, ValType};

use super::section::Section;

/// The opcode of a recursion group, and its count of types.
const GROUP_OF_ONE: [u8; 2] = [0x4e, 1];

/// A copy of the module in which each bare type is a recursion group of one. None if the module has
/// no groups and only plain function types, which are safe to merge.
pub fn spell_out_type_groups(module: &[u8]) -> Option<Vec<u8>> {
    let section = Section::with_id(module, SectionId::Type)?;
    let old = &section.contents;
    let groups = TypeSectionReader::new(BinaryReader::new(&module[old.clone()], old.start)).ok()?;

    let mut contents = Vec::new();
    let mut copied_up_to = old.start;
    let mut is_needed = false;
    for (group_start, group) in groups.into_iter_with_offsets().flatten() {
        contents.extend(&module[copied_up_to..group_start]);
        copied_up_to = group_start;
        if group.is_explicit_rec_group() {
            is_needed = true;
        } else {
            is_needed |= !group.types().all(is_plain_function);
            contents.extend(GROUP_OF_ONE);
        }
    }
    if !is_needed {
        return None;
    }
    contents.extend(&module[copied_up_to..old.end]);
    Some(section.replace_contents(module, &contents))
}

/// Whether a type is that of a function whose parameters and results refer to no other type.
fn is_plain_function(ty: &SubType) -> bool {
    let CompositeInnerType::Func(function) = &ty.composite_type.inner else {
        return false;
    };
    let mut values = function.params().iter().chain(function.results());
    !values.any(refers_to_defined_type)
}

fn refers_to_defined_type(value: &ValType) -> bool {
    value
        .as_reference_type()
        .is_some_and(|reference| reference.is_concrete_type_ref())
}
