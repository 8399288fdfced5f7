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
}

/// Each thread numbers its callers from zero. This has their sites among those of all threads.
#[derive(Clone, Default)]
pub struct CallerSites(Vec<SiteId>);

impl CallerSites {
    /// Gives nothing for a caller that is not defined. A site of another kind stays as it is.
    #[inline]
    pub(super) fn resolve(&self, site: SiteId) -> Option<SiteId> {
        match CallerFrame::of_site(site) {
            Some(CallerFrame::Known(id)) => self.0.get(id.0 as usize).copied(),
            _ => Some(site),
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

    pub(super) fn define(&mut self, caller: Caller, of_thread: &mut CallerSites) -> Result<()> {
        let outer = of_thread
            .resolve(caller.outer)
            .and_then(CallerFrame::of_site);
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
        of_thread
            .0
            .push(SiteId(FIRST_CALLER_SITE.0 + self.count() as u32));
        Arc::make_mut(&mut self.0).push(Entry {
            caller,
            outer,
            depth,
        });
        Ok(())
    }
}
