//! An engine for the user's own Rust program, in which every instance of one component is recorded.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use wasmtime::component::Component;
use wasmtime::{Config, Engine};

use super::compile::{Artifact, compile_rewritten, rewrite_for};
use super::host_memory::{Guests, HostMemories};
use super::log::LogForwarder;
use crate::hosts::LogSink;
use crate::instrument::Preparation;
use crate::module::Original;

pub struct RecordedEngine {
    /// The rewritten component, which also holds the engine.
    pub component: Component,
    log: Arc<LogForwarder>,
}

impl RecordedEngine {
    pub fn new(
        original: &Arc<Original>,
        preparation: &Preparation,
        config: &Config,
        sink: Arc<dyn LogSink>,
    ) -> Result<Self> {
        let memories = HostMemories::for_runs_of(original)?;
        let mut config = config.clone();
        Arc::clone(&memories).install(config.wasm_multi_memory(true));
        let engine = Engine::new(&config)?;

        let rewritten = rewrite_for(&engine, original, preparation)?;
        let code = compile_rewritten(&engine, original, rewritten.binary, None)?;
        let Artifact::Component(component) = code.artifact().clone() else {
            bail!("this is no component");
        };
        let log = Arc::new(LogForwarder::new(sink, &rewritten.modules)?);
        memories.connect(Arc::clone(&log), Guests::Many);
        Ok(Self { component, log })
    }

    /// Calls `look` once the sink has taken in all that any instance has logged.
    pub fn when_caught_up<T: Send + 'static>(
        &self,
        look: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        self.log
            .when_caught_up(look)
            .context("the event log is damaged")
    }
}
