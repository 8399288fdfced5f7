//! Where a component's core modules lie, and which of the engine's own functions they are given.
//!
//! A component refers to modules, core functions and core instances by index, and each definition,
//! import, alias or export adds one. So this keeps those three lists as it reads.

use std::ops::Range;

use wasmparser::{
    CanonicalFunction, CanonicalOption, ComponentAlias, ComponentExternalKind,
    ComponentOuterAliasKind, ComponentType, ComponentTypeRef, ExternalKind, Instance, Parser,
    Payload, Result,
};

#[derive(Default)]
pub struct Wiring<'a> {
    /// In the order of the binary, with those of nested components.
    pub modules: Vec<WiredModule<'a>>,
    /// Whether any function is async.
    pub has_tasks: bool,
    /// The components around the section that is being read, innermost last.
    scopes: Vec<Scope<'a>>,
}

pub struct WiredModule<'a> {
    /// It may pass the end of the binary.
    pub range: Range<usize>,
    /// Its position in [`Wiring::modules`].
    pub position: usize,
    /// Where the component starts that holds it.
    pub parent: usize,
    /// The two names of each import that keeps its argument.
    keeping_imports: Vec<(&'a str, &'a str)>,
}

impl WiredModule<'_> {
    /// Whether an import keeps its argument in the engine, where no scan of memory finds it.
    pub fn keeps(&self, module: &str, name: &str) -> bool {
        self.keeping_imports.contains(&(module, name))
    }
}

/// The lists of one component, each by index.
#[derive(Default)]
struct Scope<'a> {
    start: usize,
    /// Positions in [`Wiring::modules`]. None for a module that comes from outside.
    modules: Vec<Option<usize>>,
    /// Whether each core function keeps its argument.
    functions: Vec<bool>,
    /// The names under which each core instance exports such functions.
    instances: Vec<Vec<&'a str>>,
}

impl<'a> Scope<'a> {
    fn module(&self, index: u32) -> Option<usize> {
        *self.modules.get(index as usize)?
    }

    fn keeping_exports(&self, instance: u32) -> &[&'a str] {
        let exports = self.instances.get(instance as usize);
        exports.map_or(&[], Vec::as_slice)
    }
}

impl<'a> Wiring<'a> {
    pub fn read(component: &'a [u8]) -> Result<Self> {
        let mut wiring = Self::default();
        let mut scope = Scope::default();
        for payload in Parser::new(0).parse_all(component) {
            match payload? {
                // A core module gets a scope too, which stays empty.
                Payload::Version { range, .. } => {
                    wiring.scopes.push(std::mem::take(&mut scope));
                    scope.start = range.start;
                }
                Payload::End(_) => scope = wiring.scopes.pop().unwrap_or_default(),
                section => wiring.add_section(&mut scope, section)?,
            }
        }
        Ok(wiring)
    }

    fn add_section(&mut self, scope: &mut Scope<'a>, section: Payload<'a>) -> Result<()> {
        match section {
            Payload::ModuleSection {
                unchecked_range, ..
            } => self.add_module(scope, unchecked_range),
            Payload::InstanceSection(instances) => {
                for instance in instances {
                    self.add_instance(scope, instance?);
                }
            }
            Payload::ComponentCanonicalSection(functions) => {
                for function in functions {
                    self.add_function(scope, &function?);
                }
            }
            Payload::ComponentAliasSection(aliases) => {
                for alias in aliases {
                    self.add_alias(scope, &alias?);
                }
            }
            Payload::ComponentTypeSection(types) => {
                for ty in types {
                    self.has_tasks |= matches!(ty?, ComponentType::Func(it) if it.async_);
                }
            }
            Payload::ComponentImportSection(imports) => {
                for import in imports {
                    if let ComponentTypeRef::Module(_) = import?.ty {
                        scope.modules.push(None);
                    }
                }
            }
            Payload::ComponentExportSection(exports) => {
                for export in exports {
                    let export = export?;
                    if export.kind == ComponentExternalKind::Module {
                        scope.modules.push(scope.module(export.index));
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn add_module(&mut self, scope: &mut Scope, range: Range<usize>) {
        let position = self.modules.len();
        scope.modules.push(Some(position));
        self.modules.push(WiredModule {
            range,
            position,
            parent: scope.start,
            keeping_imports: Vec::new(),
        });
    }

    fn add_instance(&mut self, scope: &mut Scope<'a>, instance: Instance<'a>) {
        let mut keeping_exports = Vec::new();
        match instance {
            Instance::FromExports(exports) => {
                for export in exports.iter().filter(|it| it.kind == ExternalKind::Func) {
                    if scope.functions.get(export.index as usize) == Some(&true) {
                        keeping_exports.push(export.name);
                    }
                }
            }
            Instance::Instantiate { module_index, args } => {
                if let Some(position) = scope.module(module_index) {
                    let imports = &mut self.modules[position].keeping_imports;
                    for argument in args {
                        let names = scope.keeping_exports(argument.index).iter();
                        imports.extend(names.map(|&name| (argument.name, name)));
                    }
                }
            }
        }
        scope.instances.push(keeping_exports);
    }

    /// Each but a lift defines a core function.
    fn add_function(&mut self, scope: &mut Scope, function: &CanonicalFunction) {
        match function {
            CanonicalFunction::Lift { options, .. } => {
                self.has_tasks |= options.contains(&CanonicalOption::Async);
            }
            CanonicalFunction::ResourceNew { .. } | CanonicalFunction::ContextSet { .. } => {
                scope.functions.push(true);
            }
            _ => scope.functions.push(false),
        }
    }

    fn add_alias(&self, scope: &mut Scope, alias: &ComponentAlias) {
        match *alias {
            ComponentAlias::CoreInstanceExport {
                kind: ExternalKind::Func,
                instance_index,
                name,
            } => {
                let keeps = scope.keeping_exports(instance_index).contains(&name);
                scope.functions.push(keeps);
            }
            ComponentAlias::InstanceExport {
                kind: ComponentExternalKind::Module,
                ..
            } => scope.modules.push(None),
            ComponentAlias::Outer {
                kind: ComponentOuterAliasKind::CoreModule,
                count,
                index,
            } => {
                let mut outwards = std::iter::once(&*scope).chain(self.scopes.iter().rev());
                let module = outwards.nth(count as usize).and_then(|it| it.module(index));
                scope.modules.push(module);
            }
            _ => {}
        }
    }
}
