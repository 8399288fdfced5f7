//! Memories that we map ourselves.
//!
//! wasmtime gives a host no way to reach a memory inside a component, and each event log is one. It
//! also reserves 4 GiB of address space for each memory, which a log does not need and `ulimit -v`
//! may not allow. It does not say which memory it is making, so a log is known by its limits.

mod component_log;
mod mapping;

use std::sync::{Arc, Mutex, Weak};

use anyhow::ensure;
use itertools::Itertools;
use wasmparser::{Parser, Payload};
use wasmtime::{
    Config, InstanceAllocationStrategy, LinearMemory, MemoryCreator, MemoryType, Result,
};

use super::log::LogForwarder;
use crate::module::{ModuleNumber, Original};
use crate::sync::lock;
use crate::wire::log_memory::{
    BYTES, HEAP_MARK, MOST_MODULES_IN_COMPONENT, MOST_PAGES_IN_COMPONENT, PAGE_BYTES,
};
use component_log::ComponentLog;
use mapping::{Mapping, PlainMemory};

/// The address space of each of the guest's memories. It is wasmtime's default on a 64-bit machine.
pub const RESERVED_BYTES: u64 = 1 << 32;

/// Makes the memories of one engine.
#[derive(Default)]
pub struct HostMemories {
    /// Where the logs of a component go that is instantiated now.
    run: Mutex<Option<Run>>,
}

#[derive(Clone)]
struct Run {
    forwarder: Arc<LogForwarder>,
    guest_memories: GuestMemories,
    guests: Guests,
}

/// How many guests may run in an engine at once.
#[derive(Clone, Copy, PartialEq)]
pub enum Guests {
    One,
    /// No guest's heap can then be looked for among all memories.
    Many,
}

/// The memories of a run, apart from its logs.
#[derive(Clone, Default)]
struct GuestMemories(Arc<Mutex<Vec<Weak<Mapping>>>>);

/// The limits that tell a log from other memories.
#[derive(Clone, Copy, PartialEq)]
pub enum LogLimits {
    OfCoreModule,
    InComponent(ModuleNumber),
}

impl LogLimits {
    pub fn of(size: u64, maximum: Option<u64>) -> Option<Self> {
        if size != u64::from(BYTES) {
            return None;
        }
        if maximum == Some(size) {
            return Some(Self::OfCoreModule);
        }
        let most_pages = u32::try_from(maximum? / u64::from(PAGE_BYTES)).ok()?;
        let number = MOST_PAGES_IN_COMPONENT.checked_sub(most_pages)?;
        (number < MOST_MODULES_IN_COMPONENT).then_some(Self::InComponent(ModuleNumber(number)))
    }
}

pub fn is_address_space_limited() -> bool {
    #[cfg(unix)]
    return rustix::process::getrlimit(rustix::process::Resource::As)
        .current
        .is_some();
    #[cfg(not(unix))]
    false
}

impl HostMemories {
    /// Fails if one of the guest's own memories would pass for a log.
    pub fn for_runs_of(original: &Original) -> anyhow::Result<Arc<Self>> {
        let mut memories = original.layout().memories.clone();
        for payload in Parser::new(0).parse_all(&original.wasm().bytes).flatten() {
            if let Payload::MemorySection(section) = payload {
                memories.extend(section.into_iter().flatten());
            }
        }
        ensure!(
            !memories.iter().any(has_limits_of_log),
            "one of its memories has {} pages and the same maximum as memprofile's own, so the two \
             cannot be told apart; give it one page more",
            BYTES / PAGE_BYTES
        );
        Ok(Arc::default())
    }

    /// Has an engine take its memories from here.
    pub fn install(self: Arc<Self>, config: &mut Config) {
        config
            .with_host_memory(self)
            .allocation_strategy(InstanceAllocationStrategy::OnDemand)
            .memory_reservation(RESERVED_BYTES)
            .memory_init_cow(false);
    }

    /// Sends the logs of all instances that are made from now on to `forwarder`.
    pub fn connect(&self, forwarder: Arc<LogForwarder>, guests: Guests) {
        *lock(&self.run) = Some(Run {
            forwarder,
            guest_memories: GuestMemories::default(),
            guests,
        });
    }

    fn make(
        &self,
        size: usize,
        maximum: Option<usize>,
        reserved: usize,
        guard: usize,
    ) -> Result<Box<dyn LinearMemory>> {
        let limits = LogLimits::of(size as u64, maximum.map(|bytes| bytes as u64));
        let capacity = if limits.is_some() { size } else { reserved };
        let mapping = Mapping::new(size, capacity, guard)?;
        let Some(run) = lock(&self.run).clone() else {
            return Ok(Box::new(PlainMemory(mapping)));
        };
        if let Some(LogLimits::InComponent(module)) = limits {
            return Ok(Box::new(ComponentLog::open(mapping, module, run)?));
        }
        run.guest_memories.add(&mapping);
        Ok(Box::new(PlainMemory(mapping)))
    }
}

fn has_limits_of_log(memory: &wasmparser::MemoryType) -> bool {
    let page_bytes = memory
        .page_size_log2
        .map_or(PAGE_BYTES.into(), |bits| 2u64.saturating_pow(bits));
    let bytes = |pages: u64| pages.saturating_mul(page_bytes);
    LogLimits::of(bytes(memory.initial), memory.maximum.map(bytes)).is_some()
}

// SAFETY: each memory is zeroed, is page-aligned, never moves, and has the guard that wasmtime asks
// for, with all that lies past its size inaccessible. Compiled code relies on the reservation in
// place of checking addresses, and each of the guest's memories has it. A log does not: only our
// own code can name that memory, and it steps through it in order, so it would meet the guard.
unsafe impl MemoryCreator for HostMemories {
    fn new_memory(
        &self,
        _: MemoryType,
        minimum: usize,
        maximum: Option<usize>,
        reserved: Option<usize>,
        guard: usize,
    ) -> Result<Box<dyn LinearMemory>, String> {
        self.make(minimum, maximum, reserved.unwrap_or(0), guard)
            .map_err(|error| error.to_string())
    }
}

impl GuestMemories {
    fn add(&self, mapping: &Arc<Mapping>) {
        let mut all = lock(&self.0);
        all.retain(|mapping| mapping.strong_count() > 0);
        all.push(Arc::downgrade(mapping));
    }

    /// The one memory that starts with [`HEAP_MARK`].
    ///
    /// # Safety
    ///
    /// No other thread runs code of the guest.
    unsafe fn find_marked(&self) -> Option<Arc<Mapping>> {
        let is_marked = |mapping: &Arc<Mapping>| {
            // SAFETY: the bytes are accessible, and the caller vouches that nothing writes to them.
            unsafe { &*mapping.bytes() }.starts_with(&HEAP_MARK)
        };
        let all = lock(&self.0);
        let marked = all.iter().filter_map(Weak::upgrade).filter(is_marked);
        marked.exactly_one().ok()
    }
}
