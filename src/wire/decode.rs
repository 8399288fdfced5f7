//! Reads the words of an event log, and tells a handler of each event.
//!
//! This loop runs once for every allocation and free, so it calls the handler directly and builds
//! nothing in between.

use anyhow::{Context, Result, bail};

use super::event::{self, payload, tag};
use super::interpreted::{CodeKey, CodePart, InterpreterNotice};
use super::threads::{Disorder, ThreadNumber};
use super::{ScriptId, SiteId};

/// A stack, given by how it differs from the one that was logged before.
#[derive(Clone, Copy)]
pub struct StackChange<'a> {
    pub depth: usize,
    /// The [`event::FRAME`] words of the innermost frames, innermost first. The rest are as before.
    pub frames: &'a [u32],
}

/// The rare events that need no stack. The constants in [`event`] say what each means.
#[derive(Clone, Copy)]
pub enum Notice {
    MemorySize { bytes: u64 },
    MemoryGrewOutside { bytes: u64 },
    MemoryRefused { bytes: u64 },
    WarmupEnded,
    CallsMade { calls: u64 },
    Bypass { function: u32 },
    FreeRange { address: u64, size: u64 },
    FreeIfLive { address: u64 },
    Resize { address: u64, size: u64 },
    HeapStart { address: u64 },
    AboutStores(StoreNotice),
    AboutArenas(ArenaNotice),
    AboutObjects(ObjectNotice),
    Measured,
    Reallocating { address: u64 },
    Reallocated { address: u64 },
    ReallocFreed { address: u64 },
    Disorder(Disorder),
    StackFound { bytes: u64 },
    BufferGrown(GrownBuffer),
    TaskResumed(ImportCall),
    Placed { address: u32 },
    MarkingEnded,
    SweepingEnded,
}

/// A row of slots of one size, which a collector has swept.
#[derive(Clone, Copy)]
pub struct SweptSlots<'a> {
    pub start: u32,
    pub slot_bytes: u32,
    pub count: u32,
    /// A bit for each slot, which is set if the slot is kept.
    pub kept: &'a [u32],
}

/// The rare events that come with a stack.
#[derive(Clone, Copy)]
pub enum Report {
    RequestRefused { size: u64 },
    RequestGrows { size: u64 },
    StackDeepened { bytes: u64 },
    StackLeft { bytes: u64 },
    TaskSuspended(ImportCall),
}

/// Tells apart a module's calls of its imports, in each of which a task may wait.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ImportCall(u64);

/// A buffer that the next allocation replaces, in a heap whose frees are not seen.
#[derive(Clone, Copy)]
pub struct GrownBuffer {
    pub old_address: u32,
    pub old_size: u64,
    pub new_address: u32,
}

/// The position of a thread among those that have begun in a merged log.
#[derive(Clone, Copy)]
pub struct ThreadIndex(pub u32);

/// The notices that say what the host holds of the guest's heap.
#[derive(Clone, Copy)]
pub enum ObjectNotice {
    Made { address: u64, class: ClassId },
    Finalizer { is_running: bool },
    HandedOver { address: u64 },
    TakenBack { address: u64 },
}

/// The position of a class among those that a log has defined.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClassId(pub u64);

/// One frame of JavaScript, on the way to a call into the guest.
#[derive(Clone)]
pub struct Caller {
    /// The frame that called this one: an earlier caller, an unknown one, or none.
    pub outer: SiteId,
    /// Empty for a function without a name.
    pub function: String,
    pub script: ScriptId,
    /// Both count from one.
    pub line: u32,
    pub column: u32,
}

/// The notices that tell an arena's blocks from the chunks that they are cut from.
#[derive(Clone, Copy)]
pub enum ArenaNotice {
    InArena { arena: ArenaId },
    ChunkTaken { address: u64, size: u64 },
    ChunkReturned { address: u64 },
    Reset { arena: ArenaId },
}

/// What an arena's functions are passed to tell it from others, which is usually its address.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ArenaId(pub u64);

/// The notices that say how stores are to be judged.
#[derive(Clone, Copy)]
pub enum StoreNotice {
    Margins { before: u64, after: u64 },
    PossiblePool { address: u64, size: u64 },
    UsableSize { address: u64, size: u64 },
    AllocatorStored,
}

pub trait EventHandler {
    fn allocate(&mut self, stack: StackChange, address: u64, size: u64) -> Result<()>;

    /// An allocation, and the free of its block as the very next event.
    fn allocate_and_free(&mut self, stack: StackChange, address: u64, size: u64) -> Result<()>;

    /// An allocation at the address of the block that the last [`Notice::Resize`] named.
    fn allocate_resized(&mut self, stack: StackChange, size: u64) -> Result<()>;

