//! What a host needs to know about a rewritten module: its hook, and the memory that holds its log.
//!
//! ```text
//! 0        LOG_START    LOG_FULL                  COPIES_START  STACK_START        SKIPS_START
//! | cursor | events ... | room for one more event | copies    0 | shadow stack ... | skips |
//! ```
//!
//! The cursor is the address after the last whole event. The guest calls the hook when the cursor
//! has reached `LOG_FULL`, and once before any of its own code runs. The hook takes the events
//! below the cursor and sets it back to `LOG_START`.
//!
//! A component may not call an import while the host is passing it a value. There the hook is an
//! attempt to grow this memory by a page. The host has made the memory, so it hears of that, and
//! refuses.

use super::threads::ThreadNumber;

// Imports and exports.

pub const HOOK_MODULE: &str = "memprofile";
pub const HOOK_NAME: &str = "flush";
/// The import with which a guest starts a phase. The rewriter replaces it.
pub const MARK_NAME: &str = "mark";
/// The same import for Emscripten, which links only functions that its glue defines, as those of
/// `env`.
pub const MARK_IN_ENV: (&str, &str) = ("env", "memprofile_mark");
/// In a host of the user's, the guest asks this import whether a call of its own to the host is
/// under way.
pub const REENTERED_NAME: &str = "is_reentered";

pub const MEMORY_EXPORT: &str = "memprofile:log";
/// The guest's first memory is exported under this name for a leak scan, and for a Rust host that
/// may share it.
pub const HEAP_EXPORT: &str = "memprofile:heap";
/// And under this name if it has a collector, so that garbage can be found wherever live bytes count.
pub const COLLECTED_EXPORT: &str = "memprofile:collected";
/// The guest's start function, which a JavaScript host calls itself: it can reach the log only
/// once there is an instance.
pub const START_EXPORT: &str = "memprofile:start";
/// A JavaScript host calls this export when one of the guest's imports has thrown.
pub const UNWOUND_EXPORT: &str = "memprofile:unwound";

/// A table of pairs: a function that JavaScript can find in the guest's own table, and the entry
/// point to call in its place. They are in the order of the functions' indices. Only a module that
/// can ask for its callers has this export.
pub const ENTRIES_EXPORT: &str = "memprofile:entries";
/// The name of each entry point that pushes a frame for its caller, as the engine's stacks show it.
pub const ENTRY_FUNCTION: &str = "memprofile:entry";

/// The custom section that a JavaScript host copies into its recording.
pub const RECORDING_SECTION: &str = "memprofile.recording";
/// An empty custom section that has the host capture the stack of every call, whatever that costs.
pub const ALL_CALLERS_SECTION: &str = "memprofile.all-callers";

/// Whether an import is the one with which a guest starts a phase.
pub fn is_mark(module: &str, name: &str) -> bool {
    [(HOOK_MODULE, MARK_NAME), MARK_IN_ENV].contains(&(module, name))
}

/// Takes the place of [`HOOK_MODULE`] in a Rust host, whose linker may serve several modules.
pub fn own_hook_module(original_hash: blake3::Hash) -> String {
    format!("{HOOK_MODULE}:{}", &original_hash.to_hex()[..16])
}

// Addresses in the log memory.

pub const CURSOR: u32 = 0;
/// It is one while the guest calls the hook so that its garbage is found, which it does before a mark.
pub const OFFERS_HEAP: u32 = 4;
/// The bytes from here up to [`CALLER_MODE`] are for the host's own use.
pub const HOST_BYTES: u32 = 8;
/// What the next entry point does about its caller. It does nothing until the host sets this.
pub const CALLER_MODE: u32 = 56;
/// The guest puts the shadow stack's top here and calls the hook, to have its callers filled in.
pub const ASKING_TOP: u32 = 60;
pub const LOG_START: u32 = 64;
/// Small enough to stay in the second-level cache, large enough that waking a thread is rare.
pub const LOG_FULL: u32 = 256 << 10;
/// A million frames, far more than fit in an engine's own stack. Untouched pages cost nothing.
pub const STACK_BYTES: u32 = 4 << 20;
pub const PAGE_BYTES: u32 = 64 << 10;
/// Leaves room for one event that holds a whole stack.
pub const COPIES_START: u32 = LOG_FULL + STACK_BYTES + PAGE_BYTES;
pub const STACK_START: u32 = COPIES_START + PAGE_BYTES;
/// From here on there is a word for each entry point, which the host sets. It holds twice the number
/// of calls for which the entry point is not to ask. Such a call's caller is not known, unless the
/// word is odd and the guest was running already: another module has then called, and no JavaScript.
pub const SKIPS_START: u32 = STACK_START + STACK_BYTES;
/// Entry points whose numbers differ by this share their word.
pub const SKIP_WORDS: u32 = 4096;
pub const BYTES: u32 = SKIPS_START + PAGE_BYTES;
/// In a component, a log's maximum is this less the number of its module. That is all that a host
/// learns of a memory as it makes it.
pub const MOST_PAGES_IN_COMPONENT: u32 = 65_521;
/// As many as wasmtime allows.
pub const MOST_MODULES_IN_COMPONENT: u32 = 1000;

