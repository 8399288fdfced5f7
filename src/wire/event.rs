//! The event log: what a rewritten module writes and the recorder reads.
//!
//! The log is a run of little-endian 32-bit words. The low three bits of a record's first word are
//! its tag, and the rest are its payload. A 64-bit value is two words, low first.
//!
//! An allocation carries only the part of its stack that differs from the last one logged. If
//! `main` calls `parse` at site 7, which allocates at site 9 and then at site 12, the log holds:
//!
//! ```text
//! FRAME 9   FRAME 7   ALLOCATE depth 2   address   size
//! FRAME 12            ALLOCATE depth 2   address   size
//! ```

use super::SiteId;

pub const TAG_BITS: u32 = 3;
pub const TAG_MASK: u32 = (1 << TAG_BITS) - 1;

// Tags.

/// Payload: which of the threads that have begun, counted from zero, the next events are from.
/// Only a log that was merged from those of several threads has it.
pub const SWITCH: u32 = 0;
/// Payload: a call site. An allocation is preceded by the frames that changed since the one before
/// it, innermost first.
pub const FRAME: u32 = 1;
/// Payload: the stack's depth. The address and the size follow.
pub const ALLOCATE: u32 = 2;
/// Payload: zero, or [`BY_REALLOC`]. The address follows.
pub const FREE: u32 = 3;
/// As [`ALLOCATE`], with 64-bit values.
pub const ALLOCATE_WIDE: u32 = 4;
/// As [`FREE`], with a 64-bit address.
pub const FREE_WIDE: u32 = 5;
/// Payload: the kind of notice. A 64-bit value follows.
pub const NOTICE: u32 = 6;
/// As [`ALLOCATE`], with a 64-bit size and no address, for a block whose free will not be seen.
pub const COUNT: u32 = 7;

/// The payload of a free whose block the next allocation replaces.
pub const BY_REALLOC: u32 = 1;

// Kinds of notice.

/// The value is the size of the guest's linear memories, in bytes.
pub const MEMORY_SIZE: u32 = 0;
/// All that was allocated so far is left out of the figures.
pub const WARMUP_ENDED: u32 = 1;
/// As [`MEMORY_SIZE`], after growth that no allocator function asked for.
pub const MEMORY_GREW_OUTSIDE: u32 = 2;
/// The value is the index of an allocator's inner function that was called from outside it.
pub const BYPASS: u32 = 3;
/// The value is an address, with a size in its upper half. It frees the block that has both, or
/// else all blocks that start in that range.
pub const FREE_RANGE: u32 = 4;
/// The value is an address. It frees the block there, and it is no fault if there is none.
pub const FREE_IF_LIVE: u32 = 5;
/// The value is as for [`FREE_RANGE`], but the address may be garbage. It frees that block. The
/// [`ALLOCATE_WIDE`] that follows has an address of zero, which stands for the block's.
pub const RESIZE: u32 = 6;
/// Gives the stack of the free that follows. Frames precede it as they do an allocation, and the
/// value is the stack's depth.
pub const FREE_STACK: u32 = 7;
/// The value is how many calls of the entry point have been measured. What is live gets counted.
pub const CALLS_MADE: u32 = 8;
/// The value is the length of a phase's name. The name follows, padded to a whole word.
pub const MARK: u32 = 9;
/// The value is a size that a memory was not allowed to grow to.
pub const MEMORY_REFUSED: u32 = 10;

// Kinds of notice that only a module with checked stores writes.

/// The value is the address at which the heap starts. It comes before the other kinds below.
pub const HEAP_START: u32 = 11;
/// The value is how many bytes before a block's address the guest may write, with how many past
/// the block's size in its upper half.
pub const MARGINS: u32 = 12;
/// The value is the address of a stretch of static data that lies within one variable. Its 64-bit
/// size follows. It is heap from the lowest block that has been in it.
pub const POSSIBLE_POOL: u32 = 13;
/// The value is the address of a store that was made outside the allocator. Its 64-bit size
/// follows, and then a word with the stack's depth. Frames precede it as they do an allocation.
pub const STORE: u32 = 14;
/// The value is the address of a block. The 64-bit size that the guest may use of it follows.
pub const USABLE_SIZE: u32 = 15;
/// The value is the address of the first store to the heap while an allocator function ran.
pub const ALLOCATOR_STORED: u32 = 16;

// Kinds of notice that only a module with an arena above its allocator writes.

/// The value tells one arena from another, and is zero if nothing does. The allocation or free
/// that follows is that arena's.
pub const IN_ARENA: u32 = 17;
/// The value is the address of a block that an arena took from the allocator beneath it. Its
/// 64-bit size follows.
pub const CHUNK_TAKEN: u32 = 18;
/// The value is the address of a block that an arena gave back to the allocator beneath it.
pub const CHUNK_RETURNED: u32 = 19;
/// The value is as for [`IN_ARENA`]. It frees all the blocks of that arena.
pub const ARENA_RESET: u32 = 20;

// Kinds of notice about the JavaScript around the guest. The host writes all but the last.

/// Defines the next caller. The value is the frame outside it, with the length of its function's
/// name in its upper half. A 64-bit script, a line and a column follow, and then the name.
pub const CALLER: u32 = 21;
/// Defines the next class. The value is the length of its name, which follows.
pub const CLASS: u32 = 22;
/// The value is an address in the block of a new object. The 64-bit number of its class follows.
pub const OBJECT: u32 = 23;
/// The value is one as a finalizer starts, and zero as it ends. A host that watches finalizers
/// starts with a zero.
pub const FINALIZER: u32 = 24;
/// What is live gets noted, as at a mark, since a measurement has begun or ended.
pub const MEASURED: u32 = 25;
/// The value has been passed to the host, which may keep it as an address.
pub const HANDED_OVER: u32 = 26;

