//! The interpreted frames that each call of an interpreter on a stack is running.
//!
//! They change far more often than the calls around them, and mostly at their inner end. So a log
//! says how many stay, and each run remembers the contexts of those.

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::callers::CallerSites;
use super::context_tree::{ContextId, ContextTree};
use crate::wire::{SiteId, event};

/// Several times what a guest logs.
const LONGEST_RUN: usize = 1 << 14;

#[derive(Clone, Default)]
pub struct Runs {
    /// By the depth of the frame that stands for the run.
    by_depth: FxHashMap<usize, Run>,
    /// The depth of the run that frames are added to.
    open: usize,
}

#[derive(Clone, Default)]
struct Run {
    /// Outermost first.
    sites: Vec<SiteId>,
    /// The context outside the run, and then that of each site as far as they are known.
    contexts: Vec<ContextId>,
}

impl Runs {
    pub fn is_empty(&self) -> bool {
        self.by_depth.is_empty()
    }

    pub fn open(&mut self, depth: usize, frames_kept: usize) {
        self.open = depth;
        let run = self.by_depth.entry(depth).or_default();
        run.sites.truncate(frames_kept);
        run.contexts.truncate(frames_kept + 1);
    }

    pub fn push(&mut self, site: SiteId) -> Result<()> {
        let run = self.by_depth.entry(self.open).or_default();
        ensure!(
            run.sites.len() < LONGEST_RUN,
            "the event log has more interpreted frames than any guest logs"
        );
        run.sites.push(site);
        Ok(())
    }

    pub fn sites(&self, depth: usize) -> &[SiteId] {
        self.by_depth.get(&depth).map_or(&[], |run| &run.sites)
    }

    /// The context of the run at a depth, inside `outside`.
    #[inline(never)]
    pub fn follow(
        &mut self,
        depth: usize,
        outside: ContextId,
        tree: &mut ContextTree,
    ) -> Result<ContextId> {
        let Some(Run { sites, contexts }) = self.by_depth.get_mut(&depth) else {
            return Ok(outside);
        };
        if contexts.first() != Some(&outside) {
            contexts.clear();
            contexts.push(outside);
        }
        let known = contexts.len() - 1;
        let mut context = contexts[known];
        for site in &sites[known..] {
            let frame = event::header(event::FRAME, site.0);
            context = tree.follow(context, frame, &CallerSites::default())?;
            contexts.push(context);
        }
        Ok(context)
    }
}
