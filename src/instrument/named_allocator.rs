//! What the user says with `--allocator`: a function and its role, as in `malloc=take(_, size)`, or
//! `auto`.

use std::str::FromStr;

use anyhow::{Context, Error, Result, bail, ensure};
use serde::Serialize;

use crate::toolchain::Operation;

/// The words that a list of parameters is made of. `_` is a parameter that does not matter.
const PARAMETER_WORDS: [&str; 5] = ["_", "size", "count", "ptr", "arena"];

/// One use of `--allocator`.
#[derive(Clone, Debug, Serialize)]
pub enum AllocatorChoice {
    /// The allocator is searched for, even if functions are named too.
    Auto,
    Named(NamedAllocator),
}

impl FromStr for AllocatorChoice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim() {
            "auto" => Ok(Self::Auto),
            _ => text.parse().map(Self::Named),
        }
    }
}

/// A parsed `ROLE=FUNCTION` or `ROLE=FUNCTION(PARAMETERS)`, not yet looked up in any module.
#[derive(Clone, Debug, Serialize)]
pub struct NamedAllocator {
    /// As typed, for messages.
    pub(super) text: String,
    /// A name, an export or an index.
    pub(super) function: String,
    /// How many parameters were listed, or else how many the role's function has in C.
    pub(super) parameter_count: usize,
    pub(super) operation: Operation,
    /// The position of the parameter that tells one arena from another.
    pub(super) arena: Option<usize>,
}

/// A function, with a word for each of its parameters.
struct Declaration<'a> {
    function: &'a str,
    parameters: Vec<&'a str>,
}

impl FromStr for NamedAllocator {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (role, function) = text
            .split_once('=')
            .context("expected ROLE=FUNCTION, as in malloc=pool_take, or auto")?;
        let role = role.trim();
        let function = function.trim();
        let as_in_c = Declaration {
            function,
            parameters: parameters_in_c(role)?.to_vec(),
        };
        let declaration = Declaration::with_listed_parameters(function).unwrap_or(as_in_c);
        ensure!(
            !declaration.function.is_empty(),
            "a function's name or index must follow the ="
        );
        Ok(Self {
            text: text.to_owned(),
            function: declaration.function.to_owned(),
            parameter_count: declaration.parameters.len(),
            operation: declaration.operation(role)?,
            arena: declaration
                .parameters
                .iter()
                .position(|&word| word == "arena"),
        })
    }
}

/// The parameters of the C function that a role is named after. Fails for an unknown role.
fn parameters_in_c(role: &str) -> Result<&'static [&'static str]> {
    Ok(match role {
        "malloc" => &["size"],
        "calloc" => &["count", "size"],
        "realloc" => &["ptr", "size"],
        "free" => &["ptr"],
        "reset" => &[],
        _ => bail!("the role must be malloc, calloc, realloc, free or reset"),
    })
}

impl<'a> Declaration<'a> {
    /// Reads `take(_, size)`. Gives nothing if no list ends the text. Parentheses with none of
    /// [`PARAMETER_WORDS`] belong to a C++ name.
    fn with_listed_parameters(text: &'a str) -> Option<Self> {
        let (function, list) = text.strip_suffix(')')?.rsplit_once('(')?;
        let parameters: Vec<_> = list.split(',').map(str::trim).collect();
        if !parameters.iter().any(|word| PARAMETER_WORDS.contains(word)) {
            return None;
        }
        Some(Self {
            function: function.trim_end(),
            parameters,
        })
    }

    /// `role` is one that [`parameters_in_c`] knows.
    fn operation(&self, role: &str) -> Result<Operation> {
        Ok(match role {
            "malloc" => Operation::allocate(self.position_of("size", role)?),
            "calloc" => Operation::Allocate {
                size: self.position_of("size", role)?,
                count: Some(self.position_of("count", role)?),
            },
            "realloc" => Operation::reallocate(
                self.position_of("ptr", role)?,
                self.position_of("size", role)?,
            ),
            "reset" => Operation::Reset,
            _ => Operation::Free {
                address: self.position_of("ptr", role)?,
            },
        })
    }

    /// The position of the one parameter called `word`, which `role` needs.
    fn position_of(&self, word: &str, role: &str) -> Result<usize> {
        let mut positions = (0..self.parameters.len()).filter(|&at| self.parameters[at] == word);
        match (positions.next(), positions.next()) {
            (Some(position), None) => Ok(position),
            _ => bail!(
                "{role} needs exactly one parameter called {word}; write _ for those that it \
                 ignores"
            ),
        }
    }
}
