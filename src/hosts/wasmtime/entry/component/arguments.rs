//! Reads the arguments of a call: values in WAVE or JSON, and resources of earlier calls.

use std::error::Error;

use anyhow::{Context, Result, anyhow, bail, ensure};
use itertools::Itertools;
use wasmtime::component::types::ComponentFunc;
use wasmtime::component::wasm_wave::ast::Node;
use wasmtime::component::wasm_wave::lex::Lexer;
use wasmtime::component::wasm_wave::parser::ParserError;
use wasmtime::component::wasm_wave::untyped::UntypedFuncCall;
use wasmtime::component::wasm_wave::wasm::DisplayType;
use wasmtime::component::{ResourceType, Type, Val};

use super::json;
use crate::hosts::wasmtime::settings::earlier_call;

/// WAVE has no `$`, so this takes its place, which makes a label of `$1`.
const LABEL_START: &str = "r";

pub enum Argument {
    Value(Val),
    /// The resource that the call at this position has returned.
    Resource(usize),
}

/// Which resource each call so far returns, as long as no later one has taken it.
#[derive(Default)]
pub struct Resources(Vec<Option<ResourceType>>);

impl Resources {
    pub fn add_call(&mut self, result: Option<Type>) {
        self.0.push(result.as_ref().and_then(first_resource));
    }

    /// Takes the resource that an argument such as `$1` names, whatever its type.
    pub fn take(&mut self, argument: &str) -> Result<usize> {
        let call = self.call_named(argument)?;
        self.0[call] = None;
        Ok(call)
    }

    fn call_named(&self, argument: &str) -> Result<usize> {
        let call = earlier_call(argument, self.0.len()).with_context(|| {
            format!("`{argument}` is no resource; write $1 for that of the first --invoke, inside single quotes")
        })??;
        ensure!(
            self.0[call].is_some(),
            "{argument} is no resource: that call returns none, or another has taken it"
        );
        Ok(call)
    }

    /// With no `argument`, it is the latest resource that fits.
    fn pass(&mut self, argument: Option<&str>, ty: &Type) -> Result<Argument> {
        let wanted = resource_of(ty);
        let call = match argument {
            Some(argument) => self.call_named(argument)?,
            None => self.0.iter().rposition(|held| *held == wanted).context(
                "it takes a resource; first call a function that returns one, with another --invoke",
            )?,
        };
        ensure!(
            self.0[call] == wanted,
            "${} is a resource of another type",
            call + 1
        );
        if let Type::Own(_) = ty {
            self.0[call] = None;
        }
        Ok(Argument::Resource(call))
    }
}

fn resource_of(ty: &Type) -> Option<ResourceType> {
    match ty {
        Type::Own(resource) | Type::Borrow(resource) => Some(*resource),
        _ => None,
    }
}

fn first_resource(ty: &Type) -> Option<ResourceType> {
    let parts: Vec<Type> = match ty {
        Type::Option(option) => vec![option.ty()],
        Type::Result(result) => result.ok().into_iter().collect(),
        Type::List(list) => vec![list.ty()],
        Type::Tuple(tuple) => tuple.types().collect(),
        Type::Record(record) => record.fields().map(|field| field.ty).collect(),
        Type::Variant(variant) => variant.cases().filter_map(|case| case.ty).collect(),
        _ => return resource_of(ty),
    };
    parts.iter().find_map(first_resource)
}

/// `list` is what the user typed between the parentheses. A resource that comes first, as that of a
/// method does, may be left out.
pub fn parse(
    list: &str,
    function: &ComponentFunc,
    resources: &mut Resources,
) -> Result<Vec<Argument>> {
    ensure!(
        !list.starts_with(','),
        "its first argument is empty; if that was $1, put the call in single quotes for the shell"
    );
    let mut parameters: Vec<_> = function.params().collect();
    let mut arguments = Vec::new();
    if let Some((_, first)) = parameters.first()
        && resource_of(first).is_some()
        && !list.starts_with('$')
    {
        arguments.push(resources.pass(None, first)?);
        parameters.remove(0);
    }
    let types: Vec<_> = parameters.iter().map(|(_, ty)| ty.clone()).collect();
    match json::parse_arguments(list, &types) {
        Some(values) => arguments.extend(values.into_iter().map(Argument::Value)),
        None => arguments.extend(parse_wave(list, &parameters, resources)?),
    }
    Ok(arguments)
}

