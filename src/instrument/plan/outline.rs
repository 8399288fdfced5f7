//! Reads the functions that are copied and not parsed.
//!
//! Most functions change only around their calls. Turning them into walrus's trees and back takes
//! most of a rewriting's time, and 30 times their size in memory. So one pass over their bytes notes
//! the few instructions that matter, and the rest is later copied as it is.

use rayon::prelude::*;
use walrus::TypeId;
use wasmparser::{BinaryReader, BlockType, FunctionBody, HeapType, Operator, ValType};

use crate::module::{FunctionIndex, Layout, MOST_LOCALS, OriginalOffset};

/// The first byte of all of wasm-gc's instructions.
const GC_PREFIX: u8 = 0xfb;

/// The functions of a module that are copied. The default has none.
#[derive(Default)]
pub struct Outlines {
    by_function: Vec<Option<Outline>>,
    /// Walrus's id for each index of a type, once the module is parsed.
    pub types: Vec<TypeId>,
}

#[derive(Default)]
pub struct Outline {
    /// Its parameters included.
    pub local_count: u32,
    pub first_instruction: OriginalOffset,
    /// In the order of the code.
    pub landmarks: Vec<Landmark>,
    pub handlers: Option<Handlers>,
    pub reads_memory_size: bool,
}

/// The two generations of exception handling.
#[derive(Clone, Copy, PartialEq)]
pub enum Handlers {
    TryTable,
    Legacy,
}

/// An instruction that may have to change, or to have code put around it.
#[derive(Clone, Copy)]
pub struct Landmark {
    pub offset: OriginalOffset,
    /// In bytes. That of a block ends with its type.
    pub length: u8,
    pub in_loop: bool,
    pub kind: LandmarkKind,
}

#[derive(Clone, Copy)]
pub enum LandmarkKind {
    Call(FunctionIndex),
    IndirectCall { type_index: u32, table: u32 },
    BlockOfType(u32),
    GlobalSet(u32),
    MemoryGrow,
}

impl Outlines {
    /// Reads each function that can be copied. The module must be valid.
    pub fn read(layout: &Layout) -> Self {
        // The memory that threads are given is imported, and would move any that the module defines.
        if layout.memories.len() > 1 {
            return Self::default();
        }
        let functions = (0..layout.function_count()).into_par_iter();
        let outlines = functions.map(|function| Outline::read(layout, FunctionIndex(function)));
        Self {
            by_function: outlines.collect(),
            types: Vec::new(),
        }
    }

    /// Has functions parsed after all, since a pass is to edit them.
    pub fn remove(&mut self, functions: impl IntoIterator<Item = FunctionIndex>) {
        for function in functions {
            if let Some(outline) = self.by_function.get_mut(function.index()) {
                *outline = None;
            }
        }
    }

    pub fn get(&self, function: FunctionIndex) -> Option<&Outline> {
        self.by_function.get(function.index())?.as_ref()
    }

    pub fn iter(&self) -> impl Iterator<Item = (FunctionIndex, &Outline)> {
        let all = (0..).map(FunctionIndex).zip(&self.by_function);
        all.filter_map(|(function, outline)| Some((function, outline.as_ref()?)))
    }
}

impl Outline {
    /// Gives nothing for an import, or for a function that only walrus can rewrite.
    fn read(layout: &Layout, function: FunctionIndex) -> Option<Self> {
        let range = layout.body(function)?;
        let bytes = &layout.bytes[range.start.index()..range.end.index()];
        let body = FunctionBody::new(BinaryReader::new(bytes, range.start.index()));
        let parameters = layout.signature(function)?.params().len() as u32;
        let mut instructions = body.get_operators_reader().ok()?;
        let mut outline = Self {
            local_count: parameters + declared_locals(&body)?,
            first_instruction: OriginalOffset(instructions.original_position() as u32),
            ..Self::default()
        };
        let mut nesting = Nesting::default();
        while !instructions.eof() {
            let start = instructions.original_position();
            let Ok(instruction) = &instructions.read() else {
                return None;
            };
            if layout.bytes[start] == GC_PREFIX || needs_walrus(instruction) {
                return None;
            }
            outline.note(instruction);
            nesting.follow(instruction);
            if let Some(kind) = landmark_kind(instruction) {
                let end = match kind {
                    LandmarkKind::BlockOfType(_) => end_of_block_type(layout.bytes, start)?,
                    _ => instructions.original_position(),
                };
                outline.landmarks.push(Landmark {
                    offset: OriginalOffset(start as u32),
                    length: (end - start) as u8,
                    in_loop: nesting.outermost_loop.is_some(),
                    kind,
                });
            }
        }
        // One more local of ours must not cross the limit unnoticed.
        ((outline.local_count as usize) < MOST_LOCALS).then_some(outline)
    }