    /// An allocation with no address, whose free will not be seen.
    fn count(&mut self, stack: StackChange, size: u64) -> Result<()>;

    fn free(&mut self, address: u64);

    /// The free of a block that the next allocation replaces.
    fn free_by_realloc(&mut self, address: u64);

    fn report(&mut self, stack: StackChange, report: Report) -> Result<()>;

    /// The stack of the free that comes next.
    fn free_stack(&mut self, stack: StackChange) -> Result<()>;

    /// A store of `size` bytes that the guest made outside the allocator.
    fn store(&mut self, stack: StackChange, address: u64, size: u64) -> Result<()>;

    /// The start of a phase. `words_left` is how much of the log follows it.
    fn mark(&mut self, name: &str, words_left: usize) -> Result<()>;

    fn sweep(&mut self, slots: SweptSlots);

    fn interpreter_notice(&mut self, notice: InterpreterNotice) -> Result<()>;

    fn define_caller(&mut self, caller: Caller) -> Result<()>;

    fn define_class(&mut self, name: String);

    /// The events that follow are those of a new thread.
    fn begin_thread(&mut self, number: ThreadNumber) -> Result<()>;

    fn switch_thread(&mut self, thread: ThreadIndex) -> Result<()>;

    fn notice(&mut self, notice: Notice);
}

/// Hands over events until at most `words_to_leave` words are left, and returns those.
pub fn decode<'a>(
    mut words: &'a [u32],
    words_to_leave: usize,
    handler: &mut impl EventHandler,
) -> Result<&'a [u32]> {
    while words.len() > words_to_leave {
        // The commonest shapes are tried first, and each gets code of its own.
        words = match *words {
            [event::FREE, address, ref rest @ ..] => {
                handler.free(address.into());
                rest
            }
            [header, ..] if tag(header) == event::ALLOCATE => {
                decode_allocation(&[], words, words_to_leave, handler)?
            }
            [frame, header, ..] if (tag(frame), tag(header)) == (event::FRAME, event::ALLOCATE) => {
                decode_allocation(&[frame], &words[1..], words_to_leave, handler)?
            }
            _ => {
                let is_frame = |word: &&u32| tag(**word) == event::FRAME;
                let (frames, rest) = words.split_at(words.iter().take_while(is_frame).count());
                if rest.first().is_some_and(|&it| tag(it) == event::ALLOCATE) {
                    decode_allocation(frames, rest, words_to_leave, handler)?
                } else {
                    decode_any(frames, rest, handler)?
                }
            }
        };
    }
    Ok(words)
}

/// Hands over an allocation, with its free if that comes next, and returns the words after them.
#[inline(always)]
fn decode_allocation<'a>(
    frames: &[u32],
    words: &'a [u32],
    words_to_leave: usize,
    handler: &mut impl EventHandler,
) -> Result<&'a [u32]> {
    let &[header, address, size, ref rest @ ..] = words else {
        bail!("the event log ends inside an event");
    };
    let depth = payload(header) as usize;
    let stack = StackChange { depth, frames };
    if let &[event::FREE, freed, ref after_free @ ..] = rest
        && freed == address
        && rest.len() > words_to_leave
    {
        handler.allocate_and_free(stack, address.into(), size.into())?;
        return Ok(after_free);
    }
    handler.allocate(stack, address.into(), size.into())?;
    Ok(rest)
}

