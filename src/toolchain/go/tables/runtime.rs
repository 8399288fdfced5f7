//! The functions of Go's collector, and the fields of its structs that we read.
//!
//! The fields move from version to version. So they are looked up by name, in the descriptors that
//! the runtime has of its own types.

use std::ops::Range;

use super::GoTables;
use super::image::Image;
use super::type_names::{NAME_OFFSET, TYPES_FIELD};
use crate::module::{FunctionIndex, Layout};

const POINTER_BYTES: usize = 8;
// The positions of fields in `moduledata`. Each range has its end in the next field.
const DATA_FIELD: usize = 26;
const ZEROED_DATA_FIELD: usize = 28;
const READ_ONLY_DATA_FIELD: usize = 39;

// Where the fields of a struct's descriptor are.
const KIND: usize = 23;
const FIELD_LIST: usize = 56;
const FIELD_COUNT: usize = 64;
const KIND_MASK: u8 = 0x1f;
const STRUCT_KIND: u8 = 25;
/// An entry of the list has the field's name, its type and its offset.
const FIELD_ENTRY_BYTES: usize = 24;
const OFFSET_IN_ENTRY: usize = 16;
const MOST_FIELDS: usize = 256;

pub struct Runtime {
    pub functions: CollectorFunctions,
    pub span: SpanFields,
    pub goroutine: GoroutineFields,
    pub deferred_call: DeferredCallFields,
    pub module_data: u64,
    /// The package variables that can hold pointers: those with initial values, and the rest.
    pub variables: [Range<u64>; 2],
    pub(super) read_only_data: usize,
}

pub struct CollectorFunctions {
    /// Is called once marking has ended.
    pub start_sweeping: FunctionIndex,
    pub sweep_span: FunctionIndex,
    /// Gives all ones if no span is left.
    pub sweep_any_span: FunctionIndex,
}

/// A span is a row of slots of one size.
pub struct SpanFields {
    pub start: u64,
    pub slot_count: u64,
    pub slot_bytes: u64,
    pub taken_bits: u64,
}

pub struct GoroutineFields {
    /// The address of the struct's own descriptor.
    pub descriptor: u32,
    /// The lowest address of the stack, and then its end.
    pub stack: u64,
    /// The stack pointer of a goroutine that waits, and then its program counter.
    pub saved_registers: u64,
    pub status: u64,
    pub deferred_calls: u64,
}

pub struct DeferredCallFields {
    pub function: u64,
    pub next: u64,
}

impl Runtime {
    pub fn find(tables: &GoTables, layout: &Layout) -> Option<Self> {
        let image = &tables.image;
        let module_data = tables.module_data?;
        // The maps of each frame's pointers lie with the trees.
        tables.inline_trees.as_ref()?;
        let function = |name| {
            let mut functions = layout.defined_functions();
            functions.find(|&function| tables.name(function) == Some(name))
        };
        let field = |position| image.u64_at(module_data + POINTER_BYTES * position);
        let range = |position| Some(field(position)? as u64..field(position + 1)? as u64);
        let types = image.u64_at(module_data + TYPES_FIELD)?;
        let span = Struct::find(image, types, "runtime.mspan")?;
        let goroutine = Struct::find(image, types, "runtime.g")?;
        let deferred_call = Struct::find(image, types, "runtime._defer")?;
        Some(Self {
            functions: CollectorFunctions {
                start_sweeping: function("runtime.gcSweep")?,
                sweep_span: function("runtime.(*sweepLocked).sweep")?,
                sweep_any_span: function("runtime.sweepone")?,
            },
            span: SpanFields {
                start: span.offset_of("startAddr")?,
                slot_count: span.offset_of("nelems")?,
                slot_bytes: span.offset_of("elemsize")?,
                taken_bits: span.offset_of("allocBits")?,
            },
            goroutine: GoroutineFields {
                descriptor: goroutine.descriptor as u32,
                stack: goroutine.offset_of("stack")?,
                saved_registers: goroutine.offset_of("sched")?,
                status: goroutine.offset_of("atomicstatus")?,
                deferred_calls: goroutine.offset_of("_defer")?,
            },
            deferred_call: DeferredCallFields {
                function: deferred_call.offset_of("fn")?,
                next: deferred_call.offset_of("link")?,
            },
            module_data: module_data as u64,
            variables: [range(DATA_FIELD)?, range(ZEROED_DATA_FIELD)?],
            read_only_data: field(READ_ONLY_DATA_FIELD)?,
        })
    }
}

struct Struct<'a> {
    image: &'a Image,
    descriptor: usize,
}

impl<'a> Struct<'a> {
    /// `types` is the address that the offsets of names count from.
    fn find(image: &'a Image, types: usize, name: &str) -> Option<Self> {
        // A name comes after its length and a byte of flags. A struct shares its pointer's.
        let stored = [&[name.len() as u8 + 1, b'*'], name.as_bytes()].concat();
        for length_address in image.find_all(&stored).filter(|&it| it > types) {
            let name_offset = ((length_address - 1 - types) as u32).to_le_bytes();
            let uses = image.find_all(&name_offset);
            let mut descriptors = uses.filter_map(|address| address.checked_sub(NAME_OFFSET));
            let is_struct = |&descriptor: &usize| {
                let kind = image.byte_at(descriptor + KIND).unwrap_or(0) & KIND_MASK;
                kind == STRUCT_KIND && descriptor.is_multiple_of(POINTER_BYTES)
            };
            if let Some(descriptor) = descriptors.find(is_struct) {
                return Some(Self { image, descriptor });
            }
        }
        None
    }

    fn offset_of(&self, field: &str) -> Option<u64> {
        let list = self.image.u32_at(self.descriptor + FIELD_LIST)?;
        let count = self.image.u64_at(self.descriptor + FIELD_COUNT)?;
        let mut entries = (0..count.min(MOST_FIELDS)).map(|it| list + it * FIELD_ENTRY_BYTES);
        let entry = entries.find(|&entry| self.name_of_entry(entry) == Some(field))?;
        Some(self.image.u32_at(entry + OFFSET_IN_ENTRY)? as u64)
    }

    fn name_of_entry(&self, entry: usize) -> Option<&str> {
        let mut address = self.image.u32_at(entry)? + 1;
        let length = self.image.read_varint(&mut address)?;
        self.image.text_in(address..address + length as usize)
    }
}
