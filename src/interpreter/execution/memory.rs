//! The instructions that use memory.

use wasmparser::Operator;

use super::{Event, Execution};
use crate::interpreter::access::{Access, Kind};
use crate::interpreter::{Bits, Trap};

/// How many bytes are filled or copied for one unit of fuel.
const BYTES_PER_FUEL: u64 = 64;
/// A guest that writes all over its memory is stopped here.
const MOST_BYTES_IN_USE: u64 = 256 << 20;

impl Execution<'_, '_> {
    pub(super) fn grow_memory(&mut self, more_pages: u64) {
        self.has_seen_memory_size |= self.frames.len() > 1;
        let before = self.instance.memory.grow(more_pages);
        self.stack.push(before.unwrap_or(u32::MAX.into()).into());
    }

    pub(super) fn access(&mut self, access: &Access) -> Result<(), Trap> {
        let width = access.width;
        match access.kind {
            Kind::Load(extend) => {
                let address = self.pop_address(access)?;
                let value = self.load(address, width)?;
                self.stack.push(extend(value));
            }
            Kind::Store => {
                let value = self.pop()?;
                let address = self.pop_address(access)?;
                self.store(address, width, value)?;
            }
            Kind::Update(combine) => {
                let operand = self.pop()?;
                let address = self.pop_address(access)?;
                let old = self.load(address, width)?;
                self.store(address, width, combine(old, operand))?;
                self.stack.push(old);
            }
            Kind::CompareAndExchange => {
                let replacement = self.pop()?;
                let expected = self.pop()?;
                let address = self.pop_address(access)?;
                let old = self.load(address, width)?;
                if old == expected {
                    self.store(address, width, replacement)?;
                }
                self.stack.push(old);
            }
        }
        Ok(())
    }

    fn pop_address(&mut self, access: &Access) -> Result<u64, Trap> {
        if access.memarg.memory != 0 {
            return Err(Trap);
        }
        let base = self.pop()? as u64;
        let address = base.checked_add(access.memarg.offset);
        address
            .filter(|&address| address >= self.limits.lowest_address)
            .ok_or(Trap)
    }

    fn load(&mut self, address: u64, width: usize) -> Result<Bits, Trap> {
        self.note_load(address, width as u64);
        self.instance.memory.load(address, width)
    }

    fn store(&mut self, address: u64, width: usize, value: Bits) -> Result<(), Trap> {
        self.note_store(address, width as u64)?;
        self.instance.memory.store(address, width, value)
    }

    /// Carries out `memory.fill`, `memory.copy` or `memory.init`.
    pub(super) fn write_range(&mut self, instruction: &Operator) -> Result<(), Trap> {
        let length = self.pop()? as u64;
        let source = self.pop()? as u64;
        let destination = self.pop()? as u64;
        if matches!(instruction, Operator::MemoryFill { .. }) {
            return self.fill(destination, source as u8, length);
        }
        self.burn(length / BYTES_PER_FUEL)?;
        let mut bytes = vec![0; length as usize];
        match *instruction {
            Operator::MemoryCopy { .. } => {
                self.note_load(source, length);
                self.instance.memory.read(source, &mut bytes)?;
            }
            Operator::MemoryInit { data_index, .. } => {
                let segments = &self.instance.program.data;
                let data = segments.get(data_index as usize).ok_or(Trap)?.data;
                let from_source = data.get(source as usize..).ok_or(Trap)?;
                bytes.copy_from_slice(from_source.get(..length as usize).ok_or(Trap)?);
            }
            _ => {}
        }
        self.note_store(destination, length)?;
        self.instance.memory.write(destination, &bytes)
    }

    pub(super) fn fill(&mut self, address: u64, byte: u8, length: u64) -> Result<(), Trap> {
        self.burn(length / BYTES_PER_FUEL)?;
        self.note_store(address, length)?;
        self.instance.memory.fill(address, length as usize, byte)
    }

    fn note_load(&mut self, address: u64, length: u64) {
        self.record(Event::Load {
            address: address as u32,
            length: length as u32,
        });
    }

    fn note_store(&mut self, address: u64, length: u64) -> Result<(), Trap> {
        if self.instance.memory.bytes_in_use() > MOST_BYTES_IN_USE {
            return Err(Trap);
        }
        self.fuel_at_store = self.limits.fuel;
        self.record(Event::Store {
            address: address as u32,
            length: length as u32,
        });
        Ok(())
    }
}
