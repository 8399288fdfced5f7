//! An allocator function that the user names, as in `malloc=take(_, size)`.

use std::str::FromStr;

use anyhow::{Context, Error, Result, bail, ensure};
use serde::Serialize;
use wasmparser::ValType;

use super::role::Operation;
use crate::module::Layout;
use crate::symbols::demangle;

#[derive(Clone, Debug, Serialize)]
pub struct NamedAllocator {
    /// As typed, for messages.
    text: String,
    function: String,
    parameter_count: usize,
    pub(super) operation: Operation,
}

impl FromStr for NamedAllocator {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (role, function) = text
            .split_once('=')
            .context("expected ROLE=FUNCTION, as in malloc=pool_take")?;
        let role = role.trim();
        let as_in_c: &[&str] = match role {
            "malloc" => &["size"],
            "calloc" => &["count", "size"],
            "realloc" => &["ptr", "size"],
            "free" => &["ptr"],
            _ => bail!("the role must be malloc, calloc, realloc or free"),
        };
        let (function, parameters) =
            split_parameters(function.trim()).unwrap_or((function.trim(), as_in_c.to_vec()));
        ensure!(
            !function.is_empty(),
            "a function's name or index must follow the ="
        );
        let position = |word: &str| {
            let mut found = (0..parameters.len()).filter(|&position| parameters[position] == word);
            match (found.next(), found.next()) {
                (Some(position), None) => Ok(position),
                _ => bail!(
                    "{role} needs exactly one parameter called {word}; write _ for those that it ignores"
                ),
            }
        };
        let operation = match role {
            "malloc" => Operation::allocate(position("size")?),
            "calloc" => Operation::Allocate {
                size: position("size")?,
                count: Some(position("count")?),
            },
            "realloc" => Operation::Reallocate {
                old: position("ptr")?,
                size: position("size")?,
            },
            _ => Operation::Free {
                address: position("ptr")?,
            },
        };
        Ok(Self {
            text: text.to_owned(),
            function: function.to_owned(),
            parameter_count: parameters.len(),
            operation,
        })
    }
}

/// Splits off a final `(_, size)`. Parentheses with none of our words belong to a C++ name.
fn split_parameters(text: &str) -> Option<(&str, Vec<&str>)> {
    let (function, list) = text.strip_suffix(')')?.rsplit_once('(')?;
    let words: Vec<_> = list.split(',').map(str::trim).collect();
    words
        .iter()
        .any(|word| ["_", "size", "count", "ptr"].contains(word))
        .then_some((function.trim_end(), words))
}

impl NamedAllocator {
    /// The functions that this names.
    pub fn resolve(&self, layout: &Layout) -> Result<Vec<u32>> {
        let text = &self.text;
        let mut functions = self.candidates(layout);
        let Some(&first) = functions.first() else {
            bail!(
                "--allocator {text}: the module has no such function{}",
                self.suggestions(layout)
            );
        };
        ensure!(
            layout.body(first).is_some(),
            "--allocator {text}: that function is imported; name one that the module defines"
        );
        functions.retain(|&function| {
            layout.signature(function).is_some_and(|ty| {
                ty.params().len() == self.parameter_count && self.operation.fits(ty)
            })
        });
        let signature = layout.signature(first).context("the module is not valid")?;
        let list = |types: &[ValType]| {
            types
                .iter()
                .map(ValType::to_string)
                .collect::<Vec<_>>()
                .join(", ")
        };
        ensure!(
            !functions.is_empty(),
            "--allocator {text}: that function takes ({}) and returns ({}), which does not fit; \
             spell out every parameter, as in malloc=take(_, size) or free=give(_, ptr)",
            list(signature.params()),
            list(signature.results())
        );
        Ok(functions)
    }

    fn candidates(&self, layout: &Layout) -> Vec<u32> {
        let is_wanted = |raw: &str| {
            let readable = demangle(raw);
            let without_parameters = readable.split_once('(').map(|(name, _)| name);
            raw == self.function
                || readable == self.function
                || without_parameters == Some(&self.function)
        };
        let all = 0..layout.function_count();
        let named: Vec<_> = all
            .clone()
            .filter(|&function| layout.name(function).is_some_and(is_wanted))
            .collect();
        if !named.is_empty() {
            return named;
        }
        let by_index = self
            .function
            .parse()
            .ok()
            .filter(|index| all.contains(index));
        layout
            .export(&self.function)
            .or(by_index)
            .into_iter()
            .collect()
    }

    fn suggestions(&self, layout: &Layout) -> String {
        let similar: Vec<_> = layout
            .defined_functions()
            .filter_map(|function| layout.name(function).map(demangle))
            .filter(|name| name.contains(&self.function))
            .take(5)
            .collect();
        match similar.is_empty() {
            true => format!(
                "; give a function's name, an export's, or an index below {}",
                layout.function_count()
            ),
            false => format!("; did you mean {}?", similar.join(" or ")),
        }
    }
}
