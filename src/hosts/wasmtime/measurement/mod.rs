//! What can be measured in a run.

mod firefox_profile;
mod sampler;
mod samples;

use std::sync::Arc;

use anyhow::Result;

use super::compile::Compiled;
use super::host_memory::Guests;
use super::log::LogForwarder;
use super::pause::PauseControl;
use crate::hosts::LogSink;
pub use sampler::{RunPhase, Sampler};
pub use samples::CpuSamples;

/// What is measured in a run. It must suit the mode that the module was compiled in.
pub enum Measurement {
    /// Nothing, for `Mode::Plain`.
    None,
    /// For the modes that rewrite the module.
    Allocations(AllocationTracing),
    /// The number of instructions, for `Mode::Fuel`.
    Fuel,
    /// For `Mode::Sampled`.
    CpuTime(Arc<Sampler>),
}

impl Measurement {
    pub(super) fn tracing(&self) -> Option<&AllocationTracing> {
        match self {
            Self::Allocations(tracing) => Some(tracing),
            _ => None,
        }
    }

    pub(super) fn log(&self) -> Option<&Arc<LogForwarder>> {
        Some(&self.tracing()?.log)
    }

    pub(super) fn pause_control(&self) -> Option<&Arc<PauseControl>> {
        self.tracing()?.pause_control.as_ref()
    }

    pub(super) fn sampler(&self) -> Option<&Arc<Sampler>> {
        match self {
            Self::CpuTime(sampler) => Some(sampler),
            _ => None,
        }
    }
}

/// The handles to a run of a rewritten module. A clone refers to the same run.
#[derive(Clone)]
pub struct AllocationTracing {
    pub log: Arc<LogForwarder>,
    pub(super) is_of_component: bool,
    /// Present if the guest was compiled with epoch checks.
    pub pause_control: Option<Arc<PauseControl>>,
}

impl AllocationTracing {
    /// Sends the logs of the next run of `compiled` to `sink`.
    pub fn new(compiled: &Compiled, sink: Arc<dyn LogSink>) -> Result<Self> {
        let log = Arc::new(LogForwarder::new(sink, &compiled.rewritten)?);
        if let Some(memories) = &compiled.memories {
            memories.connect(Arc::clone(&log), Guests::One);
        }
        let engine = compiled.code.engine();
        let can_halt = engine.get_epoch_interruption();
        Ok(Self {
            log,
            is_of_component: compiled.memories.is_some(),
            pause_control: can_halt.then(|| Arc::new(PauseControl::new(engine))),
        })
    }
}
