//! The frames of JavaScript that a log has defined.
//!
//! They form a tree, since each names the frame outside it. So one site on the shadow stack stands
//! for a whole run of them.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use crate::wire::SiteId;
use crate::wire::decode::Caller;
use crate::wire::event::{FIRST_CALLER_SITE, FIRST_ENTRY_SITE, NO_CALLER_SITE, RESTART_SITE};

/// Both are several times what our own hosts define.
const MOST_CALLERS: usize = 1 << 22;
const LONGEST_CHAIN: u32 = 1024;

/// The position of a caller among those that a log has defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallerId(u32);

/// What a frame that an entry point has pushed stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CallerFrame {
    /// That caller, and all those outside it.
    Known(CallerId),
    /// Frames that were not captured.
    Unknown,
    Nothing,
}

impl CallerFrame {
    /// Gives nothing for a site of another kind.
    pub fn of_site(site: SiteId) -> Option<Self> {
        if site < FIRST_CALLER_SITE || site == RESTART_SITE {
            None
        } else if site < FIRST_ENTRY_SITE {
            Some(Self::Known(CallerId(site.0 - FIRST_CALLER_SITE.0)))
        } else if site == NO_CALLER_SITE {
            Some(Self::Nothing)
        } else {
            // An entry point's own frame is logged only if the host has failed to replace it.
            Some(Self::Unknown)
        }
    }

    /// Whether it is valid once this many callers have been defined.
    pub(super) fn is_defined(self, caller_count: usize) -> bool {
        match self {
            Self::Known(id) => (id.0 as usize) < caller_count,
            Self::Unknown | Self::Nothing => true,
        }
    }
}

/// Copies share their table, until one of them defines more.
#[derive(Clone, Default)]
pub struct Callers(Arc<Vec<Entry>>);

#[derive(Clone)]
struct Entry {
    caller: Caller,
    outer: CallerFrame,
    depth: u32,
}

impl Callers {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// A caller, and the frame outside it.
    pub fn get(&self, id: CallerId) -> (&Caller, CallerFrame) {
        let entry = &self.0[id.0 as usize];
        (&entry.caller, entry.outer)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Caller> {
        self.0.iter().map(|entry| &entry.caller)
    }

    pub(super) fn define(&mut self, caller: Caller) -> Result<()> {
        let outer = CallerFrame::of_site(caller.outer).filter(|it| it.is_defined(self.count()));
        let Some(outer) = outer else {
            bail!("the event log names an unknown caller");
        };
        let depth = match outer {
            CallerFrame::Known(id) => self.0[id.0 as usize].depth + 1,
            CallerFrame::Unknown | CallerFrame::Nothing => 1,
        };
        ensure!(
            depth <= LONGEST_CHAIN && self.count() < MOST_CALLERS,
            "the event log defines more callers than any host does"
        );
        Arc::make_mut(&mut self.0).push(Entry {
            caller,
            outer,
            depth,
        });
        Ok(())
    }
}
