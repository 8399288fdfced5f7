//! The memory and the globals of one instance. A clone is a snapshot, and is cheap.

use wasmparser::DataKind;

use super::memory::{Memory, PAGE_BYTES};
use super::program::Program;
use super::{Bits, Trap};
use crate::module::FunctionIndex;

/// The memory starts this much larger than the module asks. An allocator that would have the host
/// grow it, through an import that does nothing here, then has no need to.
const SPARE_PAGES: u64 = 4096;

#[derive(Clone)]
pub struct Instance<'a> {
    pub(super) program: &'a Program<'a>,
    pub(super) memory: Memory,
    pub(super) globals: Vec<Bits>,
}

impl<'a> Instance<'a> {
    /// An instance with its data in place. Its start function has not run.
    pub fn new(program: &'a Program<'a>) -> Result<Self, Trap> {
        let declared = program.layout.memories.first().ok_or(Trap)?.initial;
        let needed = declared.max(program.heap_base / PAGE_BYTES);
        let mut memory = Memory::new(needed.saturating_add(SPARE_PAGES));
        for segment in &program.data {
            if let DataKind::Active {
                memory_index: 0,
                offset_expr,
            } = &segment.kind
            {
                memory.write(program.evaluate(offset_expr) as u64, segment.data)?;
            }
        }
        Ok(Self {
            program,
            memory,
            globals: program
                .globals
                .iter()
                .map(|global| global.initial)
                .collect(),
        })
    }

    /// The function that an engine runs as it makes an instance, if the module has one.
    pub fn start_function(&self) -> Option<FunctionIndex> {
        self.program.start
    }

    /// What `memory.size` gives.
    pub fn pages(&self) -> u32 {
        self.memory.pages() as u32
    }

    pub fn read(&self, address: u32, length: u32) -> Result<Vec<u8>, Trap> {
        let mut bytes = vec![0; length as usize];
        self.memory.read(address.into(), &mut bytes)?;
        Ok(bytes)
    }

    pub fn write(&mut self, address: u32, bytes: &[u8]) -> Result<(), Trap> {
        self.memory.write(address.into(), bytes)
    }

    /// The lowest 32 bits of each global, by index.
    pub fn globals(&self) -> Vec<u32> {
        self.globals.iter().map(|&bits| bits as u32).collect()
    }
}
