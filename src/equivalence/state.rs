//! What the model host and the stand-ins for imports keep during one run.

use rand::SeedableRng;
use rand::rngs::StdRng;
use wasmtime::{Func, Result, TypedFunc};

use super::log::{Log, LogAccess};
use crate::instrument::{Embedding, Host};

/// What a host must know of a rewritten module.
#[derive(Clone)]
pub struct Rewriting {
    pub embedding: Embedding,
    pub hook_module: String,
    pub sites: usize,
    pub access: LogAccess,
}

/// What the guest's own imported functions do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Imports {
    Return,
    /// A call first calls one of the guest's exports, and now and then fails.
    CallBackAndFail,
}

/// What the stand-ins of one instance share.
pub struct StandIns {
    pub imports: Imports,
    /// How many of the guest's calls to its imports are under way.
    pub depth: u32,
    /// The exports that a stand-in may call. There are none until the guest has started.
    pub call_backs: Vec<Func>,
    pub was_called_back: bool,
}

/// What a store holds.
pub struct State {
    /// Absent for the original module.
    pub rewriting: Option<Rewriting>,
    pub log: Option<Log>,
    pub hook_calls: u32,
    /// Whether a component has tried to grow its log, and the log is still to be emptied.
    pub flush_is_due: bool,
    /// The export that a JavaScript host calls when an import has thrown.
    pub unwound: Option<TypedFunc<(), ()>>,
    /// The first way in which the guest broke the protocol. It is kept apart from the guest's own
    /// failures, after which a run goes on.
    fault: Option<wasmtime::Error>,

    pub stand_ins: StandIns,
    pub random: StdRng,
    /// All that the guest has been seen to do, in order.
    pub behaviour: Vec<String>,
}

impl State {
    pub fn new(rewriting: Option<Rewriting>, imports: Imports, seed: u64) -> Self {
        Self {
            rewriting,
            log: None,
            hook_calls: 0,
            flush_is_due: false,
            unwound: None,
            fault: None,
            stand_ins: StandIns {
                imports,
                depth: 0,
                call_backs: Vec::new(),
                was_called_back: false,
            },
            random: StdRng::seed_from_u64(seed),
            behaviour: Vec::new(),
        }
    }

    pub fn embedding(&self) -> Option<Embedding> {
        Some(self.rewriting.as_ref()?.embedding)
    }

    pub fn is_javascript(&self) -> bool {
        matches!(
            self.embedding(),
            Some(Embedding::Hosted(Host::Node | Host::Page))
        )
    }

    pub fn note_fault(&mut self, result: Result<()>) {
        if let Err(error) = result {
            self.fault.get_or_insert(error);
        }
    }

    pub fn log_has_filled(&self) -> bool {
        self.log.as_ref().is_some_and(|log| log.has_filled)
    }

    pub fn take_fault(&mut self) -> Result<()> {
        self.fault.take().map_or(Ok(()), Err)
    }
}
