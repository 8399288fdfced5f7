//! Everything that memprofile tells the user about a module or a run, short of an error.
//!
//! The code that notices something makes a [`Diagnostic`] of the facts. `wording.rs` turns that
//! into a sentence, and [`Diagnostic::severity`] says how much it matters. No logic reads the
//! sentences, so they can be reworded freely. A subject with several diagnostics has a file of its
//! own, with both its facts and its sentences.

mod allocator;
mod naming;
mod script;
mod severity;
mod verification;
mod wording;

use serde::{Deserialize, Serialize};

pub use allocator::{AllocatorDoubt, Doubt};
pub use naming::Naming;
pub use script::ScriptNote;
pub use severity::Severity;
pub use verification::{StrayFrame, StraySite, Unverifiable, Verification};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Diagnostic {
    // Reading the module and its debug information.
    DebugFileUnusable {
        url: String,
        cause: String,
    },
    DwarfDamaged,
    DwarfStale,
    SourceMapNotFound {
        url: String,
    },
    /// `path` is absent for a map that lies inside the module.
    SourceMapUnusable {
        path: Option<String>,
        fault: SourceMapFault,
    },
    Naming(Naming),

    // Finding the allocator.
    /// `allocator` is its name, if its code shows that. `functions` has the role and the index of
    /// each function.
    AllocatorInferred {
        allocator: Option<String>,
        functions: Vec<(String, u32)>,
    },
    AllocatorDoubt(AllocatorDoubt),
    FreesUnseen(UnseenFrees),
    /// The memory of a heap that has a collector could not be read when the figures were taken.
    GarbageAmongLive,
    GarbageOnStoppedStack,
    GarbageAtMarks {
        count: u64,
    },
    GarbageKeptByChance {
        bytes: u64,
    },
    /// In the toolchain's own words.
    AboutToolchain(String),
    CountsMemoryGrowth,
    ObjectSizesEstimated,

    /// A merged profile has too many stacks for the figures beside its samples.
    HoldingsNotKept,
    /// `--stack` has nothing to measure.
    NoStack,

    // Replaying the events.
    /// Memory grew outside the allocator, in a way that suggests no second heap.
    MemoryReserved {
        bytes: u64,
    },
    DoubleFrees {
        count: u64,
    },
    Verification(Verification),
    TooManyPhases {
        limit: usize,
    },
    MarksNotKept {
        count: u64,
    },
    /// `marker` is the name of the frame that stands for what was cut.
    StacksCut {
        allocations: u64,
        marker: String,
    },

    // Running under wasmtime.
    ExitedDuringInitialisation,
    OutgoingRequestsDenied {
        count: u64,
    },
    TasksLeftRunning,
    StubsCalled {
        first: String,
        others: usize,
    },
    SideModulesNotOnStacks,
    EndedDuringWarmup,
    MemoryLimitHit,
    LowMemory(Box<LowMemory>),
    /// What the guest printed during a try could not be passed on afterwards.
    HeldOutputLost {
        cause: String,
    },
    CheckpointLost {
        cause: String,
    },
    FuelSkippedAfterEarlyEnd,
    FuelRunDidLess,
    FuelRunStopped,
    /// `outcome` completes a sentence whose subject is the guest, here and below.
    FuelRunEndedDifferently {
        outcome: String,
    },
    CpuAllocatorUnknown,
    CpuSamplesAtEntries {
        percent: usize,
    },
    CpuRunTooShort,

    // Running in a JavaScript host.
    /// `only_others` is the flag that chooses the modules which were profiled, if there are any.
    ModuleLeftUntouched {
        module: String,
        cause: String,
        only_others: Option<String>,
    },
    NamedFunctionsFitNoModule {
        cause: String,
    },
    NoModuleProfiled {
        is_filtered: bool,
    },
    EventsLost {
        cause: String,
    },
    ProcessUnfinished,
    /// A Node process could not be entered, since its permission model forbids that.
    ProcessNotPermitted,
    Script(ScriptNote),
    RecordingCutShort,
    /// A shared memory came to a thread without the counter that orders its events.
    TicketsNotPassed,
    ThreadEventsMissing,
    ThreadsInLibrary,
    IdleInstanceLeftOut {
        instance: String,
    },
    /// `at_once` is the most bytes that were live in all instances together, if that is less.
    PeaksAreSummed {
        at_once: Option<u64>,
    },
    InstancesJoined,
    StacksShortened {
        frames: usize,
    },
    LiveFiguresDroppedInMerge,
    PeaksDroppedInMerge,

    // Scanning for leaks.
    ScanOfStoppedGuest,
    ScanAfterErrorExit,
    ScanOfCollectedHeap,
    ScanMissesRoots,
    ScanWithoutMemory,
    ScanOfLiveThreads,
    ScanOfSnapshot,
    ScanStopped,
    ScanLacksInstances {
        count: u32,
    },
    /// Blocks seem lost in a guest that JavaScript calls.
    ScanCannotSeeScript,
    NoScanInProfile,

    // Viewing, comparing and checking profiles.
    GuestEndedBadly {
        outcome: String,
    },
    SitesLackLines,
    NoTypes,
    NoTests,
    TestsUnnamed,
    /// A test has ended its instance, and `count` others come after it.
    TestsGoOn {
        failed: String,
        count: usize,
    },
    TestsMerged(Vec<String>),
    TestsShareNames(Vec<String>),
    OnlyTestsJudged,
    TestsNotJudged(Vec<String>),
    TestsWithoutLimits(Vec<String>),
    FiguresAtMark {
        title: String,
        is_one_of_several_instances: bool,
    },
    RunOptionsUnused,
    LimitVariesWithFinalizers,
    DebugFileUnused,
    ComparedRunCutShort {
        outcome: String,
    },
    ComparedRunFailed {
        outcome: String,
    },
    OnlyOneRunCountsGrowth,
    IterationsDiffer {
        before: u64,
        after: u64,
    },
    ArgumentsDiffer,
    GrowthNotJudged {
        function: String,
    },
    PatternMayBeHidden {
        pattern: String,
        by: HiddenBy,
    },
    PatternMatchesNoStack {
        pattern: String,
    },

    /// One that was read back from a profile or a recording, which keep only these two things.
    Stored {
        severity: Severity,
        text: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SourceMapFault {
    Unreadable { cause: String },
    Damaged { cause: String },
    NotPlain,
    OfAnotherBuild,
}

/// Why a module's frees cannot be seen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum UnseenFrees {
    NoFreeFunction,
    FreeDoesNothing,
    CountsPages,
    /// `collector` is the subject of a sentence, such as "the engine's collector".
    Collected {
        collector: String,
    },
}

/// What can keep a function that allocates from showing on a stack.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum HiddenBy {
    TailCalls,
    Inlining,
}

