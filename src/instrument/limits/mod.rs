//! The limits that engines put on a module, and what to say when the rewriting crosses one.
//!
//! wasmparser's validator holds a module to wasmtime's limits, and nearly all of those are the
//! limits of JavaScript's engines too. So the rewritten module is validated, and a limit is known by
//! the validator's words for it. The original has passed by then, so no failure here is its fault.
//!
//! The rewriting adds no tag, parameter, struct field or case of a `br_table`, and no engine limits
//! how deeply blocks nest.

use anyhow::{Error, Result, anyhow};
use rayon::prelude::*;
use wasmparser::{BinaryReaderError, Parser, Payload, ValidPayload, Validator, WasmFeatures};

use super::emit::{OffsetMap, RewrittenFunction};
use super::options::{Embedding, Host};
use crate::module::{Layout, OriginalOffset};
use crate::symbols::demangle;

/// Holds in JavaScript and inside a component.
const MOST_MODULE_BYTES: usize = 1 << 30;
/// Node 22's limit on imports, and also on exports. It is lower than wasmtime's.
const MOST_NODE_IMPORTS_OR_EXPORTS: usize = 100_000;

const REMOVE_UNUSED: &str = "remove what it does not use, as `wasm-opt -O -g` does";
const OUR_FAULT: &str = "the fault is memprofile's and not the module's";

/// Something that an engine allows only so much of.
struct Limit {
    /// Ends the sentence "memprofile's additions take the module past".
    description: &'static str,
    way_out: &'static str,
}

/// A limit that wasmparser's validator enforces.
struct ValidatedLimit {
    /// How the validator's message starts.
    message: &'static str,
    scope: Scope,
    limit: Limit,
}

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Module,
    Function,
    /// A limit on the module that Node does not have.
    ModuleOutsideNode,
    /// A limit on the module that no JavaScript engine has.
    ModuleOutsideJavaScript,
}

const DATA_SEGMENTS: Limit = Limit {
    description: "the limit of 100,000 data segments",
    way_out: "join two of its segments",
};
const MODULE_BYTES: Limit = Limit {
    description: "the limit of 1 GiB",
    way_out: REMOVE_UNUSED,
};
const NODE_IMPORTS: Limit = Limit {
    description: "Node 22's limit of 100,000 imports",
    way_out: "import a few things less",
};
const NODE_EXPORTS: Limit = Limit {
    description: "Node 22's limit of 100,000 exports",
    way_out: "export a few things less",
};

/// The validator's limits on imports and on exports are missing, since the size of their types
/// reaches its limit first.
const VALIDATED_LIMITS: &[ValidatedLimit] = &[
    ValidatedLimit {
        message: "types count exceeds",
        scope: Scope::Module,
        limit: Limit {
            description: "the limit of 1,000,000 types",
            way_out: REMOVE_UNUSED,
        },
    },
    ValidatedLimit {
        message: "functions count exceeds",
        scope: Scope::Module,
        limit: Limit {
            description: "the limit of 1,000,000 functions",
            way_out: REMOVE_UNUSED,
        },
    },
    ValidatedLimit {
        message: "globals count exceeds",
        scope: Scope::Module,
        limit: Limit {
            description: "the limit of 1,000,000 globals",
            way_out: REMOVE_UNUSED,
        },
    },
    ValidatedLimit {
        message: "data segments count exceeds",
        scope: Scope::Module,
        limit: DATA_SEGMENTS,
    },
    ValidatedLimit {
        message: "data count section specifies too many",
        scope: Scope::Module,
        limit: DATA_SEGMENTS,
    },
    // An exported function needs no declaration for `ref.func`, until a wrapper takes its export.
    ValidatedLimit {
        message: "element segments count exceeds",
        scope: Scope::Module,
        limit: Limit {
            description: "the limit of 100,000 element segments",
            way_out: "join two of its segments",
        },
    },
    // A tail call that is moved out of a handler takes its arguments and its callee out of a block.
    ValidatedLimit {
        message: "function returns size is out of bounds",
        scope: Scope::Module,
        limit: Limit {
            description: "the limit of 1,000 results of a block",
            way_out: "build it without tail calls",
        },
    },
    ValidatedLimit {
        message: "memories count exceeds",
        scope: Scope::ModuleOutsideNode,
        limit: Limit {
            description: "the limit of 100 memories",
            way_out: "run it under Node with `memprofile exec`, which allows more",
        },
    },
    ValidatedLimit {
        message: "tables count exceeds",
        scope: Scope::ModuleOutsideJavaScript,
        limit: Limit {
            description: "wasmtime's limit of 100 tables",
            way_out: REMOVE_UNUSED,
        },
    },
    ValidatedLimit {
        message: "effective type size exceeds",
        scope: Scope::ModuleOutsideJavaScript,
        limit: Limit {
            description: "wasmtime's limit of 1,000,000 on the effective type size of imports and \
                          exports",
            way_out: "export a few functions less, or run it under Node with `memprofile exec`",
        },
    },
    ValidatedLimit {
        message: "function body size count exceeds",
        scope: Scope::Function,
        limit: Limit {
            description: "the limit of 7,654,321 bytes of code",
            way_out: "split the function, or build with less inlining",
        },
    },
    ValidatedLimit {
        message: "too many locals",
        scope: Scope::Function,
        limit: Limit {
            description: "the limit of 50,000 locals",
            way_out: "split the function, or build with optimisation",
        },
    },
];