fn parse_wave(
    list: &str,
    parameters: &[(&str, Type)],
    resources: &mut Resources,
) -> Result<Vec<Argument>> {
    let typed = format!("f({list})");
    let source = with_labels_for_resources(&typed);
    let usage = || {
        let mut described = parameters
            .iter()
            .map(|(name, ty)| format!("{name}: {}", describe(ty)));
        format!("it takes ({})", described.join(", "))
    };
    let call = UntypedFuncCall::parse(&source).map_err(|error| {
        anyhow!(
            "{}; {}, each written in WAVE or JSON, with strings in double quotes",
            explain(&error, &typed),
            usage()
        )
    })?;
    let nodes: Vec<&Node> = match call.params_node() {
        Some(tuple) => tuple.as_tuple()?.collect(),
        None => Vec::new(),
    };
    ensure!(nodes.len() <= parameters.len(), usage());

    let mut arguments = Vec::new();
    for (position, (name, ty)) in parameters.iter().enumerate() {
        if let Some(field) = nodes
            .get(position)
            .and_then(|it| unknown_field(it, ty, &source))
        {
            bail!(
                "{name} is of the type {}, which has no field {field}",
                describe(ty)
            );
        }
        arguments.push(match (nodes.get(position), ty) {
            (_, Type::Stream(_) | Type::Future(_)) => bail!(
                "{name} is {}, which memprofile cannot make; call it from a component or a host of your own",
                describe(ty)
            ),
            (None, Type::Option(_)) => Argument::Value(Val::Option(None)),
            (None, _) => bail!(usage()),
            (Some(node), Type::Own(_) | Type::Borrow(_)) => resources.pass(Some(&typed[node.span()]), ty)?,
            (Some(node), _) => Argument::Value(node.to_wasm_value(ty, &source).map_err(|error| {
                anyhow!("{name} is of the type {}: {}", describe(ty), explain(&error, &typed))
            })?),
        });
    }
    Ok(arguments)
}

/// WAVE passes over such a field, so one that is optional and misspelt would be `none`.
fn unknown_field<'a>(node: &Node, ty: &Type, source: &'a str) -> Option<&'a str> {
    match ty {
        Type::Record(record) => {
            node.as_record(source).ok()?.find_map(|(name, value)| {
                match record.fields().find(|field| field.name == name) {
                    Some(field) => unknown_field(value, &field.ty, source),
                    None => Some(name),
                }
            })
        }
        Type::List(list) => node
            .as_list()
            .ok()?
            .find_map(|it| unknown_field(it, &list.ty(), source)),
        Type::Option(option) => unknown_field(
            node.as_option().unwrap_or(Some(node))?,
            &option.ty(),
            source,
        ),
        _ => None,
    }
}

/// Changes no position, and nothing inside a string.
fn with_labels_for_resources(typed: &str) -> String {
    let mut source = typed.to_owned();
    for (_, span) in Lexer::new(typed).spanned() {
        if typed.get(span.clone()) == Some("$") {
            source.replace_range(span, LABEL_START);
        }
    }
    source
}

fn describe(ty: &Type) -> String {
    match ty {
        Type::Own(_) | Type::Borrow(_) => "a resource".to_owned(),
        Type::Stream(_) => "a stream".to_owned(),
        Type::Future(_) => "a future".to_owned(),
        _ => DisplayType(ty).to_string(),
    }
}

fn explain(error: &ParserError, typed: &str) -> String {
    let place = typed.get(error.span()).unwrap_or_default();
    let source = error.source().map(ToString::to_string);
    match source.as_deref().or(error.detail()) {
        Some(detail) => format!("{} at `{place}` ({detail})", error.kind()),
        None => format!("{} at `{place}`", error.kind()),
    }
}