// Kinds of notice about threads that share a memory.

/// The value is the address of a block that a `realloc` is about to be given. From here on, another
/// thread may be given that address.
pub const REALLOCATING: u32 = 27;
/// Takes the place of the free in a `realloc` that has given a block. The value is that address.
pub const REALLOCATED: u32 = 28;
/// The value is the number of a [`Disorder`](super::threads::Disorder).
pub const DISORDER: u32 = 29;
/// As a [`SWITCH`] to a thread that is new. The value is that thread's number.
pub const THREAD_BEGAN: u32 = 30;
/// As [`REALLOCATED`], for a `realloc` that has only freed.
pub const REALLOC_FREED: u32 = 31;

// Kinds of notice whose value a word with the stack's depth follows. Frames precede them as they do
// an allocation.

/// The value is a size that the allocator has refused.
pub const REQUEST_REFUSED: u32 = 32;
/// The value is a size for which the allocator is about to grow memory. Some abort if that fails.
pub const REQUEST_GROWS: u32 = 33;
/// The value is how many bytes of the stack in memory are in use, which is more than ever before.
pub const STACK_DEEPENED: u32 = 34;
/// The value is how many bytes of it are in use as an export returns, if that has changed.
pub const STACK_LEFT: u32 = 35;

// Other kinds of notice.

/// As [`STACK_LEFT`], but as an export is called, and with no stack. One such notice comes first.
pub const STACK_FOUND: u32 = 36;
/// Comes before the [`COUNT`] of a buffer that a runtime has grown. The value is the old address,
/// with the new one in its upper half. The old buffer's 64-bit size follows.
pub const BUFFER_GROWN: u32 = 37;

// Kinds of notice that only a component's module writes.

/// The value was [`HANDED_OVER`], and the host keeps it no longer.
pub const TAKEN_BACK: u32 = 38;
/// The value numbers a call of an import, whose task makes way for another. It has that task's
/// stack, as a [`REQUEST_REFUSED`] has one.
pub const TASK_SUSPENDED: u32 = 39;
/// The value is that of a [`TASK_SUSPENDED`], whose stack is the current one again.
pub const TASK_RESUMED: u32 = 40;

// Kinds of notice about a heap that its runtime collects.

/// The value is the address of the block whose [`COUNT`] comes next.
pub const PLACED: u32 = 41;
/// The value is the address of a row of slots, with the size of each in its upper half. A word with
/// their number follows, and then a bit for each, padded to a whole word. A zero frees the slot.
pub const SLOTS_SWEPT: u32 = 42;
/// The collector knows what it keeps, and starts to sweep.
pub const MARKING_ENDED: u32 = 43;
/// Nothing is left to sweep. It may come more than once for a collection.
pub const SWEEPING_ENDED: u32 = 44;

// Kinds of notice about the frames of an interpreter.

/// The value is a length, with a detail in its upper half. That many bytes follow, padded to a whole
/// word. Three of these come before a [`CODE`]: its name and its file, whose detail is the size of a
/// character, and its table of lines, whose detail is its first line.
pub const CODE_PART: u32 = 45;
/// The value is the key by which frames name that code, until other code is given the same key.
pub const CODE: u32 = 46;
/// The value is the depth of an [`INTERPRETER_SITE`] in the stack. Of the frames that it has stood for
/// at that depth, as many outer ones stay as the value's upper half says.
pub const INTERPRETED_RUN: u32 = 47;
/// Adds an inner frame to that run. The value is a code's key, with a position in the code in its
/// upper half. A key of zero stands for frames that were cut.
pub const INTERPRETED_FRAME: u32 = 48;

// The sites of frames that stand for no call of the guest's. They lie above any module's own.

/// Stands for the interpreted frames that one call of an interpreter is running.
pub const INTERPRETER_SITE: SiteId = SiteId(0x03FF_FFFF);
/// No log has sites from here up to the next kind. A reader may number interpreted frames with them.
pub const FIRST_INTERPRETED_SITE: SiteId = SiteId(0x0400_0000);
/// An allocation's innermost frame may be this plus the number by which its runtime knows its type.
pub const FIRST_TYPE_SITE: SiteId = SiteId(0x0800_0000);
/// The site of the first caller that is defined. The others follow in order.
pub const FIRST_CALLER_SITE: SiteId = SiteId(0x1000_0000);
/// An entry point pushes a frame from here on, for the host to replace with one of the others. It
/// adds twice its own number, and one more if the guest was running already.
pub const FIRST_ENTRY_SITE: SiteId = SiteId(0x1800_0000);
/// Stands for JavaScript whose frames were not captured.
pub const UNKNOWN_CALLER_SITE: SiteId = SiteId(0x1FFF_FFFD);
/// Stands for no frames at all.
pub const NO_CALLER_SITE: SiteId = SiteId(0x1FFF_FFFE);

/// A longer name of a phase, a class or a function is cut to this many bytes.
pub const LONGEST_NAME: u32 = 256;
/// The site of a frame that starts a stack afresh. The frames outside it were left behind by a
/// trap or an exception.
pub const RESTART_SITE: SiteId = SiteId(u32::MAX >> TAG_BITS);

/// The first word of a record.
pub const fn header(tag: u32, payload: u32) -> u32 {
    payload << TAG_BITS | tag
}

pub const fn tag(header: u32) -> u32 {
    header & TAG_MASK
}

pub const fn payload(header: u32) -> u32 {
    header >> TAG_BITS
}

/// A whole notice, for a host to add to the guest's events.
pub const fn notice(kind: u32, value: u64) -> [u32; 3] {
    [header(NOTICE, kind), value as u32, (value >> 32) as u32]
}
