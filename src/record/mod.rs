//! Events in; figures for every call stack out.

mod batches;
mod contexts;
pub mod event;
mod live;
mod phases;
mod recording;
mod retention;
mod sizes;
mod tally;
#[cfg(test)]
mod tests;
mod timeline;

use std::ops::Range;

use anyhow::{Context as _, Result, bail};

pub use contexts::{CUT_SITE, ROOT};
use contexts::{ContextId, Contexts, Limits, WARMUP};
use live::{Block, LiveBlocks};
pub use phases::{MOST_PHASES, Phases};
pub use recording::{Anomalies, Census, Recording};
pub use retention::Retention;
use tally::Tallies;
pub use tally::{Amount, Figures};
pub use timeline::Moment;
use timeline::Timeline;

/// After memory has grown, the allocation that needed it is awaited for this many batches.
const BATCHES_TO_AWAIT: u32 = 10;

/// Replays an event log.
#[derive(Clone)]
pub struct Recorder {
    contexts: Contexts,
    live: LiveBlocks,
    tallies: Tallies,
    /// The latest allocation, or zero once it is freed.
    newest: u64,
    linear_memory: u64,
    anomalies: Anomalies,
    /// The address of the block that is being resized.
    resized: u64,
    retention: Option<Box<Retention>>,
    phases: Phases,
    timeline: Timeline,
    /// The stretch of time that the latest batch fell in, and its length in words.
    micros: Range<u64>,
    batch_length: usize,
    words_replayed: usize,
    /// For how many more batches the allocation that made memory grow is awaited.
    awaits_allocation: u32,
    refused_memory: Option<u64>,
}

impl Recorder {
    /// Prepares for a module with this many call sites.
    pub fn new(sites: usize, watches_leaks: bool) -> Self {
        Self {
            retention: watches_leaks.then(Box::default),
            ..Self::with_limits(sites, Limits::default())
        }
    }

    fn with_limits(sites: usize, limits: Limits) -> Self {
        Self {
            contexts: Contexts::new(sites, limits),
            live: LiveBlocks::default(),
            tallies: Tallies::default(),
            newest: 0,
            linear_memory: 0,
            anomalies: Anomalies::default(),
            resized: 0,
            retention: None,
            phases: Phases::default(),
            timeline: Timeline::default(),
            micros: 0..0,
            batch_length: 0,
            words_replayed: 0,
            awaits_allocation: 0,
            refused_memory: None,
        }
    }

