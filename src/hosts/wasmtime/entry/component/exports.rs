//! The functions that a component exports, and the names that choose one.

use anyhow::{Result, bail};
use itertools::Itertools;
use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{Component, ComponentExportIndex};

use crate::hosts::wasmtime::entry::no_such_export;

/// The interface that a command exports, without its patch version. A component may have both.
const COMMANDS: [&str; 2] = ["wasi:cli/run@0.3", "wasi:cli/run@0.2"];

pub struct ExportedFunction {
    /// `interface#function`, or the name alone for a function outside any interface.
    pub full_name: String,
    pub index: ComponentExportIndex,
    pub ty: ComponentFunc,
}

impl ExportedFunction {
    pub fn is_command(&self) -> bool {
        COMMANDS.iter().any(|it| self.full_name.starts_with(it))
    }

    /// The name without the interface.
    fn short_name(&self) -> &str {
        match self.full_name.rsplit_once('#') {
            Some((_, function)) => function,
            None => &self.full_name,
        }
    }

    /// What people call it: `counter.add` for `[method]counter.add`, and `counter` for
    /// `[constructor]counter`.
    fn plain_name(&self) -> &str {
        let short = self.short_name();
        short.split_once(']').map_or(short, |(_, plain)| plain)
    }

    /// For `a:b/c@1.0.0#f` these are `a:b/c#f`, and wasmtime's `a:b/c.f@1.0.0`, `a:b/c.f` and `c.f`.
    fn other_names(&self) -> Vec<String> {
        let plain = self.plain_name();
        let mut names = vec![plain.to_owned()];
        names.extend(plain.split_once('.').map(|(_, method)| method.to_owned()));
        let Some((versioned, _)) = self.full_name.rsplit_once('#') else {
            return names;
        };
        let (interface, version) =
            versioned.split_at(versioned.find('@').unwrap_or(versioned.len()));
        let last_part = interface.rsplit('/').next().unwrap_or(interface);
        for function in [self.short_name(), plain] {
            names.extend([
                format!("{versioned}#{function}"),
                format!("{interface}#{function}"),
                format!("{interface}.{function}{version}"),
                format!("{interface}.{function}"),
                format!("{last_part}.{function}"),
            ]);
        }
        names
    }
}

/// Which handler of `wasi:http` a component exports.
#[derive(Clone, Copy)]
pub enum HandlerVersion {
    Wasi2,
    Wasi3,
}

impl HandlerVersion {
    pub fn among(exports: &[ExportedFunction]) -> Option<Self> {
        let has = |interface| exports.iter().any(|it| it.full_name.starts_with(interface));
        if has("wasi:http/handler@0.3") {
            Some(Self::Wasi3)
        } else if has("wasi:http/incoming-handler@0.2") {
            Some(Self::Wasi2)
        } else {
            None
        }
    }
}

/// The functions that a component exports, by themselves or in an interface.
pub fn exported_functions(component: &Component) -> Vec<ExportedFunction> {
    let engine = component.engine();
    let mut functions = Vec::new();
    for (name, export) in component.component_type().exports(engine) {
        let Some(index) = component.get_export_index(None, name) else {
            continue;
        };
        match export.ty {
            ComponentItem::ComponentFunc(ty) => functions.push(ExportedFunction {
                full_name: name.to_owned(),
                index,
                ty,
            }),
            ComponentItem::ComponentInstance(interface) => {
                for (member_name, member) in interface.exports(engine) {
                    if let ComponentItem::ComponentFunc(ty) = member.ty
                        && let Some(index) = component.get_export_index(Some(&index), member_name)
                    {
                        functions.push(ExportedFunction {
                            full_name: format!("{name}#{member_name}"),
                            index,
                            ty,
                        });
                    }
                }
            }
            _ => {}
        }
    }
    functions
}

/// The export that runs the component as a program.
pub fn command(exports: &[ExportedFunction]) -> Result<&ExportedFunction> {
    let with_version = |command| exports.iter().find(|it| it.full_name.starts_with(command));
    if let Some(export) = COMMANDS.into_iter().find_map(with_version) {
        return Ok(export);
    }
    if HandlerVersion::among(exports).is_some() {
        bail!("it is an HTTP handler; send it a request, as with --request 'GET /'");
    }
    Err(no_such_export(COMMANDS[1], names_to_offer(exports)))
}

/// The export that the user has named. A name may leave out whatever leaves no doubt.
pub fn named<'a>(exports: &'a [ExportedFunction], wanted: &str) -> Result<&'a ExportedFunction> {
    let ways_to_match: [&dyn Fn(&ExportedFunction) -> bool; 3] = [
        &|export| export.full_name == wanted,
        &|export| export.short_name() == wanted,
        &|export| export.other_names().iter().any(|name| name == wanted),
    ];
    for is_match in ways_to_match {
        let matches: Vec<_> = exports.iter().filter(|export| is_match(export)).collect();
        match matches[..] {
            [] => {}
            [export] => return Ok(export),
            _ => bail!(
                "several exports are called {wanted}; name one in full: {}",
                full_names(matches).join(", ")
            ),
        }
    }
    Err(no_such_export(wanted, names_to_offer(exports)))
}

/// The plain name of each export, or its full one if another has that too.
fn names_to_offer(exports: &[ExportedFunction]) -> Vec<&str> {
    let uses = exports.iter().map(ExportedFunction::plain_name).counts();
    let names = exports
        .iter()
        .map(|export| match uses[export.plain_name()] {
            1 => export.plain_name(),
            _ => &export.full_name,
        });
    names.collect()
}

fn full_names<'a>(exports: impl IntoIterator<Item = &'a ExportedFunction>) -> Vec<&'a str> {
    let names = exports.into_iter().map(|export| export.full_name.as_str());
    names.collect()
}