    fn note(&mut self, instruction: &Operator) {
        match instruction {
            Operator::MemorySize { .. } => self.reads_memory_size = true,
            Operator::TryTable { .. } => self.handlers = Some(Handlers::TryTable),
            Operator::Try { .. } => self.handlers = Some(Handlers::Legacy),
            _ => {}
        }
    }
}

#[derive(Default)]
struct Nesting {
    depth: i32,
    /// The depth inside it.
    outermost_loop: Option<i32>,
}

impl Nesting {
    fn follow(&mut self, instruction: &Operator) {
        if block_type(instruction).is_some() {
            self.depth += 1;
            if matches!(instruction, Operator::Loop { .. }) {
                self.outermost_loop.get_or_insert(self.depth);
            }
        } else if matches!(instruction, Operator::End | Operator::Delegate { .. }) {
            self.outermost_loop.take_if(|depth| *depth == self.depth);
            self.depth -= 1;
        }
    }
}

/// Gives nothing if the type of any has an index.
fn declared_locals(body: &FunctionBody) -> Option<u32> {
    let mut total: u32 = 0;
    for group in body.get_locals_reader().ok()? {
        let (count, _) = group.ok().filter(|&(_, ty)| !has_type_index(ty))?;
        total += count;
    }
    Some(total)
}

fn landmark_kind(instruction: &Operator) -> Option<LandmarkKind> {
    Some(match *instruction {
        Operator::Call { function_index } => LandmarkKind::Call(FunctionIndex(function_index)),
        Operator::CallIndirect {
            type_index,
            table_index: table,
        } => LandmarkKind::IndirectCall { type_index, table },
        Operator::GlobalSet { global_index } => LandmarkKind::GlobalSet(global_index),
        Operator::MemoryGrow { .. } => LandmarkKind::MemoryGrow,
        _ => match block_type(instruction)? {
            BlockType::FuncType(index) => LandmarkKind::BlockOfType(index),
            BlockType::Empty | BlockType::Type(_) => return None,
        },
    })
}

fn block_type(instruction: &Operator) -> Option<BlockType> {
    match instruction {
        Operator::Block { blockty }
        | Operator::Loop { blockty }
        | Operator::If { blockty }
        | Operator::Try { blockty } => Some(*blockty),
        Operator::TryTable { try_table } => Some(try_table.ty),
        _ => None,
    }
}

fn end_of_block_type(module: &[u8], opcode: usize) -> Option<usize> {
    let mut reader = BinaryReader::new(&module[opcode + 1..], opcode + 1);
    reader.read_var_s33().ok()?;
    Some(reader.original_position())
}

/// The rare instructions that name a type or a segment, that leave the function, or for which walrus
/// must declare something.
fn needs_walrus(instruction: &Operator) -> bool {
    use Operator::*;
    match instruction {
        ReturnCall { .. } | ReturnCallIndirect { .. } | ReturnCallRef { .. } => true,
        CallRef { .. } | RefFunc { .. } | TypedSelectMulti { .. } => true,
        MemoryInit { .. } | DataDrop { .. } | TableInit { .. } | ElemDrop { .. } => true,
        RefNull { hty } => !matches!(hty, HeapType::Abstract { .. }),
        TypedSelect { ty } => has_type_index(*ty),
        ContNew { .. } | ContBind { .. } | Suspend { .. } | Switch { .. } => true,
        Resume { .. } | ResumeThrow { .. } | ResumeThrowRef { .. } => true,
        _ => matches!(block_type(instruction), Some(BlockType::Type(ty)) if has_type_index(ty)),
    }
}

fn has_type_index(ty: ValType) -> bool {
    ty.as_reference_type()
        .is_some_and(|reference| reference.type_index().is_some())
}
