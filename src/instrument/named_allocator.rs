//! An allocator function that the user names, as in `malloc=take(_, size)`.

use std::str::FromStr;

use anyhow::{Context, Error, Result, bail, ensure};
use serde::Serialize;

use crate::toolchain::Operation;

#[derive(Clone, Debug, Serialize)]
pub struct NamedAllocator {
    /// As typed, for messages.
    pub(super) text: String,
    /// A name, an export or an index.
    pub(super) function: String,
    pub(super) parameter_count: usize,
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
        let function = function.trim();
        let (function, parameters) =
            split_parameters(function).unwrap_or((function, as_in_c.to_vec()));
        ensure!(
            !function.is_empty(),
            "a function's name or index must follow the ="
        );
        Ok(Self {
            text: text.to_owned(),
            function: function.to_owned(),
            parameter_count: parameters.len(),
            operation: operation(role, &parameters)?,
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

fn operation(role: &str, parameters: &[&str]) -> Result<Operation> {
    let position = |word: &str| {
        let mut found = (0..parameters.len()).filter(|&position| parameters[position] == word);
        match (found.next(), found.next()) {
            (Some(position), None) => Ok(position),
            _ => bail!(
                "{role} needs exactly one parameter called {word}; write _ for those that it \
                 ignores"
            ),
        }
    };
    Ok(match role {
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
    })
}
