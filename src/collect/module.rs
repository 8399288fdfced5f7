//! A module whose instances are collected, with its debug information.

use std::sync::{Arc, Mutex};

use crate::instrument::{Manifest, Prepared};
use crate::module::Original;
use crate::symbols::{Frame, Symbolizer, is_in_npm_package, is_nameless};
use crate::sync::lock;
use crate::toolchain;

/// The exports by which a module is started as a program.
const PROGRAM_STARTS: [&str; 3] = ["_start", "main", "__main_argc_argv"];

/// Which of a module's frames tell the user less than the line of JavaScript that has called it.
#[derive(Clone, Copy, PartialEq)]
pub enum Yielding {
    /// No JavaScript is on any stack.
    None,
    /// Those of the allocator's own functions, when JavaScript asks them for a block.
    Allocator,
    /// Also the nameless. The module is a stripped library of the user's. Its exports still have the user's names.
    Nameless,
    All,
}

impl Yielding {
    pub fn applies_to(self, frame: &Frame, is_allocator: bool) -> bool {
        match self {
            Self::None => false,
            Self::Allocator => is_allocator,
            Self::Nameless => is_allocator || is_nameless(&frame.symbol),
            Self::All => true,
        }
    }

    /// Whether the user needs a line of JavaScript to tell what has allocated.
    pub fn needs_callers(self) -> bool {
        matches!(self, Self::Nameless | Self::All)
    }
}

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

    pub fn yielding_to_callers(&self, symbolizer: &Symbolizer) -> Yielding {
        let is_program = || {
            let mut names = PROGRAM_STARTS.iter();
            names.any(|name| symbolizer.exports_function(name))
        };
        let has_generated_exports = || {
            let mut toolchains = toolchain::ALL.iter();
            toolchains.any(|it| it.has_generated_exports(self.original().layout()))
        };
        if self.is_from_package() {
            Yielding::All
        } else if !symbolizer.is_stripped() || is_program() {
            Yielding::Allocator
        } else if has_generated_exports() {
            Yielding::All
        } else {
            Yielding::Nameless
        }
    }

    fn is_from_package(&self) -> bool {
        let wasm = self.original().wasm();
        // A module that is embedded in a script has no path of its own.
        let loader = wasm.scripts.first().filter(|_| wasm.path.is_relative());
        let mut paths = std::iter::once(&wasm.path).chain(loader);
        paths.any(|path| is_in_npm_package(&path.to_string_lossy()))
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
