//! A core function's arguments and results, written as text.

use anyhow::{Result, bail, ensure};
use wasmtime::{FuncType, Val, ValType};

use crate::hosts::wasmtime::settings::earlier_call;

pub enum Argument {
    Value(Val),
    /// The first result of the earlier call at this position.
    ResultOf(usize),
}

/// Converts what the user typed between the parentheses, for the function `name` of type `ty`.
/// `earlier` has the type of each call before it.
pub fn parse_arguments(
    list: &str,
    name: &str,
    ty: &FuncType,
    earlier: &[FuncType],
) -> Result<Vec<Argument>> {
    let texts: Vec<_> = list.split_terminator(',').map(str::trim).collect();
    ensure!(
        texts.len() == ty.params().len(),
        "{name} takes ({}); {}",
        parameter_list(ty),
        example_call(name, ty)
    );
    let mut arguments = Vec::new();
    for (text, parameter) in texts.into_iter().zip(ty.params()) {
        let argument = match earlier_call(text, earlier.len()).transpose()? {
            Some(call) => {
                let result = earlier[call].results().next();
                let fits = result.is_some_and(|result| result.matches(&parameter));
                fits.then_some(Argument::ResultOf(call))
            }
            None => parse_argument(text, &parameter).map(Argument::Value),
        };
        let Some(argument) = argument else {
            bail!(
                "\"{text}\" is not an {parameter}, as {name} needs; {}",
                example_call(name, ty)
            );
        };
        arguments.push(argument);
    }
    Ok(arguments)
}

fn parameter_list(ty: &FuncType) -> String {
    let types: Vec<_> = ty.params().map(|parameter| parameter.to_string()).collect();
    types.join(", ")
}

fn example_call(name: &str, ty: &FuncType) -> String {
    let arguments: Vec<_> = ty
        .params()
        .map(|parameter| if parameter.is_ref() { "null" } else { "0" })
        .collect();
    format!("call it as in --invoke '{name}({})'", arguments.join(", "))
}

fn parse_argument(text: &str, ty: &ValType) -> Option<Val> {
    match ty {
        ValType::I32 => Some(Val::I32(parse_integer(text, i32::BITS)? as i32)),
        ValType::I64 => Some(Val::I64(parse_integer(text, i64::BITS)? as i64)),
        ValType::F32 => text.parse::<f32>().ok().map(Val::from),
        ValType::F64 => text.parse::<f64>().ok().map(Val::from),
        ValType::Ref(_) if text == "null" => Val::default_for_ty(ty),
        _ => None,
    }
}

/// Reads a decimal or hexadecimal integer that fits in `bits` bits. It may be signed or unsigned,
/// since WebAssembly does not tell them apart.
fn parse_integer(text: &str, bits: u32) -> Option<i128> {
    let digits = text.replace('_', "");
    let value = match digits.split_once("0x") {
        Some((sign @ ("" | "-"), hex)) => i128::from_str_radix(&format!("{sign}{hex}"), 16).ok()?,
        _ => digits.parse().ok()?,
    };
    let least_signed = -(1 << (bits - 1));
    let most_unsigned = (1 << bits) - 1;
    (least_signed..=most_unsigned)
        .contains(&value)
        .then_some(value)
}

pub fn to_text(value: &Val) -> String {
    match *value {
        Val::I32(value) => value.to_string(),
        Val::I64(value) => value.to_string(),
        Val::F32(bits) => f32::from_bits(bits).to_string(),
        Val::F64(bits) => f64::from_bits(bits).to_string(),
        Val::V128(value) => format!("{:#034x}", value.as_u128()),
        _ => "a reference".to_owned(),
    }
}
