//! The sentence for each diagnostic. It gives the cause, and then the way out if there is one.

use std::fmt::{Display, Formatter, Result};

use bytesize::ByteSize;

use super::{CeilingSource, Diagnostic, HiddenBy, LowMemory, SourceMapFault, UnseenFrees};

impl Display for Diagnostic {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::DebugFileUnusable { url, cause } => write!(
                f,
                "lines are missing, since the debug file {url} cannot be used: {cause}; name it \
                 with --debug-file"
            ),
            Self::DwarfDamaged => f.write_str(
                "the module's DWARF is damaged, so lines are missing; build the module again",
            ),
            Self::DwarfStale => f.write_str(
                "the module's DWARF does not match its code, so lines are missing; profile the \
                 module as it was before wasm-opt or a like tool changed it",
            ),
            Self::SourceMapNotFound { url } => write!(
                f,
                "the source map {url} was not found, so lines are missing; put it beside the \
                 module"
            ),
            Self::SourceMapUnusable {
                path: Some(path),
                fault,
            } => write!(f, "the source map {path}: {fault}"),
            Self::SourceMapUnusable {
                path: None,
                fault: SourceMapFault::Unreadable { cause },
            } => write!(f, "the module's inline source map is damaged: {cause}"),
            Self::SourceMapUnusable { path: None, fault } => {
                write!(f, "the module's inline source map: {fault}")
            }
            Self::Naming(facts) => facts.fmt(f),

            Self::AllocatorInferred {
                allocator,
                functions,
            } => {
                let roles: Vec<String> = functions
                    .iter()
                    .map(|(role, index)| format!("{role}={index}"))
                    .collect();
                f.write_str("the allocator was inferred from its code")?;
                if let Some(name) = allocator {
                    write!(f, " to be {name}")?;
                }
                write!(f, ": functions {}", roles.join(", "))
            }
            Self::AllocatorDoubt(facts) => facts.fmt(f),
            Self::FreesUnseen(reason) => {
                write!(f, "live, peak and temporary figures are left out: {reason}")
            }
            Self::GarbageKeptByChance { bytes } => write!(
                f,
                "the guest's collector also keeps about {} of garbage, since constants in the module \
                 look like pointers to it. That is in no live figure, but takes room in linear memory",
                ByteSize(*bytes)
            ),
            Self::AboutToolchain(note) => f.write_str(note),
            Self::GarbageAmongLive => f.write_str(
                "live figures include garbage that has not been collected yet, since the guest's \
                 memory could not be read at that moment",
            ),
            Self::GarbageOnStoppedStack => f.write_str(
                "the guest was stopped in its own code, so live figures may include garbage that \
                 old words on its stack point to",
            ),
            Self::GarbageAtMarks { count } => write!(
                f,
                "at {count} of the marks, live figures include garbage that had not been collected \
                 yet, so those do not count towards growth"
            ),
            Self::CountsMemoryGrowth => {
                f.write_str("these figures are growth of linear memory, not allocations")
            }
            Self::ObjectSizesEstimated => f.write_str(
                "the sizes of objects are estimates: the sum of their fields, with 4 bytes for a \
                 reference",
            ),

            Self::HoldingsNotKept => f.write_str(
                "there are too many stacks to keep their maxima, lifetimes and advice; profile a \
                 shorter run for those",
            ),
            Self::NoStack => f.write_str(
                "--stack found no stack in the module's memory to measure; MoonBit and wasm-gc \
                 keep none, and Go keeps its stacks in its heap",
            ),

            Self::MemoryReserved { bytes } => write!(
                f,
                "memory grew by {} outside the allocator that was found; --memory-grow shows where",
                ByteSize(*bytes)
            ),
            Self::DoubleFrees { count } => write!(
                f,
                "double frees: {count}. memprofile leaks shows their stacks"
            ),
            Self::Verification(facts) => facts.fmt(f),
            Self::TooManyPhases { limit } => write!(
                f,
                "the guest named more than {limit} phases, and the rest are taken together"
            ),
            Self::MarksNotKept { count } => write!(
                f,
                "{count} later marks changed the phase, but what was live at them was not kept"
            ),
            Self::StacksCut {
                allocations,
                marker,
            } => write!(
                f,
                "the stacks of {allocations} allocations were too many or too deep, and have \
                 {marker} in place of their middle; totals are exact"
            ),