/// Hands over one event of the rarer kinds, and returns the words after it.
#[inline(never)]
fn decode_any<'a>(
    frames: &[u32],
    words: &'a [u32],
    handler: &mut impl EventHandler,
) -> Result<&'a [u32]> {
    let &[header, ref operands @ ..] = words else {
        bail!("the event log ends inside an event");
    };
    let stack = StackChange {
        depth: payload(header) as usize,
        frames,
    };
    match (tag(header), operands) {
        (event::ALLOCATE_WIDE, &[0, 0, size_low, size_high, ref rest @ ..]) => {
            handler.allocate_resized(stack, wide(size_low, size_high))?;
            Ok(rest)
        }
        (event::ALLOCATE_WIDE, &[low, high, size_low, size_high, ref rest @ ..]) => {
            handler.allocate(stack, wide(low, high), wide(size_low, size_high))?;
            Ok(rest)
        }
        (event::COUNT, &[low, high, ref rest @ ..]) => {
            handler.count(stack, wide(low, high))?;
            Ok(rest)
        }
        (event::NOTICE, &[address, _, ref rest @ ..]) if payload(header) == event::PLACED => {
            handler.notice(Notice::Placed { address });
            Ok(rest)
        }
        (event::NOTICE, &[low, high, ref rest @ ..])
            if (event::CODE_PART..=event::INTERPRETED_FRAME).contains(&payload(header)) =>
        {
            let (notice, rest) = split_interpreter_notice(payload(header), low, high, rest)?;
            handler.interpreter_notice(notice)?;
            Ok(rest)
        }
        (event::NOTICE, _) if payload(header) == event::SLOTS_SWEPT => {
            let (slots, rest) =
                split_slots(operands).context("the event log ends inside a sweep")?;
            handler.sweep(slots);
            Ok(rest)
        }
        (event::FREE, &[address, ref rest @ ..]) if payload(header) == event::BY_REALLOC => {
            handler.free_by_realloc(address.into());
            Ok(rest)
        }
        (event::FREE_WIDE, &[low, high, ref rest @ ..]) => {
            if payload(header) == event::BY_REALLOC {
                handler.free_by_realloc(wide(low, high));
            } else {
                handler.free(wide(low, high));
            }
            Ok(rest)
        }
        (event::NOTICE, &[low, high, ref operands @ ..])
            if let Some(report) = Report::new(payload(header), wide(low, high)) =>
        {
            let (&depth, rest) = operands
                .split_first()
                .context("the event log ends inside an event")?;
            let depth = depth as usize;
            handler.report(StackChange { depth, frames }, report)?;
            Ok(rest)
        }
        (event::SWITCH, rest) => {
            handler.switch_thread(ThreadIndex(payload(header)))?;
            Ok(rest)
        }
        (event::NOTICE, &[number, _, ref rest @ ..]) if payload(header) == event::THREAD_BEGAN => {
            handler.begin_thread(ThreadNumber(number))?;
            Ok(rest)
        }
        (event::NOTICE, &[depth, _, ref rest @ ..]) if payload(header) == event::FREE_STACK => {
            handler.free_stack(StackChange {
                depth: depth as usize,
                frames,
            })?;
            Ok(rest)
        }
        (event::NOTICE, &[length, _, ref rest @ ..]) if payload(header) == event::MARK => {
            let (name, rest) = split_name(length, rest)?;
            handler.mark(&name, rest.len())?;
            Ok(rest)
        }
        (event::NOTICE, &[length, _, ref rest @ ..]) if payload(header) == event::CLASS => {
            let (name, rest) = split_name(length, rest)?;
            handler.define_class(name);
            Ok(rest)
        }
        (event::NOTICE, _) if payload(header) == event::CALLER => {
            let (caller, rest) = split_caller(operands)?;
            handler.define_caller(caller)?;
            Ok(rest)
        }
        (event::NOTICE, &[low, high, size_low, size_high, depth, ref rest @ ..])
            if payload(header) == event::STORE =>
        {
            let depth = depth as usize;
            let stack = StackChange { depth, frames };
            handler.store(stack, wide(low, high), wide(size_low, size_high))?;
            Ok(rest)
        }
        (event::NOTICE, &[low, high, size_low, size_high, ref rest @ ..])
            if let Some(notice) =
                Notice::with_size(payload(header), wide(low, high), wide(size_low, size_high)) =>
        {
            handler.notice(notice);
            Ok(rest)
        }
        (event::NOTICE, &[low, high, ref rest @ ..]) => {
            handler.notice(Notice::new(payload(header), low, high)?);
            Ok(rest)
        }
        _ => bail!("the event log is damaged"),
    }
}