    /// Takes in events until at most `left` words are left, and returns those.
    fn replay_down_to<'a>(&mut self, mut words: &'a [u32], left: usize) -> Result<&'a [u32]> {
        use event::{
            ALLOCATE, ALLOCATE_WIDE, COUNT, FRAME, FREE, FREE_WIDE, NOTICE, TAG_BITS, TAG_MASK,
        };
        let wide = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
        while words.len() > left {
            let first = words[0];
            if let (FREE, &[_, address, ref rest @ ..]) = (first & TAG_MASK, words) {
                self.free(address.into());
                words = rest;
                continue;
            }
            // Most allocations follow one in the same function.
            if let &[_, header, address, size, ref rest @ ..] = words
                && (first & TAG_MASK, header & TAG_MASK) == (FRAME, ALLOCATE)
            {
                let context = self
                    .contexts
                    .enter((header >> TAG_BITS) as usize, &[first])?;
                self.allocate(context, address.into(), size.into());
                words = rest;
                continue;
            }
            let changed = words
                .iter()
                .take_while(|&word| word & TAG_MASK == FRAME)
                .count();
            let (frames, &[header, ref operands @ ..]) = words.split_at(changed) else {
                bail!("the event log ends inside an event");
            };
            let payload = header >> TAG_BITS;
            words = match (header & TAG_MASK, operands) {
                (ALLOCATE, &[address, size, ref rest @ ..]) => {
                    let context = self.contexts.enter(payload as usize, frames)?;
                    self.allocate(context, address.into(), size.into());
                    rest
                }
                (ALLOCATE_WIDE, &[a, b, c, d, ref rest @ ..]) => {
                    let context = self.contexts.enter(payload as usize, frames)?;
                    let address = Some(wide(a, b))
                        .filter(|&address| address != 0)
                        .unwrap_or(self.resized);
                    self.allocate(context, address, wide(c, d));
                    rest
                }
                (COUNT, &[a, b, ref rest @ ..]) => {
                    let context = self.contexts.enter(payload as usize, frames)?;
                    self.tallies.allocate(context, wide(a, b));
                    rest
                }
                (FREE_WIDE, &[a, b, ref rest @ ..]) => {
                    self.free(wide(a, b));
                    rest
                }
                (NOTICE, &[depth, _, ref rest @ ..]) if payload == event::FREE_STACK => {
                    let context = self.contexts.enter(depth as usize, frames)?;
                    self.retention
                        .iter_mut()
                        .for_each(|retention| retention.freeing = Some(context));
                    rest
                }
                (NOTICE, &[length, _, ref rest @ ..]) if payload == event::MARK => {
                    self.mark(length, rest)?
                }
                (NOTICE, &[a, b, ref rest @ ..]) => {
                    self.notice(payload, wide(a, b))?;
                    rest
                }
                _ => bail!("the event log is damaged"),
            };
        }
        Ok(words)
    }

    /// Returns the words after the name.
    #[cold]
    fn mark<'a>(&mut self, length: u32, words: &'a [u32]) -> Result<&'a [u32]> {
        let name = words
            .split_at_checked(length.div_ceil(4) as usize)
            .filter(|_| length <= event::LONGEST_MARK);
        let (name, rest) = name.context("the event log ends inside a mark")?;
        let name: Vec<_> = name
            .iter()
            .flat_map(|word| word.to_le_bytes())
            .take(length as usize)
            .collect();
        let phase = self.phases.mark(
            &String::from_utf8_lossy(&name),
            self.time_before(rest),
            &self.tallies,
        );
        self.contexts.enter_phase(phase)?;
        Ok(rest)
    }

    #[inline(always)]
    fn allocate(&mut self, context: ContextId, address: u64, size: u64) {
        if let Some(replaced) = self.live.insert(address, Block { context, size }) {
            self.anomalies.unseen_frees += 1;
            self.release(replaced, false);
        }
        self.tallies.allocate(context, size);
        if let Some(retention) = &mut self.retention {
            retention.note_block(address, size);
        }
        self.newest = address;
    }

    #[inline(always)]
    fn free(&mut self, address: u64) {
        match self.live.remove(address) {
            Some(block) => {
                let temporary = self.newest == address;
                self.newest = if temporary { 0 } else { self.newest };
                self.release(block, temporary);
            }
            None => self.free_in_vain(address),
        }
    }

    #[cold]
    fn free_in_vain(&mut self, address: u64) {
        let is_double = self.live.was_freed(address);
        *if is_double {
            &mut self.anomalies.double_frees
        } else {
            &mut self.anomalies.unknown_frees
        } += 1;
        if let Some(retention) = &mut self.retention {
            *retention
                .invalid_frees
                .entry((retention.freeing, is_double))
                .or_default() += 1;
        }
    }

    #[inline(always)]
    fn release(&mut self, block: Block, temporary: bool) {
        if block.context & WARMUP == 0 {
            self.tallies.free(block.context, block.size, temporary);
        } else if let Some(retention) = &mut self.retention {
            let left = &mut retention.warmup_live[(block.context & !WARMUP) as usize];
            (left.objects, left.bytes) = (left.objects - 1, left.bytes.wrapping_sub(block.size));
        }
    }

    /// By context, with what is left of warm-up.
    fn live_by_context(&self, warmup: &[Amount]) -> Vec<Amount> {
        let mut live = self.tallies.live();
        live.resize(live.len().max(warmup.len()), Amount::default());
        live.iter_mut()
            .zip(warmup)
            .for_each(|(live, warmup)| *live += *warmup);
        live
    }

    fn notice(&mut self, kind: u32, value: u64) -> Result<()> {
        let (address, size) = (value & u64::from(u32::MAX), value >> 32);
        match kind {
            event::MEMORY_GREW_OUTSIDE => {
                let (growth, (times, bytes)) = (
                    value.saturating_sub(self.linear_memory),
                    self.anomalies.foreign_growth,
                );
                self.anomalies.foreign_growth = (times + u64::from(growth > 0), bytes + growth);
                self.linear_memory = value;
            }
            event::MEMORY_REFUSED => {
                (self.refused_memory, self.awaits_allocation) = (Some(value), 0)
            }
            event::BYPASS => self.anomalies.bypasses.get_or_insert((value as u32, 0)).1 += 1,
            event::FREE_IF_LIVE => _ = self.live.get(value).map(|_| self.free(value)),
            event::FREE_RANGE
                if self
                    .live
                    .get(address)
                    .is_some_and(|block| block.size == size) =>
            {
                self.free(address)
            }
            event::FREE_RANGE => self
                .live
                .within(address..address + size)
                .into_iter()
                .for_each(|(address, _)| self.free(address)),
            event::RESIZE => {
                self.resized = self.find_resized(address, size).unwrap_or(address);
                self.free(self.resized);
            }
            event::MEMORY_SIZE => {
                if (1..value).contains(&self.linear_memory) {
                    self.awaits_allocation = BATCHES_TO_AWAIT;
                }
                self.linear_memory = value;
                self.retention
                    .iter_mut()
                    .for_each(|retention| _ = retention.initial_memory.get_or_insert(value));
            }
            event::CALLS_MADE => {
                if let Some(mut retention) = self.retention.take() {
                    retention
                        .history
                        .push((value, self.live_by_context(&retention.warmup_live)));
                    self.retention = Some(retention);
                }
            }
            event::WARMUP_ENDED => {
                // The blocks stay known, so that freeing one later is no surprise.
                self.live.mark_all(WARMUP);
                if let Some(mut retention) = self.retention.take() {
                    retention.warmup_live = self.live_by_context(&retention.warmup_live);
                    retention.warmup_bytes = (self.allocated().1, self.tallies.peak_bytes());
                    self.retention = Some(retention);
                }
                (self.tallies, self.timeline) = Default::default();
                self.phases.forget_marks();
                self.contexts.cut_stacks = 0;
            }
            _ => bail!("the event log holds an unknown notice"),
        }
        Ok(())
    }

    /// An optimiser passes garbage for an address that the allocator has no use for. The size then has to do.
    fn find_resized(&mut self, address: u64, size: u64) -> Option<u64> {
        let mut has_size = |address: &u64| {
            self.live
                .get(*address)
                .is_some_and(|block| block.size == size)
        };
        [address, self.newest]
            .into_iter()
            .find(&mut has_size)
            .or_else(|| {
                let alike: Vec<_> = self
                    .live
                    .within(0..u64::MAX)
                    .into_iter()
                    .filter(|(_, block)| block.size == size)
                    .collect();
                <[_; 1]>::try_from(alike).ok().map(|[(address, _)]| address)
            })
    }

    /// The number of allocations so far, and their bytes.
    pub fn allocated(&self) -> (u64, u64) {
        let amounts = self.tallies.figures().map(|(_, figures)| figures.allocated);
        amounts.fold((0, 0), |(objects, bytes), amount| {
            (objects + amount.objects, bytes.saturating_add(amount.bytes))
        })
    }

    /// A recorder that goes on from here with its figures at zero.
    pub fn fork(&self) -> Result<Self> {
        let mut fork = Self {
            anomalies: Anomalies::default(),
            ..self.clone()
        };
        fork.replay(&event::notice(event::WARMUP_ENDED, 0))
            .map(|()| fork)
    }

    pub fn linear_memory(&self) -> u64 {
        self.linear_memory
    }

    /// The last size that a memory was not allowed to grow to.
    pub fn refused_memory(&self) -> Option<u64> {
        self.refused_memory
    }

    pub fn live_bytes(&self) -> u64 {
        self.tallies.live_bytes()
    }

    /// By context.
    pub fn live(&self) -> Vec<Amount> {
        self.tallies.live()
    }

    pub fn census(&self) -> Census {
        Census(self.live.within(0..u64::MAX))
    }

    pub fn recording(&self) -> Recording {
        Recording {
            contexts: self.contexts.tree().to_vec(),
            figures: self.tallies.figures().collect(),
            linear_memory: self.linear_memory,
            anomalies: self.anomalies.clone(),
            retention: self.retention.as_deref().cloned(),
            cut_stacks: self.contexts.cut_stacks,
            timeline: self.timeline.points.clone(),
            sizes: self.tallies.sizes.classes(),
            phases: self.phases.clone(),
        }
    }
}