            Self::OutgoingRequestsDenied { count } => write!(
                f,
                "the guest has no network, so each HTTP request of its own failed ({count} in all), \
                 and the figures are those of that path"
            ),
            Self::StubsCalled { first, others } => {
                write!(f, "--stub has answered for {first}")?;
                if *others > 0 {
                    write!(f, " and {others} more")?;
                }
                f.write_str(", so the figures are those of a guest that gets empty values")
            }
            Self::TasksLeftRunning => f.write_str(
                "tasks of the guest were still running when it had answered, and were not waited \
                 for; what they hold counts as live",
            ),
            Self::ExitedDuringInitialisation => f.write_str(
                "the guest exited as it was initialised, so the export was never called",
            ),
            Self::EndedDuringWarmup => {
                f.write_str("the run ended during warm-up, so nothing was measured; lower --warmup")
            }
            Self::MemoryLimitHit => f.write_str(
                "--max-memory made memory.grow fail, and allocations that fail are not counted",
            ),
            Self::LowMemory(facts) => facts.fmt(f),
            Self::HeldOutputLost { cause } => write!(
                f,
                "the guest's output could not be written: {cause}. It had already ended, so its exit \
                 status does not show that"
            ),
            Self::CheckpointLost { cause } => write!(f, "a checkpoint is lost: {cause}"),
            Self::FuelSkippedAfterEarlyEnd => {
                f.write_str("instructions were not counted, because the run was cut short")
            }
            Self::FuelRunStopped => f.write_str(
                "instructions were not counted, because the second run was stopped; the other \
                 figures are whole",
            ),
            Self::FuelRunDidLess => f.write_str(
                "instructions were not counted, because the second run did less, perhaps for a \
                 file that the first wrote",
            ),
            Self::FuelRunEndedDifferently { outcome } => write!(
                f,
                "instructions were not counted, because in its second run the guest {outcome}"
            ),
            Self::CpuAllocatorUnknown => f.write_str(
                "no allocator was found, so its share is not known; name it with --allocator",
            ),
            Self::CpuSamplesAtEntries { percent } => write!(
                f,
                "{percent}% of the samples were taken on entry to a function, for time spent \
                 just before it. So a function, the allocator too, can be charged for work that \
                 precedes it, such as a long memory copy"
            ),
            Self::CpuRunTooShort => {
                f.write_str("the run was too short to be sampled; repeat it with --iterations")
            }

            Self::ModuleLeftUntouched {
                module,
                cause,
                only_others,
            } => {
                write!(
                    f,
                    "{module} runs untouched and is not in the figures: {cause}"
                )?;
                match only_others {
                    Some(flag) => write!(f, ". To leave it out on purpose, pass {flag}"),
                    None => Ok(()),
                }
            }
            Self::NamedFunctionsFitNoModule { cause } => {
                write!(f, "no module has the functions that were named: {cause}")
            }
            Self::NoModuleProfiled { is_filtered: true } => {
                f.write_str("no module was profiled; check that --only matches the path of one")
            }
            Self::NoModuleProfiled { is_filtered: false } => f.write_str(
                "no module was profiled; check that the command runs Node, and instantiates one \
                 that has an allocator",
            ),
            Self::EventsLost { cause } => write!(f, "events may have been lost: {cause}"),
            Self::ProcessUnfinished => f.write_str(
                "a process was killed or is still running, so the events of its last moments may \
                 be missing",
            ),
            Self::ProcessNotPermitted => f.write_str(
                "a Node process ran unprofiled, since --permission kept it from reaching \
                 memprofile; give that command to memprofile itself, as in: -- node --permission \
                 app.mjs",
            ),
            Self::TicketsNotPassed => f.write_str(
                "a shared memory reached a thread by a way that memprofile could not follow, so \
                 that thread counts as a heap of its own, and the figures for live, peak and linear \
                 memory are wrong; in a page, load memprofile's script on the first line of the \
                 worker's own file, and anywhere post the memory inside a plain object, as in \
                 postMessage({ memory })",
            ),
            Self::ThreadEventsMissing => f.write_str(
                "some events of a thread never arrived, so the figures lack those and may end \
                 early; in a page, load memprofile's script before any worker starts, and save \
                 with download()",
            ),
            Self::ThreadsInLibrary => f.write_str(
                "another instance shares this one's memory, and the library does not see what \
                 that frees, so live and peak figures are wrong; profile threads with memprofile \
                 exec",
            ),
            Self::Script(note) => note.fmt(f),
            Self::RecordingCutShort => {
                f.write_str("the recording is cut short, so the figures end where it does")
            }
            Self::IdleInstanceLeftOut { instance } => {
                write!(f, "{instance} allocated no bytes, and is left out")
            }
            Self::InstancesJoined => f.write_str(
                "the profile would be too large with each instance apart, so those of one module \
                 are added up; totals are exact",
            ),
            Self::StacksShortened { frames } => write!(
                f,
                "the profile would be too large with whole stacks, so each keeps its innermost \
                 {frames} frames; totals are exact"
            ),
            Self::PeaksAreSummed { at_once } => {
                f.write_str("each instance has a peak of its own, and the total is their sum")?;
                match at_once {
                    Some(bytes) => write!(f, "; only {} was seen live at once", ByteSize(*bytes)),
                    None => Ok(()),
                }
            }
            Self::PeaksDroppedInMerge => f.write_str(
                "a collector frees one module's blocks, so no module has peak or temporary figures; \
                 choose the modules with --only",
            ),
            Self::LiveFiguresDroppedInMerge => f.write_str(
                "one module's frees are not seen, so no module has live or peak figures; choose \
                 the modules with --only",
            ),

