//! The events that say which blocks the host holds, and those of tasks that wait for it.

use super::Recorder;
use crate::wire::decode::{ImportCall, ObjectNotice, StackChange};

impl Recorder {
    /// An address outside every block is a plain number, or leads to static data or the stack.
    pub(super) fn object_notice(&mut self, notice: ObjectNotice) {
        let objects = self.aggregators.objects.get_or_insert_default();
        match notice {
            ObjectNotice::Made { address, class } => {
                if let Some(block) = self.heap.block_around(address)
                    && let Some(&class) = self.log.classes.get(class.0 as usize)
                {
                    objects.make(block, class);
                }
            }
            ObjectNotice::HandedOver { address } => {
                if let Some(block) = self.heap.block_around(address) {
                    objects.hand_over(block);
                }
            }
            ObjectNotice::TakenBack { address } => {
                if let Some(block) = self.heap.block_around(address) {
                    objects.take_back(block);
                }
            }
            ObjectNotice::Finalizer { is_running } => {
                objects.figures.are_watched = true;
                objects.is_in_finalizer = is_running;
                self.log.is_in_finalizer = is_running;
            }
        }
    }

    pub(super) fn suspend_task(&mut self, call: ImportCall) {
        let frames = self.log.cursor.frame_words();
        self.log.suspended_stacks.insert(call, frames);
    }

    pub(super) fn resume_task(&mut self, call: ImportCall) {
        let Some(frames) = self.log.suspended_stacks.remove(&call) else {
            return;
        };
        let stack = StackChange {
            depth: frames.len(),
            frames: &frames,
        };
        // These frames have been followed before, so they cannot be refused.
        _ = self.context_of_report(stack);
    }
}
