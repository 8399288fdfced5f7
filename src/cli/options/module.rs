//! The flags that tell memprofile about the module itself.

use std::path::PathBuf;

use clap::Args;
use regex::Regex;

use crate::cache::Cache;
use crate::instrument::{self, AllocatorChoice, Preparation};
use crate::profile::Names;

/// What memprofile is told about the module itself.
#[derive(Args)]
pub struct ModuleOptions {
    /// Name an allocator function, as in malloc=take or 'free=give(_, ptr)'. ROLE is malloc,
    /// calloc, realloc, free or reset. Also give --allocator auto to keep the allocator that is found
    #[arg(long = "allocator", value_name = "ROLE=FUNCTION")]
    allocators: Vec<AllocatorChoice>,
    /// Count memory.grow by call stack in place of allocations, which works on any module
    #[arg(long, conflicts_with = "allocators")]
    memory_grow: bool,
    /// Also check that every store to the heap lies in a block that was seen, which is slow
    #[arg(long)]
    pub verify: bool,
    /// Also measure the stack that the guest keeps in its memory
    #[arg(long)]
    stack: bool,
    /// Take names and lines from this unstripped build, DWARF file (.dwo and .dwp too), source map
    /// or JavaScript glue
    #[arg(long = "debug-file", value_name = "FILE")]
    debug_files: Vec<PathBuf>,
}

impl ModuleOptions {
    /// How the module is to be rewritten.
    pub fn preparation(&self, cache: Option<Cache>) -> Preparation {
        let mut options = instrument::Options {
            counts_growth: self.memory_grow,
            checks_stores: self.verify,
            watches_stack: self.stack,
            ..instrument::Options::default()
        };
        for choice in &self.allocators {
            options.choose_allocator(choice.clone());
        }
        Preparation {
            options,
            debug_files: self.debug_files.clone(),
            cache,
            ..Preparation::default()
        }
    }
}

/// Which of several modules are profiled.
#[derive(Args)]
pub struct OnlyOption {
    /// Profile only the modules that match: by path under JavaScript, and by name in a component
    #[arg(long, value_name = "REGEX")]
    only: Option<Regex>,
}

impl OnlyOption {
    pub fn apply_to(&self, preparation: Preparation) -> Preparation {
        Preparation {
            only: self.only.clone(),
            ..preparation
        }
    }
}

/// What `--no-demangle` chooses.
pub fn names(no_demangle: bool) -> Names {
    if no_demangle {
        Names::Raw
    } else {
        Names::Demangled
    }
}
