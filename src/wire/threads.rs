//! How the logs of threads that share a memory are put in one order.
//!
//! Each thread has an instance, and so a log, of its own. All of them import one more memory, which
//! has a counter. Each event takes a *ticket* from that just before it is published, and starts
//! with a head of two words:
//!
//! ```text
//! | length in bytes, with the head | ticket | the event's records ... |
//! ```
//!
//! A free takes its ticket before the allocator runs, and an allocation after. So the tickets order
//! the free of a block before any allocation that reuses its address. No thread ever waits for one.

/// The name under which the memory is imported, from [`HOOK_MODULE`](super::log_memory::HOOK_MODULE).
/// It is shared, and has one page.
pub const TICKETS_IMPORT: &str = "tickets";

// Addresses in that memory.

/// It wraps around. Nothing else lies in its line of the cache.
pub const NEXT_TICKET: u32 = 0;
/// With `--memory-grow`, the 64-bit size of the guest's memories that has been counted so far.
pub const COUNTED_BYTES: u32 = 128;
/// The bytes from here on are for the host's own use.
pub const TICKETS_HOST_BYTES: u32 = 256;

// Where in an event's head each word starts.

pub const EVENT_LENGTH: u32 = 0;
pub const EVENT_TICKET: u32 = 4;
pub const EVENT_HEAD_BYTES: u32 = 8;

/// An event's place in the order of all threads.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ticket(pub u32);

impl Ticket {
    /// Negative for a ticket that is the earlier one. It holds across a wrap.
    pub fn distance_from(self, other: Self) -> i32 {
        self.0.wrapping_sub(other.0) as i32
    }

    pub fn next(self) -> Self {
        Self(self.0.wrapping_add(1))
    }
}

/// Tells apart the shared memories of a run. Their host chooses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SharedMemoryId(pub u64);

/// How many instances had the memory before this thread's did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadNumber(pub u32);

impl ThreadNumber {
    pub const MAIN: Self = Self(0);

    /// The value of the label `thread`.
    pub fn name(self) -> String {
        match self {
            Self::MAIN => "main".to_owned(),
            Self(number) => format!("thread {number}"),
        }
    }
}

/// Why the events of threads that share a memory are not in one order. A log stores these numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Disorder {
    /// The memory reached a thread by a way on which its tickets could not follow.
    TicketsNotPassed = 0,
    EventsMissing = 1,
    /// A Rust host has given one memory to several instances.
    InLibrary = 2,
}

impl Disorder {
    pub fn from_number(number: u64) -> Option<Self> {
        let all = [Self::TicketsNotPassed, Self::EventsMissing, Self::InLibrary];
        all.into_iter().find(|&cause| cause as u64 == number)
    }
}
