//! A module whose instances are collected, with its debug information.

use std::sync::{Arc, Mutex};

use crate::instrument::{Manifest, Prepared};
use crate::module::Original;
use crate::symbols::Symbolizer;
use crate::sync::lock;

self_cell::self_cell!(
    struct OwnedSymbolizer {
        owner: Arc<Prepared>,
        #[not_covariant]
        dependent: Symbolizer,
    }
);

pub struct CollectedModule {
    prepared: Arc<Prepared>,
    /// Made for the first profile and then kept, since reading DWARF is most of a profile's cost.
    symbolizer: Mutex<Option<OwnedSymbolizer>>,
}

impl CollectedModule {
    pub fn new(prepared: Arc<Prepared>) -> Self {
        Self {
            prepared,
            symbolizer: Mutex::new(None),
        }
    }

    pub fn original(&self) -> &Original {
        &self.prepared.original
    }

    pub fn manifest(&self) -> &Manifest {
        &self.prepared.manifest
    }

    pub fn with_symbolizer<T>(&self, work: impl FnOnce(&Symbolizer) -> T) -> T {
        let mut slot = lock(&self.symbolizer);
        let owned = slot.get_or_insert_with(|| {
            OwnedSymbolizer::new(Arc::clone(&self.prepared), |prepared| {
                let mut symbolizer = Symbolizer::new(&prepared.original);
                symbolizer.wrappers = &prepared.manifest.wrappers;
                symbolizer
            })
        });
        owned.with_dependent(|_, symbolizer| work(symbolizer))
    }
}
