//! Finds those of a component's core modules that may have a heap.
//!
//! Beside its programs, a component holds small modules that wire it up, and often an adapter from
//! WASI preview 1 for each program.

mod wiring;

use std::ops::Range;

use anyhow::{Context, Result};
use wasmparser::TypeRef;

use super::format::damaged;
use super::ids::{FunctionIndex, ModuleNumber};
use super::layout::Layout;
use wiring::{WiredModule, Wiring};

/// The name under which the WASI adapter imports from the program.
const ADAPTED_MODULE: &str = "__main_module__";

/// A core module that may be profiled, and what lies around it.
#[derive(Clone, Default)]
pub struct CoreModule {
    /// Where it lies in the binary.
    pub range: Range<usize>,
    pub number: ModuleNumber,
    /// Present if there are others to tell it from.
    pub name: Option<String>,
    /// Whether the adapter from WASI preview 1 serves it.
    pub has_adapter: bool,
    /// Whether other modules are linked to a `malloc` beside it.
    pub has_side_modules: bool,
    /// Where the data ends that modules which it is linked with put into their common memory.
    pub end_of_others_data: u64,
    /// Whether calls into it can overlap, since the component has async functions.
    pub has_tasks: bool,
    /// The imports that keep their argument outside its memory, as `resource.new` does.
    pub keeping_imports: Vec<FunctionIndex>,
}

impl CoreModule {
    /// For a binary that is itself a core module.
    pub fn whole(module: &[u8]) -> Self {
        Self {
            range: 0..module.len(),
            ..Self::default()
        }
    }

    /// There is at least one, and the likeliest to be the main program is first. Fails if the
    /// component is damaged, or holds no code but an adapter's.
    pub fn all_in(component: &[u8], file_name: &str) -> Result<Vec<Self>> {
        let wiring = Wiring::read(component).map_err(damaged)?;
        let mut found = Vec::new();
        for wired in &wiring.modules {
            let bytes = component
                .get(wired.range.clone())
                .context("the component is cut short; build it again")?;
            let layout = Layout::read(bytes)?;
            found.push(Found { wired, layout });
        }

        let chosen = choose(&found)?;
        let mut modules = Vec::new();
        for (number, module) in (0..).zip(&chosen) {
            let siblings = found
                .iter()
                .filter(|other| other.wired.parent == module.wired.parent);
            let has_side_modules = siblings.clone().any(|it| it.layout.is_side_module());
            let linked = siblings.clone().filter(|_| has_side_modules);
            modules.push(Self {
                range: module.wired.range.clone(),
                number: ModuleNumber(number),
                name: (chosen.len() > 1).then(|| module.name(file_name)),
                has_adapter: siblings.clone().any(Found::is_adapter),
                has_side_modules,
                end_of_others_data: linked.map(|it| it.layout.end_of_data()).max().unwrap_or(0),
                has_tasks: wiring.has_tasks,
                keeping_imports: module.keeping_imports(),
            });
        }
        Ok(modules)
    }
}

fn choose<'f, 'a>(found: &'f [Found<'a>]) -> Result<Vec<&'f Found<'a>>> {
    let programs = found
        .iter()
        .filter(|module| module.layout.has_code() && !module.is_adapter());
    let main = programs
        .clone()
        .max_by_key(|module| module.likelihood_of_being_main())
        .context("the component holds no code to profile")?;
    let others = programs
        .filter(|module| module.may_have_heap() && module.wired.position != main.wired.position);
    Ok(std::iter::once(main).chain(others).collect())
}

struct Found<'a> {
    wired: &'a WiredModule<'a>,
    layout: Layout<'a>,
}

impl Found<'_> {
    fn is_adapter(&self) -> bool {
        let mut imports = self.layout.imports.iter();
        imports.any(|import| import.module == ADAPTED_MODULE)
    }

    fn may_have_heap(&self) -> bool {
        self.layout.has_heap_and_code() && !self.layout.is_side_module()
    }

    fn likelihood_of_being_main(&self) -> impl Ord {
        let layout = &self.layout;
        let offers_heap = layout.exports_memory || layout.export("malloc").is_some();
        (self.may_have_heap(), offers_heap, layout.bytes.len())
    }

    fn name(&self, file_name: &str) -> String {
        match self.layout.module_name {
            Some(name) => without_hash(name),
            None => format!("{file_name}[{}]", self.wired.position),
        }
    }

    fn keeping_imports(&self) -> Vec<FunctionIndex> {
        let imports = self.layout.imports.iter();
        let functions =
            imports.filter(|import| matches!(import.ty, TypeRef::Func(_) | TypeRef::FuncExact(_)));
        (0..)
            .zip(functions)
            .filter(|(_, import)| self.wired.keeps(import.module, import.name))
            .map(|(index, _)| FunctionIndex(index))
            .collect()
    }
}

/// A build tool may name its output `app-0123456789abcdef.wasm`, with digits that keep changing.
fn without_hash(name: &str) -> String {
    let is_hash = |part: &str| part.len() == 16 && part.chars().all(|it| it.is_ascii_hexdigit());
    let parts = name
        .strip_suffix(".wasm")
        .and_then(|it| it.rsplit_once('-'));
    match parts {
        Some((stem, last)) if is_hash(last) => format!("{stem}.wasm"),
        _ => name.to_owned(),
    }
}