            Self::ScanOfStoppedGuest => f.write_str(
                "the guest was stopped in the middle of its work, so pointers may live only in \
                 wasm locals, and blocks that seem lost may not be",
            ),
            Self::ScanAfterErrorExit => f.write_str(
                "the guest exited with an error, perhaps from deep in a call, so pointers may \
                 live only in wasm locals",
            ),
            Self::ScanOfCollectedHeap => f.write_str(
                "the heap is garbage-collected, so blocks that seem lost may only be waiting for \
                 the collector",
            ),
            Self::ScanMissesRoots => f.write_str(
                "the guest has more memories or globals than are scanned, and they may hold \
                 pointers",
            ),
            Self::ScanWithoutMemory => {
                f.write_str("the guest's memory could not be read, so every block seems lost")
            }
            Self::ScanOfLiveThreads => f.write_str(
                "other threads were still alive, so a block that seems lost may be held in a wasm \
                 local of one; to rule that out, join those that you start",
            ),
            Self::ScanOfSnapshot => f.write_str(
                "the module starts with a heap that was filled when it was built. Those blocks are \
                 not seen, so what they hold may seem lost; go by the growth over --iterations",
            ),
            Self::SideModulesNotOnStacks => f.write_str(
                "other modules are linked to this one's allocator. Their blocks are counted, but \
                 their frames are on no stack",
            ),
            Self::ScanStopped => f.write_str("the scan was stopped, so these findings are partial"),
            Self::ScanLacksInstances { count } => write!(
                f,
                "the memory of {count} of the instances was not scanned, since their process or \
                 worker was killed or still runs; let it end by itself"
            ),
            Self::ScanCannotSeeScript => f.write_str(
                "a block is lost if no call has passed its address to JavaScript. If a script \
                 reads addresses straight from memory, it may still hold some of these",
            ),
            Self::NoScanInProfile => f.write_str(
                "the profile holds no scan of the memory, so it does not say what is lost. Under \
                 Node, record with --leaks",
            ),
            Self::LimitVariesWithFinalizers => f.write_str(
                "finalizers have freed blocks, so live and peak bytes vary from run to run; limit \
                 `unfreed` or `forgotten`, which repeat",
            ),

            Self::GuestEndedBadly { outcome } => write!(f, "the guest {outcome}"),
            Self::NoTypes => f.write_str(
                "no type is known. Rust, C++ and Zig need debug information for types, and C's \
                 malloc has none",
            ),
            Self::NoTests => f.write_str(
                "no stack is in a test. Profile a test program of Rust or Go, with names",
            ),
            Self::TestsUnnamed => f.write_str(
                "some stacks are in a test that cannot be named. In Rust, build with debug \
                 information, as cargo memprofile test does",
            ),
            Self::TestsGoOn { failed, count } => write!(
                f,
                "the test {failed} has failed, so a new instance runs the other {count}. To see the \
                 message of a panic, pass --nocapture"
            ),
            Self::TestsMerged(tests) => write!(
                f,
                "the optimiser has merged these tests with others that have the same code, and which \
                 now have their figures too: {}. To tell them apart, build without optimising",
                first_few(tests)
            ),
            Self::TestsShareNames(tests) => write!(
                f,
                "several programs have a test of each of these names, and their figures are added \
                 up: {}. Rename the tests or their files, or profile one package at a time, with -p",
                first_few(tests)
            ),
            Self::OnlyTestsJudged => {
                f.write_str("a test has failed, so only the limits of the other tests were checked")
            }
            Self::TestsNotJudged(tests) => write!(
                f,
                "the limits of these tests were not checked, since they failed, did not run or were merged: {}",
                first_few(tests)
            ),
            Self::TestsWithoutLimits(tests) => {
                write!(f, "these tests have no limit: {}", first_few(tests))
            }
            Self::SitesLackLines => f.write_str(
                "some sites have no source line. Build with debug information: debug = true in \
                 Cargo's profile, or -g for clang, emcc and moon",
            ),
            Self::FiguresAtMark {
                title,
                is_one_of_several_instances,
            } => {
                write!(f, "these figures are what was live at the mark \"{title}\"")?;
                if *is_one_of_several_instances {
                    f.write_str(", in the instance that made it")?;
                }
                Ok(())
            }
            Self::RunOptionsUnused => f.write_str(
                "the input is a profile, so nothing is run and the guest's options have no \
                 effect",
            ),
            Self::DebugFileUnused => f.write_str(
                "--debug-file has no effect on a saved profile; pass it to the command that runs \
                 the module",
            ),
            Self::ComparedRunCutShort { outcome } => write!(
                f,
                "the run was cut short, so the figures do not compare: the guest {outcome}"
            ),
            Self::ComparedRunFailed { outcome } => {
                write!(f, "the guest {outcome}, and may not have done all its work")
            }
            Self::OnlyOneRunCountsGrowth => {
                f.write_str("only one of the runs used --memory-grow; record both the same way")
            }
            Self::IterationsDiffer { before, after } => write!(
                f,
                "the runs have --iterations {before} and {after}; record both the same way"
            ),
            Self::ArgumentsDiffer => f.write_str(
                "the runs had different arguments or --invoke, so they may have done different \
                 work",
            ),
            Self::GrowthNotJudged { function } => write!(
                f,
                "{function} rose only once, so how it grows was not judged; add larger sizes"
            ),
            Self::PatternMayBeHidden { pattern, by } => {
                write!(f, "match = \"{pattern}\" is on no stack, but {by}")
            }
            Self::PatternMatchesNoStack { pattern } => write!(
                f,
                "match = \"{pattern}\" fits no function that allocated; check the module itself \
                 to be sure that it has one"
            ),

