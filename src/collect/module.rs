//! A module whose instances are collected, with its debug information.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use regex::Regex;
use rustc_hash::FxHashMap;

use super::frames_class::FramesClass;
use super::site_frames::frames_at;
use crate::instrument::{CallSite, Manifest, Prepared};
use crate::module::Original;
use crate::profile::SourceStamper;
use crate::symbols::{Frame, Symbolizer, demangle, is_in_npm_package, is_nameless, npm_package};
use crate::sync::lock;
use crate::toolchain::{self, GarbageCollector, Interpreter, NamedFunction};
use crate::wire::SiteId;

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
    /// Tags those of a site's frames that yield.
    pub fn tag(self, frames: &mut [Frame], site: &CallSite, symbolizer: &Symbolizer) {
        // Only an allocator function that the host calls has a site at its start.
        let is_allocator = symbolizer.starts_function(site.offset);
        for frame in frames {
            let yields = match self {
                Self::None => false,
                Self::Allocator => is_allocator,
                Self::Nameless => is_allocator || is_nameless(&frame.symbol),
                Self::All => true,
            };
            if yields {
                frame.tag_as_packaged();
            }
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
    /// Made on first use and then kept, since reading DWARF is most of a profile's cost.
    symbolizer: Mutex<Option<OwnedSymbolizer>>,
    /// Those of a budget, for the functions whose own maximum is wanted.
    patterns: Arc<[Regex]>,
    site_classes: Mutex<FxHashMap<SiteId, FramesClass>>,
    yielding_to_callers: OnceLock<Yielding>,
    interpreter: OnceLock<Option<Box<dyn Interpreter>>>,
    /// The packages that are not the user's, among those of all its functions.
    dependencies: OnceLock<Vec<String>>,
    pub(super) stamper: Mutex<SourceStamper>,
}

impl CollectedModule {
    pub fn new(prepared: Arc<Prepared>, patterns: Arc<[Regex]>) -> Self {
        Self {
            prepared,
            symbolizer: Mutex::new(None),
            patterns,
            site_classes: Mutex::default(),
            yielding_to_callers: OnceLock::new(),
            interpreter: OnceLock::new(),
            dependencies: OnceLock::new(),
            stamper: Mutex::default(),
        }
    }

    pub fn original(&self) -> &Original {
        &self.prepared.original
    }

    pub fn manifest(&self) -> &Manifest {
        &self.prepared.manifest
    }

    pub fn interpreter(&self) -> Option<&dyn Interpreter> {
        let find = || toolchain::find_interpreter(self.original().layout())?.ok();
        self.interpreter.get_or_init(find).as_deref()
    }

    pub fn patterns(&self) -> &[Regex] {
        &self.patterns
    }

    /// What [`Self::class_of_site`] has given, for all instances to share.
    pub fn site_classes(&self) -> MutexGuard<'_, FxHashMap<SiteId, FramesClass>> {
        lock(&self.site_classes)
    }

    /// The class of the frames at a site, and at those that it implies.
    pub fn class_of_site(&self, site: SiteId, has_callers: bool) -> FramesClass {
        let sites = &self.manifest().sites;
        let chain = std::iter::successors(Some(site), |it| sites[it.index()].implied);
        let outermost_first: Vec<_> = chain.map(|it| &sites[it.index()]).collect();
        self.with_symbolizer(|symbolizer| {
            let yielding = self.yielding(symbolizer, has_callers);
            let mut class = FramesClass::default();
            for site in outermost_first.into_iter().rev() {
                let mut frames = frames_at(site, symbolizer);
                yielding.tag(&mut frames, site, symbolizer);
                for frame in &frames {
                    let dependencies = self.dependencies_for(frame);
                    class.add_outer(FramesClass::of(frame, dependencies, &self.patterns));
                    if class.is_settled(&self.patterns) {
                        return class;
                    }
                }
            }
            class
        })
    }

    /// Finding them takes all the module's names, so it waits for a frame that they may decide.
    fn dependencies_for(&self, frame: &Frame) -> &[String] {
        let layout = self.original().layout();
        let has_path = |name: &str| name.contains("::") && !name.contains('(');
        if !frame.file.is_empty() || !has_path(&demangle(&frame.symbol)) {
            return self.dependencies.get().map_or(&[], Vec::as_slice);
        }
        self.dependencies.get_or_init(|| {
            let symbols = layout.named_functions();
            let names: Vec<_> = symbols.map(|(_, symbol)| demangle(symbol)).collect();
            let function = |name| NamedFunction { name, file: "" };
            let functions: Vec<_> = names.iter().map(|name| function(name)).collect();
            toolchain::dependencies(layout, &functions)
        })
    }

    pub fn yielding(&self, symbolizer: &Symbolizer, has_callers: bool) -> Yielding {
        if !has_callers {
            return Yielding::None;
        }
        let find = || self.find_yielding(symbolizer);
        *self.yielding_to_callers.get_or_init(find)
    }

    fn find_yielding(&self, symbolizer: &Symbolizer) -> Yielding {
        let is_program = || {
            let mut names = PROGRAM_STARTS.iter();
            names.any(|name| symbolizer.exports_function(name))
        };
        let has_generated_exports = || {
            let mut toolchains = toolchain::ALL.iter();
            toolchains.any(|it| it.has_generated_exports(self.original().layout()))
        };
        if self.path_in_package().is_some() {
            Yielding::All
        } else if !symbolizer.is_stripped() || is_program() {
            Yielding::Allocator
        } else if has_generated_exports() {
            Yielding::All
        } else {
            Yielding::Nameless
        }
    }

    /// The name of the npm package that it was loaded from.
    pub fn package(&self) -> Option<String> {
        let path = format!("/{}", self.path_in_package()?.replace('\\', "/"));
        npm_package(&path).map(str::to_owned)
    }

    fn path_in_package(&self) -> Option<Cow<'_, str>> {
        let wasm = self.original().wasm();
        // A module that is embedded in a script has no path of its own.
        let loader = wasm.scripts.first().filter(|_| wasm.path.is_relative());
        let paths = std::iter::once(&wasm.path).chain(loader);
        let mut paths = paths.map(|path| path.to_string_lossy());
        paths.find(|path| is_in_npm_package(path))
    }

    /// Gives nothing unless the module has a collector that can be followed.
    pub fn with_collector<T>(&self, work: impl FnOnce(&dyn GarbageCollector) -> T) -> Option<T> {
        match &self.manifest().traced {
            Some(runtime) => {
                let collector = toolchain::tracing_collector(self.original().layout(), runtime)?;
                Some(work(&*collector))
            }
            None => self.with_symbolizer(|symbolizer| symbolizer.garbage_collector().map(work)),
        }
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