impl Limit {
    /// The error for a module or a function that the rewriting has taken past the limit.
    fn crossed_by(&self, subject: &str) -> Error {
        anyhow!(
            "memprofile's additions take {subject} past {}, though the module itself is valid; {}",
            self.description,
            self.way_out
        )
    }
}

impl ValidatedLimit {
    fn behind(error: &BinaryReaderError) -> Option<&'static Self> {
        VALIDATED_LIMITS
            .iter()
            .find(|limit| error.message().starts_with(limit.message))
    }

    fn holds_in(&self, embedding: Embedding) -> bool {
        match self.scope {
            Scope::Module | Scope::Function => true,
            Scope::ModuleOutsideNode => embedding != Embedding::Hosted(Host::Node),
            Scope::ModuleOutsideJavaScript => !embedding.is_javascript(),
        }
    }
}

/// Refuses an original that is not valid in any engine, or that the rewriter cannot read.
pub fn check_original(module: &[u8]) -> Result<()> {
    validate(module, &[]).map_err(|error| {
        if is_limit_of_reader(&error) {
            anyhow!(
                "memprofile cannot read a module this large, though an engine may run it: {}; \
                 {REMOVE_UNUSED}",
                error.message()
            )
        } else {
            anyhow!("the module is not valid: {error}; build or download it again")
        }
    })
}

/// Refuses a rewritten core module that its engine would refuse. Its original must be valid.
/// Of the functions that are `copied`, which are in order, only the size is checked.
pub fn check_rewritten(
    original: &Layout,
    rewritten: &[u8],
    offsets: &OffsetMap,
    copied: &[RewrittenFunction],
    embedding: Embedding,
) -> Result<()> {
    check_size(rewritten.len(), embedding)?;
    if embedding == Embedding::Hosted(Host::Node) {
        check_for_node(
            InterfaceSize::of(original.bytes),
            InterfaceSize::of(rewritten),
        )?;
    }
    let Err(error) = validate(rewritten, copied) else {
        return Ok(());
    };
    let Some(crossed) = ValidatedLimit::behind(&error) else {
        return Err(anyhow!(
            "memprofile has made an invalid module out of a valid one ({error}); {OUR_FAULT}, so \
             please report it"
        ));
    };
    if !crossed.holds_in(embedding) {
        return Ok(());
    }
    let subject = if crossed.scope == Scope::Function {
        describe_function(original, rewritten, offsets, error.offset())
            .unwrap_or_else(|| "a function".to_owned())
    } else {
        "the module".to_owned()
    };
    Err(crossed.limit.crossed_by(&subject))
}

