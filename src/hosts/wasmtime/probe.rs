//! The ways in which a run can be watched.

use std::sync::Arc;

use anyhow::Result;

use super::{Compiled, Feed, Gate, HostMemories, Sampler};
use crate::hosts::{InstanceHandle, LogSink};

/// What watches the guest. It must suit the mode that the module was compiled in.
pub enum Probe {
    None,
    Events(Events),
    Fuel,
    Cpu(Arc<Sampler>),
}

#[derive(Clone)]
pub struct Events {
    pub feed: Arc<Feed>,
    /// A component's log is found among the memories that we made for it.
    pub memories: Option<Arc<HostMemories>>,
    pub gate: Option<Arc<Gate>>,
}

impl Events {
    /// Sends the log of a run of `compiled` to `sink`.
    pub fn new(
        compiled: &Compiled,
        sink: Arc<dyn LogSink>,
        instance: InstanceHandle,
    ) -> Result<Self> {
        let feed = Feed::new(move |batch| sink.add_events(instance, batch))?;
        Ok(Self {
            feed: Arc::new(feed),
            memories: compiled.memories.clone(),
            gate: None,
        })
    }

    /// Lets the guest be paused, which needs code that was compiled to be halted.
    pub fn allow_pausing(&mut self, compiled: &Compiled) {
        self.gate = Some(Arc::new(Gate::new(compiled.code.engine())));
    }
}

impl Probe {
    pub(super) fn events(&self) -> Option<&Events> {
        if let Self::Events(events) = self {
            Some(events)
        } else {
            None
        }
    }

    pub(super) fn feed(&self) -> Option<&Arc<Feed>> {
        self.events().map(|events| &events.feed)
    }
}