            Self::Stored { text, .. } => f.write_str(text),
        }
    }
}

impl Display for SourceMapFault {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Unreadable { cause } => f.write_str(cause),
            Self::Damaged { cause } => write!(
                f,
                "it is damaged ({cause}), so lines are missing; build it again"
            ),
            Self::NotPlain => f.write_str("it is not a plain source map, so lines are missing"),
            Self::OfAnotherBuild => f.write_str(
                "it belongs to another build, so lines are missing; use this module's own",
            ),
        }
    }
}

impl Display for UnseenFrees {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::NoFreeFunction => {
                f.write_str("no free function is known; name it with --allocator free=FUNCTION")
            }
            Self::FreeDoesNothing => f.write_str(
                "the allocator never takes a block back, so the optimiser drops the calls that \
                 free; profile a debug build, or one with the default allocator",
            ),
            Self::CountsPages => f.write_str("--memory-grow counts pages, which are never freed"),
            Self::Collected { collector } => {
                write!(f, "{collector} frees without a call that can be seen")
            }
        }
    }
}

impl Display for HiddenBy {
    fn fmt(&self, f: &mut Formatter) -> Result {
        f.write_str(match self {
            Self::TailCalls => {
                "it makes tail calls, which can take it off the stack; build without them"
            }
            Self::Inlining => {
                "copies of it that were inlined cannot be seen; build with debug information"
            }
        })
    }
}

impl Display for CeilingSource {
    fn fmt(&self, f: &mut Formatter) -> Result {
        f.write_str(match self {
            Self::MaxMemoryFlag => "--max-memory",
            Self::ModuleMaximum => "the module's maximum",
            Self::AddressSpace => "the address space",
            Self::Machine => "what this machine or its cgroup has",
        })
    }
}

impl Display for LowMemory {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "{}: the guest ", self.module)?;
        match self.refused_bytes {
            Some(bytes) => write!(f, "was refused a memory of {}", ByteSize(bytes))?,
            None => f.write_str("is running out of memory")?,
        }
        let left = ByteSize(self.limit.bytes.saturating_sub(self.used_bytes));
        let limit = ByteSize(self.limit.bytes);
        write!(f, ": {left} of {limit} is left ({})", self.limit.source)?;
        if let Some(live) = self.live {
            let bytes = ByteSize(live.bytes);
            write!(f, ", with {} live objects in {bytes}", live.objects)?;
        }

        let Some(site) = &self.culprit else {
            return f.write_str(
                ". Live blocks have not grown, so memory is fragmented or taken outside the \
                 allocator",
            );
        };
        let measure = match self.live {
            Some(_) => "of recent growth",
            None => "allocated lately",
        };
        write!(
            f,
            ". Of the {} {measure}, {} comes from {}",
            ByteSize(site.bytes_of_all_sites),
            ByteSize(site.bytes),
            site.function
        )?;
        match (site.file.as_str(), site.line) {
            ("", _) => Ok(()),
            (file, 0) => write!(f, " in {file}"),
            (file, line) => write!(f, " at {file}:{line}"),
        }
    }
}

fn first_few(names: &[String]) -> String {
    const MOST_NAMES: usize = 5;
    let listed = names[..names.len().min(MOST_NAMES)].join(", ");
    match names.len().saturating_sub(MOST_NAMES) {
        0 => listed,
        others => format!("{listed} and {others} more"),
    }
}
