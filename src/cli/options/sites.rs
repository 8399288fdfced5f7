//! The flags that choose which samples count, and which frame each is charged to.

use clap::Args;
use regex::Regex;

use crate::profile::attribution::Rules;
use crate::profile::{INSTANCE_LABEL, Labels, MODULE_LABEL, PHASE_LABEL, THREAD_LABEL, TYPE_LABEL};

/// Which samples count.
#[derive(Args)]
#[command(next_help_heading = "Choosing sites")]
pub struct FilterOptions {
    /// Keep only stacks with a function or file that matches
    #[arg(long, value_name = "REGEX")]
    focus: Option<Regex>,
    /// Drop stacks with a function or file that matches
    #[arg(long, value_name = "REGEX")]
    ignore: Option<Regex>,
    /// Keep only what was allocated in this phase
    #[arg(long, value_name = "NAME")]
    phase: Option<String>,
    /// Keep only this module, of those that a host loaded
    #[arg(long = "module", id = "module_label", value_name = "NAME")]
    module: Option<String>,
    /// Keep only this instance, as in 'app.wasm#2'
    #[arg(long, value_name = "NAME")]
    instance: Option<String>,
    /// Keep only what this thread allocated, as in main or 'thread 2'
    #[arg(long, value_name = "NAME")]
    thread: Option<String>,
    /// Keep only allocations of this type, as --by type names it
    #[arg(long = "type", value_name = "NAME")]
    type_name: Option<String>,
}

impl FilterOptions {
    pub fn rules(&self) -> Rules {
        Rules {
            focus: self.focus.clone(),
            ignore: self.ignore.clone(),
            labels: self.labels(),
            ..Rules::default()
        }
    }

    fn labels(&self) -> Labels {
        let flags = [
            (PHASE_LABEL, &self.phase),
            (MODULE_LABEL, &self.module),
            (INSTANCE_LABEL, &self.instance),
            (THREAD_LABEL, &self.thread),
            (TYPE_LABEL, &self.type_name),
        ];
        let mut labels = Labels::new();
        for (key, flag) in flags {
            if let Some(value) = flag {
                labels.push((key.to_owned(), value.clone()));
            }
        }
        labels
    }
}

/// Which code is the user's own.
#[derive(Args)]
#[command(next_help_heading = "Choosing sites")]
pub struct OwnOptions {
    /// Charge allocations to functions or files that match, wherever a stack has one
    #[arg(long, value_name = "REGEX")]
    own: Option<Regex>,
    /// Do not pass over library code
    #[arg(long)]
    all_frames: bool,
}

impl OwnOptions {
    pub fn rules(&self) -> Rules {
        Rules {
            own: self.own.clone(),
            all_frames: self.all_frames,
            ..Rules::default()
        }
    }
}

/// Which samples count, and which code is the user's own.
#[derive(Args)]
pub struct SiteOptions {
    #[command(flatten)]
    filters: FilterOptions,
    #[command(flatten)]
    ownership: OwnOptions,
}

impl SiteOptions {
    pub fn rules(&self) -> Rules {
        Rules {
            own: self.ownership.own.clone(),
            all_frames: self.ownership.all_frames,
            ..self.filters.rules()
        }
    }
}
