//! Blocks and branches.

use wasmparser::BlockType;

use super::{Event, Execution, Label};
use crate::interpreter::Trap;
use crate::interpreter::program::Arity;

impl Execution<'_, '_> {
    fn arity_of(&self, ty: BlockType) -> Result<Arity, Trap> {
        match ty {
            BlockType::Empty => Ok(Arity::default()),
            BlockType::Type(_) => Ok(Arity {
                parameters: 0,
                results: 1,
            }),
            BlockType::FuncType(index) => self.instance.program.arity(index).ok_or(Trap),
        }
    }

    pub(super) fn open_block(&mut self, ty: BlockType, position: usize) -> Result<(), Trap> {
        let arity = self.arity_of(ty)?;
        let label = Label {
            position: self.frame().code.blocks[position].end as usize,
            is_loop: false,
            height: self.height_below(arity.parameters)?,
            values: arity.results,
        };
        self.frame().labels.push(label);
        Ok(())
    }

    pub(super) fn open_loop(&mut self, ty: BlockType, position: usize) -> Result<(), Trap> {
        let arity = self.arity_of(ty)?;
        let label = Label {
            position,
            is_loop: true,
            height: self.height_below(arity.parameters)?,
            values: arity.parameters,
        };
        self.frame().labels.push(label);
        Ok(())
    }

    pub(super) fn open_if(&mut self, ty: BlockType, position: usize) -> Result<(), Trap> {
        let condition = self.pop()?;
        self.open_block(ty, position)?;
        if condition == 0 {
            let frame = self.frame();
            let block = frame.code.blocks[position];
            frame.next = block.otherwise.map_or(block.end, |at| at + 1) as usize;
        }
        Ok(())
    }

    pub(super) fn close_block(&mut self) {
        let frame = self.frame();
        frame.labels.pop();
        if frame.labels.is_empty() {
            let has_result = frame.code.results > 0;
            let result = self.stack.last().filter(|_| has_result);
            let result = result.map_or(0, |&bits| bits as u32);
            self.record(Event::Leave { result });
            self.frames.pop();
        }
    }

    /// Goes to the `end` of a block, which then closes it, or to a `loop`, which opens it again.
    pub(super) fn branch(&mut self, depth: u32) -> Result<(), Trap> {
        let frame = self.frame();
        let outer_labels = frame.labels.len().checked_sub(depth as usize + 1);
        let outer_labels = outer_labels.ok_or(Trap)?;
        let label = frame.labels[outer_labels];
        frame.next = label.position;
        frame
            .labels
            .truncate(outer_labels + usize::from(!label.is_loop));
        self.keep_top(label.values, label.height)
    }

    pub(super) fn branch_out(&mut self) -> Result<(), Trap> {
        let open_blocks = self.frame().labels.len() - 1;
        self.branch(open_blocks as u32)
    }

    /// Drops the operands that lie between `height` and the top `values`.
    pub(super) fn keep_top(&mut self, values: usize, height: usize) -> Result<(), Trap> {
        let kept = self.height_below(values)?;
        if height > kept {
            return Err(Trap);
        }
        self.stack.drain(height..kept);
        Ok(())
    }
}
