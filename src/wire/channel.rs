//! What a Node process and memprofile say to each other under `exec`. Both ends come from one build
//! of memprofile, so unlike a recording this is no released format.
//!
//! Each thread of the program has two named pipes of its own, in a private folder. To get them:
//!
//! 1. The thread writes [`KNOCK`] into the pipe [`DOOR`].
//! 2. memprofile makes the pipes `N.up` and `N.down`, and writes the word N into [`TICKETS`]. It
//!    does not matter which of the waiting threads reads it.
//! 3. The thread opens them, and sends [`HELLO`].
//!
//! A message on `N.up` has the head of a [record](super::recording): a kind, a number and a length.
//! The record of a script is a message as it stands.

/// The only part of the private folder that a program has to write to.
pub const PIPES_FOLDER: &str = "pipes";
pub const DOOR: &str = "door";
pub const TICKETS: &str = "tickets";
pub const UP_SUFFIX: &str = ".up";
pub const DOWN_SUFFIX: &str = ".down";
/// Ends the part of `NODE_OPTIONS` that is ours.
pub const OPTIONS_END: &str = "-end-of-memprofile";

// The bytes that go into the door.

pub const KNOCK: u8 = 1;
/// Says that a thread goes on without its pipes, so that what it allocates is lost.
pub const COMPLAINT: u8 = 2;
/// The knock of a thread that only helps, so that nothing is lost if it gets no pipes.
pub const HELPERS_KNOCK: u8 = 3;

/// The ticket that says that no pipes could be made.
pub const NO_TICKET: u32 = 0;

// The kinds of message.

/// Its number is the id of the process.
pub const HELLO: u32 = 1;
/// Its payload is the version of a Node that cannot run a rewritten module.
pub const OLD_NODE: u32 = 2;
/// Its payload is a line of JSON that says where a module may be from, and then the module.
///
/// The answer is two words and a module to compile in its place, which may be empty. The words are
/// the module's number and its length.
pub const QUESTION: u32 = 3;
/// The engine has refused the answer with this number, though it takes the original. The payload
/// says why.
pub const REJECTED: u32 = 4;
/// There is an instance of a module that was not rewritten. The payload is its
/// [`UNTOUCHED_SECTION`].
pub const UNTOUCHED_INSTANCE: u32 = 5;
/// The piece with this number of one instance's recording, after [`LOG_ID_BYTES`] that say which.
pub const PIECE: u32 = 6;

/// Its payload is JSON with the measurement's `id`, and the `logs` of the thread. Each of those has
/// an `id`, and the number of its `pieces` so far. The answer is as for a [`QUESTION`], and its
/// number is one of those below.
pub const START_MEASURING: u32 = 7;
/// As [`START_MEASURING`]. The answer holds the figures, as JSON.
pub const FINISH_MEASURING: u32 = 8;

pub const ANSWERED: u32 = 1;
/// Not all of those pieces have been read yet.
pub const ASK_AGAIN: u32 = 2;

/// A kind of record that only these pieces have. The payloads of an instance's records are the
/// parts of a [`HeapImage`](super::log_memory::HeapImage), and an empty one ends it.
pub const HEAP: &[u8; 4] = b"HEAP";

pub const LOG_ID_BYTES: usize = 8;

/// Marks a module that may allocate but was not rewritten. It holds the module's number, and so
/// takes that to whichever thread makes an instance.
pub const UNTOUCHED_SECTION: &str = "memprofile.untouched";
