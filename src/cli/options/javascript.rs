//! The flags for modules that JavaScript loads and calls.

use clap::Args;

use crate::instrument::Preparation;

/// How far stacks go on into JavaScript.
#[derive(Args, Clone)]
pub struct StackOptions {
    /// Leave out JavaScript's frames, and the objects that it holds
    #[arg(long)]
    no_js_stacks: bool,
    /// Capture JavaScript's frames for every call, however slow that is
    #[arg(long, conflicts_with = "no_js_stacks")]
    all_js_stacks: bool,
}

impl StackOptions {
    pub fn apply_to(&self, mut preparation: Preparation) -> Preparation {
        preparation.options.omits_callers = self.no_js_stacks;
        preparation.captures_all_callers = self.all_js_stacks;
        preparation
    }
}

/// What is done with the modules that a program loads.
#[derive(Args, Clone)]
#[command(next_help_heading = "Under JavaScript")]
pub struct LoadOptions {
    #[command(flatten)]
    stacks: StackOptions,
}

impl LoadOptions {
    pub fn apply_to(&self, preparation: Preparation) -> Preparation {
        self.stacks.apply_to(preparation)
    }

    pub fn are_given(&self) -> bool {
        self.stacks.no_js_stacks || self.stacks.all_js_stacks
    }
}