/// While a component's module calls the hook, its heap starts with this, if it is to be scanned.
/// That shows the host which of all memories it is, wherever the module has got it from.
pub const HEAP_MARK: [u8; 8] = *b"\xF7memprof";

/// Finding garbage takes a pass over the heap, so it is done at only this many of a guest's marks.
pub const MOST_OFFERS_AT_MARKS: u32 = 256;

// The values of `CALLER_MODE`, apart from zero.

/// The entry point pushes a frame for its caller, and asks the host about it before it is logged.
pub const ASK_FOR_CALLER: u32 = 1;
/// The call only goes through glue that catches exceptions, so its frame stands for nothing. The
/// entry point sets the mode back to [`ASK_FOR_CALLER`].
pub const PASS_THROUGH: u32 = 2;

/// Empties the log of a guest that is not running, and returns its words. Gives nothing if the
/// cursor lies outside the log.
pub fn take_events(memory: &mut [u8]) -> Option<Vec<u32>> {
    let cursor = memory.get_mut(CURSOR as usize..)?.first_chunk_mut()?;
    let end = u32::from_le_bytes(std::mem::replace(cursor, LOG_START.to_le_bytes()));
    let (words, _) = memory.get(LOG_START as usize..end as usize)?.as_chunks();
    Some(words.iter().map(|word| u32::from_le_bytes(*word)).collect())
}

// The copies: state that a leak scan needs and a host cannot reach. These are their positions.

/// The size of the guest's first memory, in bytes.
pub const HEAP_SIZE: u32 = 0;
/// The first value of the guest's stack pointer. In a heap with a collector it is the value with
/// which the guest has left for the host, and zero while the guest runs.
pub const STACK_TOP: u32 = 1;
/// The lowest value that the guest's stack pointer has had.
pub const STACK_LOWEST: u32 = 2;
/// The first of the globals that may hold pointers.
pub const FIRST_GLOBAL: u32 = 3;
pub const COPY_BYTES: u32 = 8;
/// One less than would fit, since the word below the shadow stack must stay zero.
pub const MOST_COPIES: u32 = PAGE_BYTES / COPY_BYTES - 1;

/// What a host reads from a guest that holds still, for a leak scan.
pub struct GuestState<'a> {
    /// Empty if the host could not reach it.
    pub memory: &'a [u8],
    /// The copies from [`FIRST_GLOBAL`] on.
    pub globals: Vec<u64>,
    pub stack_top: u64,
    pub stack_lowest: u64,
}

impl GuestState<'_> {
    /// The state without the memory. A copy that `bytes` has no room for is zero.
    pub fn of_copies(bytes: &[u8], global_count: usize) -> Self {
        let (copies, _) = bytes.as_chunks();
        let copy = |position: u32| {
            let bytes = copies.get(position as usize);
            bytes.copied().map_or(0, u64::from_le_bytes)
        };
        Self {
            memory: &[],
            globals: (FIRST_GLOBAL..).take(global_count).map(copy).collect(),
            stack_top: copy(STACK_TOP),
            stack_lowest: copy(STACK_LOWEST),
        }
    }
}

/// The same state as [`GuestState`], as a host in another process has sent it.
#[derive(Default)]
pub struct HeapImage {
    /// The bytes of the log memory from [`COPIES_START`] up to [`STACK_START`].
    pub copies: Vec<u8>,
    pub memory: Vec<u8>,
    pub other_threads: Vec<ThreadCopies>,
}

pub struct ThreadCopies {
    pub number: ThreadNumber,
    pub copies: Vec<u8>,
}

impl HeapImage {
    pub fn guest_state(&self, global_count: usize) -> GuestState<'_> {
        GuestState {
            memory: &self.memory,
            ..GuestState::of_copies(&self.copies, global_count)
        }
    }
}
