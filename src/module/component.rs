//! Chooses which of a component's core modules to profile.
//!
//! Beside the program, a component holds small modules that wire it up, and often an adapter from
//! WASI preview 1. The program is taken to be the largest module with a heap, or the largest of all
//! if none has a heap.

use std::ops::Range;

use anyhow::{Context, Result};
use wasmparser::{Parser, Payload};

use super::format::damaged;
use super::layout::Layout;

/// The name under which the WASI adapter imports from the program.
const ADAPTED_MODULE: &str = "__main_module__";

/// The core module that is profiled, and what lies around it.
pub struct CoreChoice {
    /// Where the module lies in the binary.
    pub range: Range<usize>,
    pub has_adapter: bool,
    /// How many other modules have a heap, which goes unprofiled.
    pub other_heaps: usize,
}

impl CoreChoice {
    /// The choice in a binary that is itself a core module.
    pub fn whole(module: &[u8]) -> Self {
        Self {
            range: 0..module.len(),
            has_adapter: false,
            other_heaps: 0,
        }
    }

    /// Fails if the component is damaged, or holds no code but an adapter's.
    pub fn in_component(component: &[u8]) -> Result<Self> {
        let mut has_adapter = false;
        let mut candidates = Vec::new();
        for range in core_module_ranges(component)? {
            let module = component
                .get(range.clone())
                .context("the component is cut short; build it again")?;
            let layout = Layout::read(module)?;
            if is_adapter(&layout) {
                has_adapter = true;
            } else if layout.has_code() {
                let has_heap = layout.exports_memory || layout.export("malloc").is_some();
                candidates.push(Candidate { range, has_heap });
            }
        }

        let program = candidates
            .iter()
            .max_by_key(|module| (module.has_heap, module.range.len(), module.range.start))
            .context("the component holds no code to profile")?;
        let heap_count = candidates.iter().filter(|module| module.has_heap).count();
        Ok(Self {
            range: program.range.clone(),
            has_adapter,
            other_heaps: heap_count.saturating_sub(1),
        })
    }
}

/// A core module that may be the program.
struct Candidate {
    range: Range<usize>,
    has_heap: bool,
}

/// Where each core module lies, in nested components too. A range may pass the end of the binary.
fn core_module_ranges(component: &[u8]) -> Result<Vec<Range<usize>>> {
    let mut ranges = Vec::new();
    for payload in Parser::new(0).parse_all(component) {
        if let Payload::ModuleSection {
            unchecked_range, ..
        } = payload.map_err(damaged)?
        {
            ranges.push(unchecked_range);
        }
    }
    Ok(ranges)
}

fn is_adapter(layout: &Layout) -> bool {
    layout
        .imports
        .iter()
        .any(|import| import.module == ADAPTED_MODULE)
}