/// Refuses a rewritten module of `bytes` bytes, if that is too long for its engine.
pub fn check_size(bytes: usize, embedding: Embedding) -> Result<()> {
    let is_limited = embedding.is_javascript() || matches!(embedding, Embedding::Component { .. });
    if is_limited && bytes > MOST_MODULE_BYTES {
        return Err(MODULE_BYTES.crossed_by("the module"));
    }
    Ok(())
}

/// The error for a module that wasmtime compiles as it is, and not once it is rewritten. Its code
/// generator and a component have limits that validating a core module does not reach.
pub fn not_compiled() -> Error {
    anyhow!(
        "wasmtime compiles the module, but not with memprofile's additions; {OUR_FAULT}, so please \
         report it. If a function is very large, split it, or run it under Node with `memprofile \
         exec`"
    )
}

pub fn not_encoded(cause: Error) -> Error {
    anyhow!("the module could not be written again ({cause}); {OUR_FAULT}, so please report it")
}

/// Whether the validator has stopped at a limit that Node does not have.
fn is_limit_of_reader(error: &BinaryReaderError) -> bool {
    ValidatedLimit::behind(error)
        .is_some_and(|limit| !limit.holds_in(Embedding::Hosted(Host::Node)))
}

/// Validates with every feature, and with the functions in parallel.
fn validate(module: &[u8], skipped: &[RewrittenFunction]) -> Result<(), BinaryReaderError> {
    let mut validator = Validator::new_with_features(WasmFeatures::all());
    let mut functions = Vec::new();
    for payload in Parser::new(0).parse_all(module) {
        if let ValidPayload::Func(function, body) = validator.payload(&payload?)?
            && skipped
                .binary_search(&RewrittenFunction(function.index))
                .is_err()
        {
            functions.push((function, body));
        }
    }
    let first_error = functions
        .into_par_iter()
        .find_map_first(|(function, body)| {
            let mut validator = function.into_validator(Default::default());
            validator.validate(&body).err()
        });
    first_error.map_or(Ok(()), Err)
}

/// How many imports and exports a module has.
#[derive(Clone, Copy, Default)]
struct InterfaceSize {
    imports: usize,
    exports: usize,
}

impl InterfaceSize {
    fn of(module: &[u8]) -> Self {
        let mut size = Self::default();
        for payload in Parser::new(0).parse_all(module).flatten() {
            match payload {
                Payload::ImportSection(section) => size.imports = section.into_imports().count(),
                Payload::ExportSection(section) => size.exports = section.count() as usize,
                Payload::CodeSectionStart { .. } => break,
                _ => {}
            }
        }
        size
    }
}

/// An original that is past Node 22's limits already is meant for an engine with higher ones.
fn check_for_node(original: InterfaceSize, rewritten: InterfaceSize) -> Result<()> {
    if (original.imports..rewritten.imports).contains(&MOST_NODE_IMPORTS_OR_EXPORTS) {
        return Err(NODE_IMPORTS.crossed_by("the module"));
    }
    if (original.exports..rewritten.exports).contains(&MOST_NODE_IMPORTS_OR_EXPORTS) {
        return Err(NODE_EXPORTS.crossed_by("the module"));
    }
    Ok(())
}

/// Names the original's function that lies at `offset` in the rewritten module.
fn describe_function(
    original: &Layout,
    rewritten: &[u8],
    offsets: &OffsetMap,
    offset: usize,
) -> Option<String> {
    let in_rewritten = Layout::read(rewritten)
        .ok()?
        .function_at(OriginalOffset(offset as u32))?;
    let start = offsets.original(original, RewrittenFunction(in_rewritten.0), None)?;
    let function = original.function_at(start)?;
    Some(match original.name(function) {
        Some(symbol) => format!("the function {}", demangle(symbol)),
        None => format!("wasm-function[{}]", function.0),
    })
}

#[cfg(test)]
mod tests;
