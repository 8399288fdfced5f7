//! What a host needs to know about a rewritten module: one import and one exported memory.
//!
//! ```text
//! 0        LOG_START    LOG_FULL                  COPIES_START  STACK_START        BYTES
//! | cursor | events ... | room for one more event | copies    0 | shadow stack ... |
//! ```
//!
//! The cursor is the address after the last whole event. The host hook takes the events below it and
//! sets it back to `LOG_START`. The guest calls the hook once before any of its own code runs.
//!
//! A component may not call an import while the host is passing it a value. There the hook is an attempt
//! to grow this memory, which always fails, but which the host hears of first.

pub const HOOK_MODULE: &str = "memprofile";
pub const HOOK_NAME: &str = "flush";
/// The guest's own import, which the rewriter replaces.
pub const MARK_NAME: &str = "mark";
pub const MEMORY_EXPORT: &str = "memprofile:log";

/// In a host of the user's, the guest asks this import whether one of its calls to the host is under way.
pub const REENTERED_NAME: &str = "is_reentered";
/// JavaScript can reach the log only once there is an instance, so there the host calls the start function.
pub const START_EXPORT: &str = "memprofile:start";
/// A JavaScript host calls this when one of the guest's imports has thrown.
pub const UNWOUND_EXPORT: &str = "memprofile:unwound";
/// The custom section that a JavaScript host copies into its recording.
pub const RECORDING_SECTION: &str = "memprofile.recording";

/// Takes the place of [`HOOK_MODULE`] in a Rust host, whose linker may serve several modules.
pub fn own_hook_module(original: &[u8]) -> String {
    format!("{HOOK_MODULE}:{}", &blake3::hash(original).to_hex()[..16])
}

pub const CURSOR: u32 = 0;
/// From here up to the log, the bytes are the host's.
pub const HOST_BYTES: u32 = 8;
pub const LOG_START: u32 = 64;
/// Small enough to stay in the second-level cache, large enough that waking a thread is rare.
pub const LOG_FULL: u32 = 256 << 10;

/// A million frames, far more than fit in an engine's own stack. Untouched pages cost nothing.
pub const STACK_BYTES: u32 = 4 << 20;
pub const PAGE_BYTES: u32 = 64 << 10;
/// One event can hold a whole stack.
pub const COPIES_START: u32 = LOG_FULL + STACK_BYTES + PAGE_BYTES;
pub const STACK_START: u32 = COPIES_START + PAGE_BYTES;
pub const BYTES: u32 = STACK_START + STACK_BYTES;

/// For a leak scan, the guest's first memory is exported under this name.
pub const HEAP_EXPORT: &str = "memprofile:heap";
/// A leak scan also needs copies of some of the guest's state. These are their positions.
pub const HEAP_SIZE: u32 = 0;
pub const STACK_TOP: u32 = 1;
pub const STACK_LOWEST: u32 = 2;
pub const FIRST_GLOBAL: u32 = 3;
pub const COPY_BYTES: u32 = 8;
/// The word below the shadow stack stays zero.
pub const MOST_COPIES: u32 = PAGE_BYTES / COPY_BYTES - 1;