fn wide(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

fn split_interpreter_notice(
    kind: u32,
    low: u32,
    high: u32,
    words: &[u32],
) -> Result<(InterpreterNotice, &[u32])> {
    let notice = match kind {
        event::INTERPRETED_FRAME => InterpreterNotice::Frame {
            code: CodeKey(low),
            position: high,
        },
        event::INTERPRETED_RUN => InterpreterNotice::Run {
            depth: low,
            frames_kept: high,
        },
        event::CODE => InterpreterNotice::Code(CodeKey(low)),
        _ => {
            let (part, rest) = CodePart::split(low, high, words)?;
            return Ok((InterpreterNotice::CodePart(part), rest));
        }
    };
    Ok((notice, words))
}

fn split_slots(words: &[u32]) -> Option<(SweptSlots<'_>, &[u32])> {
    let (&[start, slot_bytes, count], rest) = words.split_first_chunk()?;
    let (kept, rest) = rest.split_at_checked(count.div_ceil(u32::BITS) as usize)?;
    let slots = SweptSlots {
        start,
        slot_bytes,
        count,
        kept,
    };
    Some((slots, rest))
}

#[cold]
fn split_caller(words: &[u32]) -> Result<(Caller, &[u32])> {
    let (&[outer, name_length, low, high, line, column], rest) = words
        .split_first_chunk()
        .context("the event log ends inside a caller")?;
    let (function, rest) = split_name(name_length, rest)?;
    let caller = Caller {
        outer: SiteId(outer),
        function,
        script: ScriptId(wide(low, high)),
        line,
        column,
    };
    Ok((caller, rest))
}

/// Splits a name of `length` bytes from the words that follow it.
#[cold]
fn split_name(length: u32, words: &[u32]) -> Result<(String, &[u32])> {
    let (name, rest) = words
        .split_at_checked(length.div_ceil(4) as usize)
        .filter(|_| length <= event::LONGEST_NAME)
        .context("the event log ends inside a name")?;
    let padded: Vec<u8> = name.iter().flat_map(|word| word.to_le_bytes()).collect();
    let name = String::from_utf8_lossy(&padded[..length as usize]);
    Ok((name.into_owned(), rest))
}

impl Report {
    fn new(kind: u32, value: u64) -> Option<Self> {
        Some(match kind {
            event::REQUEST_REFUSED => Self::RequestRefused { size: value },
            event::REQUEST_GROWS => Self::RequestGrows { size: value },
            event::STACK_DEEPENED => Self::StackDeepened { bytes: value },
            event::STACK_LEFT => Self::StackLeft { bytes: value },
            event::TASK_SUSPENDED => Self::TaskSuspended(ImportCall(value)),
            _ => return None,
        })
    }
}

impl Notice {
    /// Gives nothing unless the kind is one whose value a size follows.
    fn with_size(kind: u32, address: u64, size: u64) -> Option<Self> {
        Some(match kind {
            event::POSSIBLE_POOL => Self::AboutStores(StoreNotice::PossiblePool { address, size }),
            event::USABLE_SIZE => Self::AboutStores(StoreNotice::UsableSize { address, size }),
            event::CHUNK_TAKEN => Self::AboutArenas(ArenaNotice::ChunkTaken { address, size }),
            event::OBJECT => Self::AboutObjects(ObjectNotice::Made {
                address,
                class: ClassId(size),
            }),
            event::BUFFER_GROWN => Self::BufferGrown(GrownBuffer {
                old_address: address as u32,
                old_size: size,
                new_address: (address >> 32) as u32,
            }),
            _ => return None,
        })
    }

    fn new(kind: u32, low: u32, high: u32) -> Result<Self> {
        let value = wide(low, high);
        let address = low.into();
        let size = high.into();
        Ok(match kind {
            event::MEMORY_SIZE => Self::MemorySize { bytes: value },
            event::MEMORY_GREW_OUTSIDE => Self::MemoryGrewOutside { bytes: value },
            event::MEMORY_REFUSED => Self::MemoryRefused { bytes: value },
            event::WARMUP_ENDED => Self::WarmupEnded,
            event::CALLS_MADE => Self::CallsMade { calls: value },
            event::BYPASS => Self::Bypass { function: low },
            event::FREE_RANGE => Self::FreeRange { address, size },
            event::FREE_IF_LIVE => Self::FreeIfLive { address: value },
            event::RESIZE => Self::Resize { address, size },
            event::HEAP_START => Self::HeapStart { address: value },
            event::MARGINS => Self::AboutStores(StoreNotice::Margins {
                before: low.into(),
                after: high.into(),
            }),
            event::ALLOCATOR_STORED => Self::AboutStores(StoreNotice::AllocatorStored),
            event::IN_ARENA => Self::AboutArenas(ArenaNotice::InArena {
                arena: ArenaId(value),
            }),
            event::CHUNK_RETURNED => {
                Self::AboutArenas(ArenaNotice::ChunkReturned { address: value })
            }
            event::ARENA_RESET => Self::AboutArenas(ArenaNotice::Reset {
                arena: ArenaId(value),
            }),
            event::FINALIZER => Self::AboutObjects(ObjectNotice::Finalizer {
                is_running: value != 0,
            }),
            event::HANDED_OVER => Self::AboutObjects(ObjectNotice::HandedOver { address: value }),
            event::TAKEN_BACK => Self::AboutObjects(ObjectNotice::TakenBack { address: value }),
            event::TASK_RESUMED => Self::TaskResumed(ImportCall(value)),
            event::MEASURED => Self::Measured,
            event::MARKING_ENDED => Self::MarkingEnded,
            event::SWEEPING_ENDED => Self::SweepingEnded,
            event::REALLOCATING => Self::Reallocating { address: value },
            event::REALLOCATED => Self::Reallocated { address: value },
            event::REALLOC_FREED => Self::ReallocFreed { address: value },
            event::STACK_FOUND => Self::StackFound { bytes: value },
            event::DISORDER if let Some(cause) = Disorder::from_number(value) => {
                Self::Disorder(cause)
            }
            _ => bail!("the event log holds an unknown notice"),
        })
    }
}