/// A guest is close to the most memory that it can have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LowMemory {
    pub module: String,
    pub limit: MemoryCeiling,
    pub used_bytes: u64,
    /// The size that the memory was not allowed to grow to.
    pub refused_bytes: Option<u64>,
    /// Absent where frees are not seen.
    pub live: Option<LiveBlockCount>,
    /// Absent if no site has grown.
    pub culprit: Option<GrowingSite>,
}

/// The most that a guest's memory can grow to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MemoryCeiling {
    pub bytes: u64,
    pub source: CeilingSource,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum CeilingSource {
    MaxMemoryFlag,
    ModuleMaximum,
    AddressSpace,
    Machine,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LiveBlockCount {
    pub objects: u64,
    pub bytes: u64,
}

/// The site that has grown most of late. An empty file and a line of zero are not known.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GrowingSite {
    pub function: String,
    pub file: String,
    pub line: u32,
    pub bytes: u64,
    pub bytes_of_all_sites: u64,
}

impl Diagnostic {
    /// The diagnostics that a profile or a recording has kept as one list of sentences.
    pub fn read_back(texts: &[String], severity: Severity) -> Vec<Self> {
        let stored = |text: &String| Self::Stored {
            severity,
            text: text.clone(),
        };
        texts.iter().map(stored).collect()
    }

