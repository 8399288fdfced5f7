//! What each goroutine holds: the pointers in its frames, and those in its own struct.

use std::collections::BTreeMap;
use std::ops::Range;

use super::memory::{Memory, WORD_BYTES};
use crate::toolchain::go::tables::{FrameMaps, GoTables, PointerMap, Runtime, StackObject};
use crate::toolchain::go_packages::package_of;
use crate::toolchain::interface::{Contents, Root, Roots, TypedBlock};

const RUNNING: u32 = 2;
/// The statuses of a goroutine that has not begun, and the two of one that has ended.
const WITHOUT_FRAMES: [u32; 3] = [0, 6, 11];
/// The collector adds this to a status while it reads the stack.
const BEING_SCANNED: u32 = 0x1000;
/// The function at the end of every stack.
const LAST_FUNCTION: &str = "runtime.goexit";
const RUNTIMES_OWN: &str = "goroutines of the runtime";

/// Goroutines that run the same function are one root.
pub fn roots(
    tables: &GoTables,
    runtime: &Runtime,
    memory: Memory,
    blocks: &[TypedBlock],
    stack_pointer: u64,
) -> Roots {
    let mut roots = Roots::default();
    let mut by_name = BTreeMap::<String, Vec<u64>>::new();
    let goroutine = Contents::Type(runtime.goroutine.descriptor);
    for &block in blocks.iter().filter(|block| block.contents == goroutine) {
        let mut scan = StackScan::new(tables, runtime, memory, block.address);
        memory.visit_block(block, &mut |value| scan.found.push(value));
        scan.add_frames(stack_pointer);
        scan.add_deferred_calls();
        scan.add_reached_objects();
        roots.has_stale_words |= scan.has_stale_words;
        let name = match scan.outermost_function {
            Some(function) => format!("goroutine {function}"),
            None => RUNTIMES_OWN.to_owned(),
        };
        by_name.entry(name).or_default().extend(scan.found);
    }
    roots.named = Root::each_of(by_name);
    roots
}

#[derive(Clone, Copy)]
struct Frame {
    stack_pointer: u64,
    program_counter: u64,
}

struct StackScan<'a> {
    tables: &'a GoTables,
    runtime: &'a Runtime,
    memory: Memory<'a>,
    goroutine: u64,
    stack: Range<u64>,
    found: Vec<u64>,
    /// By address, those that no pointer has led to yet.
    objects: BTreeMap<u64, StackObject>,
    /// Of those that are not the runtime's.
    outermost_function: Option<&'a str>,
    has_stale_words: bool,
}

impl<'a> StackScan<'a> {
    fn new(tables: &'a GoTables, runtime: &'a Runtime, memory: Memory<'a>, goroutine: u64) -> Self {
        let bound = |offset| {
            let address = memory.word(goroutine + runtime.goroutine.stack + offset);
            address.unwrap_or(0).min(memory.0.len() as u64)
        };
        Self {
            tables,
            runtime,
            memory,
            goroutine,
            stack: bound(0)..bound(WORD_BYTES),
            found: Vec::new(),
            objects: BTreeMap::new(),
            outermost_function: None,
            has_stale_words: false,
        }
    }

    fn field(&self, offset: u64) -> u64 {
        self.memory.word(self.goroutine + offset).unwrap_or(0)
    }

    /// `left_at` is the stack pointer with which the guest has left for the host.
    fn add_frames(&mut self, left_at: u64) {
        let fields = &self.runtime.goroutine;
        let status = self.field(fields.status) as u32 & !BEING_SCANNED;
        if WITHOUT_FRAMES.contains(&status) {
            return;
        }
        if status == RUNNING && left_at == 0 {
            self.has_stale_words = true;
            return self.add_all_words_from(self.stack.start);
        }
        // A goroutine that runs has saved its registers only if it has moved to the system's stack.
        let mut frame = if status == RUNNING && self.stack.contains(&left_at) {
            self.frame_after(left_at)
        } else {
            Frame {
                stack_pointer: self.field(fields.saved_registers),
                program_counter: self.field(fields.saved_registers + WORD_BYTES),
            }
        };
        while self.stack.contains(&frame.stack_pointer) {
            match self.tables.frame_maps(frame.program_counter) {
                Some(maps) if maps.functions == [LAST_FUNCTION] => return,
                Some(maps) if maps.has_caller => frame = self.add_frame(frame, maps),
                _ => return self.add_all_words_from(frame.stack_pointer),
            }
        }
    }

    /// The frame that the return address at `slot` leads to.
    fn frame_after(&self, slot: u64) -> Frame {
        Frame {
            stack_pointer: slot + WORD_BYTES,
            program_counter: self.memory.word(slot).unwrap_or(0),
        }
    }

    /// Returns the caller's frame.
    fn add_frame(&mut self, frame: Frame, maps: FrameMaps<'a>) -> Frame {
        let end = frame.stack_pointer + maps.frame_bytes;
        let arguments = end + WORD_BYTES;
        self.add_mapped(end - maps.locals.words * WORD_BYTES, maps.locals);
        self.add_mapped(arguments, maps.arguments);
        for object in maps.objects {
            let base = if object.offset < 0 { end } else { arguments };
            let address = base.saturating_add_signed(object.offset.into());
            if address >= frame.stack_pointer {
                self.objects.insert(address, object);
            }
        }
        // The compiler wraps the call of a `go` statement that has arguments.
        let is_own = |name: &&str| package_of(name) != "runtime" && !name.contains(".gowrap");
        let outermost = maps.functions.into_iter().find(is_own);
        self.outermost_function = outermost.or(self.outermost_function);
        self.frame_after(end)
    }

    fn add_mapped(&mut self, start: u64, map: PointerMap) {
        let mut add = |_, value| self.found.push(value);
        self.memory.visit_mapped(start, map, &mut add);
    }

    fn add_all_words_from(&mut self, start: u64) {
        let bytes = self.stack.end.saturating_sub(start);
        self.add_mapped(start, PointerMap::of_unknown_words(bytes));
    }

    /// The record of a deferred call may lie in a frame, where no map covers it.
    fn add_deferred_calls(&mut self) {
        let fields = &self.runtime.deferred_call;
        let mut call = self.field(self.runtime.goroutine.deferred_calls);
        // No list is longer, unless it is damaged.
        for _ in 0..self.memory.0.len() as u64 / WORD_BYTES {
            let field = |offset| self.memory.word(call.checked_add(offset)?);
            let (true, Some(function), Some(next)) =
                (call != 0, field(fields.function), field(fields.next))
            else {
                return;
            };
            self.found.extend([call, function]);
            call = next;
        }
    }

    fn add_reached_objects(&mut self) {
        let mut followed = 0;
        while let Some(&pointer) = self.found.get(followed) {
            followed += 1;
            if let Some((&address, object)) = self.objects.range(..=pointer).next_back()
                && pointer - address < object.size
            {
                let map = object.pointers;
                self.objects.remove(&address);
                self.add_mapped(address, map);
            }
        }
    }
}
