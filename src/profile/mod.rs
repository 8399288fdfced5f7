//! The profile model, and pprof in and out.
//!
//! A [`Profile`] is a set of tables, each reached by a typed id:
//!
//! ```text
//! sample → stack → location → line → function
//!    │       └→ parent stack
//!    ├→ label set
//!    └→ one value for each sample type
//! ```
//!
//! What pprof has no place for is in the profile's [`Run`]. [`decode`] checks a file once, and all
//! other code trusts the ids and adds up the values freely.

pub mod attribution;
mod builder;
mod decode;
mod diagnostics;
mod encode;
mod ending;
mod holdings;
mod ids;
mod leaks;
mod marks;
mod merge;
mod merged_leaks;
mod model;
mod objects;
mod packages;
mod renumber;
mod sequence;
mod shrink;
mod source_files;
mod tables;
mod test_names;
mod timeline;

#[allow(clippy::all, reason = "generated")]
mod proto {
    include!(concat!(env!("OUT_DIR"), "/memprofile.rs"));
}

pub use builder::{Names, ProfileBuilder};
pub use decode::decode;
pub use encode::encode;
pub use holdings::StackHolding;
pub use ids::{EMPTY_STACK, FunctionId, LabelSetId, LocationId, NO_LABELS, SampleId, StackId};
pub use marks::TitledMark;
pub use merge::{CommonTypes, Part, merge};
pub use model::{
    Function, Labels, Line, Location, Period, Profile, Program, Sample, SampleType, add_values,
};
pub use packages::Packages;
pub use proto::ending::Kind as EndingKind;
pub use proto::{
    Blocks, Ending, FinalizedBlocks, Growth, GuestStack, Holdings, InvalidFree, LeakClass,
    LeakGroup, LeakRoot, LeakStep, Leaks, Leftover, Mark, MemoryUse, ModulePackage, Moment,
    ObjectGroup, Pin, Refusal, Regrowth, Run, ScriptObjects, SiteHistory, SourceStamp, TrapFrame,
    WatchedPattern,
};
pub use sequence::Sequence;
pub use source_files::{Doubt, SourceStamper, SourceText};
pub use test_names::Tests;

/// The version of [`Run`] that this build writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;

/// The name of the frame that stands for the part of a stack that was cut out.
pub const CUT_FRAME: &str = "[frames cut]";
/// The name of the frame that stands for JavaScript whose frames were not captured.
pub const UNKNOWN_CALLER_FRAME: &str = "[JavaScript not captured]";
/// The name of the root that stands for all that JavaScript holds.
pub const HOST_ROOT: &str = "the host";

// The keys of the labels that we write.
pub const PHASE_LABEL: &str = "phase";
pub const MODULE_LABEL: &str = "module";
pub const INSTANCE_LABEL: &str = "instance";
pub const THREAD_LABEL: &str = "thread";
pub const TYPE_LABEL: &str = "type";

// The names of the sample types that we write.
pub const ALLOC_OBJECTS: &str = "alloc_objects";
pub const ALLOC_SPACE: &str = "alloc_space";
pub const INUSE_OBJECTS: &str = "inuse_objects";
pub const INUSE_SPACE: &str = "inuse_space";
pub const PEAK_OBJECTS: &str = "peak_objects";
pub const PEAK_SPACE: &str = "peak_space";
pub const TEMP_OBJECTS: &str = "temp_objects";

/// Every sum of a profile's figures is below this, so one sum can be taken from another in an
/// `i64`.
const SUM_LIMIT: u64 = 1 << 62;

/// How many names an error lists, where the user gave one that does not exist.
const CHOICES_TO_LIST: usize = 20;