    pub fn severity(&self) -> Severity {
        match self {
            Self::AllocatorDoubt(_)
            | Self::ExitedDuringInitialisation
            | Self::EndedDuringWarmup
            | Self::ModuleLeftUntouched { .. }
            | Self::NamedFunctionsFitNoModule { .. }
            | Self::NoModuleProfiled { .. }
            | Self::EventsLost { .. }
            | Self::ProcessUnfinished
            | Self::ProcessNotPermitted
            | Self::TicketsNotPassed
            | Self::ThreadEventsMissing
            | Self::ThreadsInLibrary
            | Self::RecordingCutShort => Severity::Incomplete,

            Self::LowMemory(_)
            | Self::HeldOutputLost { .. }
            | Self::CheckpointLost { .. }
            | Self::ScanOfStoppedGuest
            | Self::ScanAfterErrorExit
            | Self::ScanOfCollectedHeap
            | Self::ScanMissesRoots
            | Self::ScanWithoutMemory
            | Self::ScanOfLiveThreads
            | Self::ScanOfSnapshot
            | Self::ScanStopped
            | Self::ScanLacksInstances { .. }
            | Self::LimitVariesWithFinalizers
            | Self::GuestEndedBadly { .. }
            | Self::RunOptionsUnused
            | Self::TestsGoOn { .. }
            | Self::TestsMerged(_)
            | Self::TestsShareNames(_)
            | Self::OnlyTestsJudged
            | Self::TestsNotJudged(_)
            | Self::TestsWithoutLimits(_)
            | Self::DebugFileUnused
            | Self::ComparedRunCutShort { .. }
            | Self::ComparedRunFailed { .. }
            | Self::OnlyOneRunCountsGrowth
            | Self::IterationsDiffer { .. }
            | Self::ArgumentsDiffer
            | Self::GrowthNotJudged { .. }
            | Self::PatternMayBeHidden { .. }
            | Self::PatternMatchesNoStack { .. } => Severity::Warning,

            Self::DebugFileUnusable { .. }
            | Self::DwarfDamaged
            | Self::DwarfStale
            | Self::SourceMapNotFound { .. }
            | Self::SourceMapUnusable { .. }
            | Self::AllocatorInferred { .. }
            | Self::FreesUnseen(_)
            | Self::AboutToolchain(_)
            | Self::GarbageKeptByChance { .. }
            | Self::GarbageAmongLive
            | Self::GarbageOnStoppedStack
            | Self::GarbageAtMarks { .. }
            | Self::PeaksDroppedInMerge
            | Self::CountsMemoryGrowth
            | Self::ObjectSizesEstimated
            | Self::NoStack
            | Self::HoldingsNotKept
            | Self::MemoryReserved { .. }
            | Self::DoubleFrees { .. }
            | Self::TooManyPhases { .. }
            | Self::MarksNotKept { .. }
            | Self::StacksCut { .. }
            | Self::MemoryLimitHit
            | Self::FuelSkippedAfterEarlyEnd
            | Self::FuelRunDidLess
            | Self::FuelRunStopped
            | Self::FuelRunEndedDifferently { .. }
            | Self::CpuAllocatorUnknown
            | Self::CpuSamplesAtEntries { .. }
            | Self::CpuRunTooShort
            | Self::IdleInstanceLeftOut { .. }
            | Self::PeaksAreSummed { .. }
            | Self::InstancesJoined
            | Self::OutgoingRequestsDenied { .. }
            | Self::TasksLeftRunning
            | Self::StubsCalled { .. }
            | Self::SideModulesNotOnStacks
            | Self::StacksShortened { .. }
            | Self::LiveFiguresDroppedInMerge
            | Self::SitesLackLines
            | Self::NoTypes
            | Self::NoTests
            | Self::TestsUnnamed
            | Self::Script(_)
            | Self::ScanCannotSeeScript
            | Self::NoScanInProfile
            | Self::FiguresAtMark { .. } => Severity::Note,

            Self::Naming(facts) => facts.severity(),
            Self::Verification(facts) => facts.severity(),
            Self::Stored { severity, .. } => *severity,
        }
    }

    /// Whether it says why source lines are missing, which makes [`Self::SitesLackLines`] needless.
    pub fn explains_missing_lines(&self) -> bool {
        match self {
            Self::DebugFileUnusable { .. }
            | Self::DwarfDamaged
            | Self::DwarfStale
            | Self::SourceMapNotFound { .. } => true,
            Self::SourceMapUnusable { fault, .. } => {
                !matches!(fault, SourceMapFault::Unreadable { .. })
            }
            Self::Naming(facts) => facts.explains_missing_lines(),
            _ => false,
        }
    }
}
