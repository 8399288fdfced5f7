//! Finds where the data of a threaded module goes.
//!
//! Each thread would write active segments again. So a linker makes them passive, and has the start
//! function copy them once.

use wasmparser::Operator;

use super::Layout;

impl Layout<'_> {
    /// Code that cannot be read leaves the remaining segments without an address.
    pub(super) fn place_passive_segments(&mut self) -> Option<()> {
        let instructions = self.instructions(self.body(self.start?)?.start)?;
        // The top of the operand stack, as far as it is made of constants.
        let mut constants = Vec::new();
        for instruction in instructions {
            match instruction.ok()? {
                Operator::I32Const { value } => constants.push(u64::from(value as u32)),
                Operator::I64Const { value } => constants.push(value as u64),
                // The address of the thread-local data is kept on the way.
                Operator::GlobalSet { .. } => _ = constants.pop(),
                Operator::MemoryInit { data_index, mem: 0 } => {
                    let segment = self.data_segments.get_mut(data_index as usize)?;
                    if let [.., address, 0, length] = constants[..]
                        && length == segment.bytes.len() as u64
                    {
                        segment.address = Some(address);
                    }
                    constants.clear();
                }
                _ => constants.clear(),
            }
        }
        Some(())
    }
}
