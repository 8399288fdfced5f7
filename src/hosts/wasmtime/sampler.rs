//! Samples the guest's stack at intervals, with wasmtime's `GuestProfiler`.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::Deserialize;
use wasmtime::{AsContext, CallHook, GuestProfiler, Module, WasmBacktrace};

use super::{Code, WasmFrame};

pub struct Sampler {
    code: Code,
    name: String,
    interval: Duration,
    state: Mutex<State>,
}

struct State {
    /// Made once the module is known. A component gives its modules out only in a backtrace.
    profiler: Option<(GuestProfiler, Module)>,
    /// Time in the guest's own code that no sample has taken yet. Waiting in a host call is not in it.
    unsampled: Duration,
    resumed: Instant,
}

/// What the sampler saw.
pub struct CpuSamples {
    /// Each stack's parent and innermost frame. A parent comes before its children.
    pub stacks: Vec<(Option<usize>, WasmFrame)>,
    pub samples: Vec<(usize, Duration)>,
    /// The same in the Firefox Profiler's format.
    pub firefox_json: Vec<u8>,
}

impl Sampler {
    pub fn start(code: &Code, name: &str, interval: Duration) -> Result<Arc<Self>> {
        let state = State {
            profiler: None,
            unsampled: Duration::ZERO,
            resumed: Instant::now(),
        };
        let sampler = Arc::new(Self {
            code: code.clone(),
            name: name.to_owned(),
            interval,
            state: Mutex::new(state),
        });
        let ticking = Arc::downgrade(&sampler);
        thread::Builder::new()
            .name("sampler".to_owned())
            .spawn(move || {
                while let Some(sampler) = ticking.upgrade() {
                    sampler.code.engine().increment_epoch();
                    drop(sampler);
                    thread::sleep(interval);
                }
            })?;
        Ok(sampler)
    }

    fn profiler(&self, module: Option<&Module>) -> wasmtime::Result<GuestProfiler> {
        GuestProfiler::new(
            self.code.engine(),
            &self.name,
            self.interval,
            module.map(|module| (self.name.clone(), module.clone())),
        )
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn on_transition(&self, transition: CallHook) {
        let mut state = self.state();
        if transition.entering_host() {
            let ran = state.resumed.elapsed();
            state.unsampled += ran;
        }
        state.resumed = Instant::now();
    }

    /// Time that `counts` is false for is dropped.
    pub(super) fn sample(&self, store: impl AsContext, counts: bool) {
        let state = &mut *self.state();
        let time = std::mem::take(&mut state.unsampled) + state.resumed.elapsed();
        if state.profiler.is_none() {
            let stack = WasmBacktrace::capture(&store);
            let module = stack
                .frames()
                .iter()
                .find(|frame| self.code.frame(frame).is_some())
                .map(|frame| frame.module().clone());
            state.profiler =
                module.and_then(|module| Some((self.profiler(Some(&module)).ok()?, module)));
        }
        if let Some((profiler, _)) = state.profiler.as_mut().filter(|_| counts) {
            profiler.sample(store, time);
        }
        state.resumed = Instant::now();
    }

    /// `GuestProfiler` gives its samples out only as JSON, so they are read back from that.
    pub fn finish(&self) -> Result<CpuSamples> {
        let mut firefox_json = Vec::new();
        let (profiler, module) = self.state().profiler.take().unzip();
        profiler
            .map_or_else(|| self.profiler(None), Ok)?
            .finish(&mut firefox_json)?;
        let profile: FirefoxProfile = serde_json::from_slice(&firefox_json)?;
        let thread = profile
            .threads
            .into_iter()
            .next()
            .context("the sampler saw no thread")?;

        let frames = module
            .map(|module| self.frames_at(&module, &thread.frame_table.address))
            .unwrap_or_default();
        let stacks = thread
            .stack_table
            .prefix
            .into_iter()
            .zip(thread.stack_table.frame);
        let samples = thread
            .samples
            .stack
            .into_iter()
            .zip(thread.samples.microseconds);
        Ok(CpuSamples {
            stacks: stacks
                .map(|(parent, frame)| (parent, frames[frame]))
                .collect(),
            samples: samples
                .filter_map(|(stack, time)| Some((stack?, Duration::from_micros(time))))
                .collect(),
            firefox_json,
        })
    }

    /// From offsets in the machine code to offsets in the module.
    fn frames_at(&self, module: &Module, addresses: &[usize]) -> Vec<WasmFrame> {
        let mut functions: Vec<_> = module
            .functions()
            .map(|function| (function.offset, function.index))
            .collect();
        functions.sort_unstable();
        let instructions: Vec<_> = module.address_map().into_iter().flatten().collect();
        let frame = |&address: &usize| {
            let (start, function) = functions[functions
                .partition_point(|each| each.0 <= address)
                .saturating_sub(1)];
            let before = &instructions[..instructions.partition_point(|each| each.0 <= address)];
            let offset = before
                .last()
                .filter(|instruction| instruction.0 >= start)
                .and_then(|instruction| instruction.1);
            WasmFrame {
                function: function.as_u32(),
                offset: offset.and_then(|offset| self.code.offset_in_core(offset as usize)),
            }
        };
        addresses.iter().map(frame).collect()
    }
}

#[derive(Deserialize)]
struct FirefoxProfile {
    threads: Vec<Thread>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Thread {
    frame_table: FrameTable,
    stack_table: StackTable,
    samples: SampleTable,
}

#[derive(Deserialize)]
struct FrameTable {
    address: Vec<usize>,
}

#[derive(Deserialize)]
struct StackTable {
    prefix: Vec<Option<usize>>,
    frame: Vec<usize>,
}

#[derive(Deserialize)]
struct SampleTable {
    stack: Vec<Option<usize>>,
    #[serde(rename = "threadCPUDelta")]
    microseconds: Vec<u64>,
}
