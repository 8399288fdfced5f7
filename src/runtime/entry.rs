//! Which export is called, and with what.

use std::str::FromStr;

use anyhow::{Context, Error, Result, bail, ensure};
use wasmtime::{FuncType, Module, Val, ValType};

use super::GuestSettings;

pub const START: &str = "_start";
pub const INITIALIZE: &str = "_initialize";
const EXPORTS_TO_LIST: usize = 30;

/// A call as the user typed it: `NAME` or `NAME(1, 2)`.
#[derive(Clone, Debug)]
pub struct Invocation {
    name: String,
    arguments: Vec<String>,
}

impl FromStr for Invocation {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, list) = match text.trim().split_once('(') {
            Some((name, rest)) => (name, rest.strip_suffix(')').context("the arguments must end with a )")?),
            None => (text, ""),
        };
        ensure!(!name.trim().is_empty(), "expected NAME or NAME(1, 2)");
        let arguments = list.trim().split_terminator(',').map(|argument| argument.trim().to_owned()).collect();
        Ok(Self { name: name.trim().to_owned(), arguments })
    }
}

fn entry_name(settings: &GuestSettings) -> &str {
    settings.invocation.as_ref().map_or(START, |invocation| &invocation.name)
}

/// Refuses a module that lacks the entry point. This needs no compiling, so it comes first.
pub fn check_entry<'a>(settings: &GuestSettings, exports: impl Iterator<Item = &'a str>) -> Result<()> {
    let name = entry_name(settings);
    let mut exports: Vec<_> = exports.collect();
    if exports.contains(&name) {
        return Ok(());
    }
    exports.retain(|&export| export != INITIALIZE);
    exports.sort_by_key(|export| export.starts_with("__"));
    ensure!(!exports.is_empty(), "the module exports no function to call; build it as a program, or export one");
    let more = if exports.len() > EXPORTS_TO_LIST { ", ..." } else { "" };
    exports.truncate(EXPORTS_TO_LIST);
    bail!(
        "the module does not export {name}; choose a function with --invoke 'NAME(ARGS)': {}{more}",
        exports.join(", ")
    )
}

/// A call that fits its function's type.
pub struct Call {
    pub name: String,
    pub arguments: Vec<Val>,
    pub results: usize,
}

impl Call {
    pub fn new(module: &Module, settings: &GuestSettings) -> Result<Self> {
        let name = entry_name(settings);
        let ty = module.get_export(name).and_then(|export| export.func().cloned()).context("no entry point")?;
        let typed = settings.invocation.as_ref().map_or(&[][..], |invocation| &invocation.arguments);
        ensure!(typed.len() == ty.params().len(), "{name} takes {}; {}", parameter_list(&ty), example(name, &ty));
        let arguments = typed.iter().zip(ty.params()).map(|(text, parameter)| {
            parse_argument(text, &parameter)
                .with_context(|| format!("\"{text}\" is not an {parameter}, as {name} needs; {}", example(name, &ty)))
        });
        Ok(Self { name: name.to_owned(), arguments: arguments.collect::<Result<_>>()?, results: ty.results().len() })
    }
}

fn parameter_list(ty: &FuncType) -> String {
    format!("({})", ty.params().map(|parameter| parameter.to_string()).collect::<Vec<_>>().join(", "))
}

fn example(name: &str, ty: &FuncType) -> String {
    let arguments: Vec<_> = ty.params().map(|parameter| if parameter.is_ref() { "null" } else { "0" }).collect();
    format!("call it as in --invoke '{name}({})'", arguments.join(", "))
}

/// An integer may be given signed or unsigned, since WebAssembly does not tell them apart.
fn parse_argument(text: &str, ty: &ValType) -> Option<Val> {
    let integer = |bits: u32| {
        let digits = text.replace('_', "");
        let value = match digits.split_once("0x") {
            Some((sign @ ("" | "-"), hex)) => i128::from_str_radix(&format!("{sign}{hex}"), 16),
            _ => digits.parse(),
        };
        value.ok().filter(|value| (-(1 << (bits - 1))..1 << bits).contains(value))
    };
    match ty {
        ValType::I32 => integer(32).map(|value| Val::I32(value as i32)),
        ValType::I64 => integer(64).map(|value| Val::I64(value as i64)),
        ValType::F32 => text.parse::<f32>().ok().map(Val::from),
        ValType::F64 => text.parse::<f64>().ok().map(Val::from),
        ValType::Ref(_) if text == "null" => Val::default_for_ty(ty),
        _ => None,
    }
}

pub fn show_value(value: &Val) -> String {
    match *value {
        Val::I32(value) => value.to_string(),
        Val::I64(value) => value.to_string(),
        Val::F32(bits) => f32::from_bits(bits).to_string(),
        Val::F64(bits) => f64::from_bits(bits).to_string(),
        Val::V128(value) => format!("{:#034x}", value.as_u128()),
        _ => "a reference".to_owned(),
    }
}
