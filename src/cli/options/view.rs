//! The flags of every command that shows a report.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use regex::Regex;
use serde_json::Value;

use crate::analysis::summary::{Grouping, ViewSettings};
use crate::cli::output;
use crate::files::Destination;
use crate::profile::attribution::Rules;
use crate::profile::{INSTANCE_LABEL, MODULE_LABEL, PHASE_LABEL, Profile};
use crate::render::{Document, json, markdown};
use crate::symbols::Sources;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    #[value(alias = "md")]
    Markdown,
}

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
}

impl FilterOptions {
    pub fn rules(&self) -> Rules {
        let labels = [
            (PHASE_LABEL, &self.phase),
            (MODULE_LABEL, &self.module),
            (INSTANCE_LABEL, &self.instance),
        ];
        let labels = labels
            .into_iter()
            .filter_map(|(key, value)| Some((key.to_owned(), value.clone()?)))
            .collect();
        Rules {
            focus: self.focus.clone(),
            ignore: self.ignore.clone(),
            labels,
            ..Rules::default()
        }
    }
}

#[derive(Args)]
pub struct RuleOptions {
    #[command(flatten)]
    filters: FilterOptions,
    #[command(flatten)]
    own: OwnOptions,
}

impl RuleOptions {
    pub fn rules(&self) -> Rules {
        Rules {
            own: self.own.own.clone(),
            all_frames: self.own.all_frames,
            ..self.filters.rules()
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Choosing sites")]
pub struct MarkOptions {
    /// Show what was live at the first mark of this name, or at a later one as in 'frame#3'
    #[arg(long, value_name = "MARK")]
    pub at: Option<String>,
}

impl MarkOptions {
    pub fn apply(&self, profile: Profile) -> Result<Profile> {
        match &self.at {
            Some(title) => profile.at_mark(title),
            None => Ok(profile),
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Source lines")]
pub struct SourceOptions {
    /// Look for source files in this folder too
    #[arg(long = "source", value_name = "DIR")]
    source_folders: Vec<PathBuf>,
    /// Show no source lines
    #[arg(long, conflicts_with = "source_folders")]
    no_source: bool,
}

impl SourceOptions {
    pub fn sources(&self, input: &Path) -> Result<Sources> {
        for folder in &self.source_folders {
            ensure!(
                folder.is_dir(),
                "--source {}: there is no such folder; name one that exists",
                folder.display()
            );
        }
        let nearby = [Path::new(".")]
            .into_iter()
            .chain(input.parent())
            .filter(|_| !self.no_source);
        Ok(Sources {
            named: self.source_folders.clone(),
            nearby: nearby.map(Path::to_owned).collect(),
        })
    }
}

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

#[derive(Args)]
#[command(next_help_heading = "Ranking")]
pub struct ViewOptions {
    /// Rank by bytes, count, live, peak, temp or any pprof type
    #[arg(long, value_name = "METRIC")]
    sort: Option<String>,
    /// What one row is
    #[arg(long, value_enum)]
    by: Option<Grouping>,
    #[command(flatten)]
    rules: RuleOptions,
}

impl ViewOptions {
    pub fn settings(&self, usual_grouping: Grouping) -> ViewSettings {
        ViewSettings {
            rules: self.rules.rules(),
            sort: self.sort.clone(),
            by: self.by.unwrap_or(usual_grouping),
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct ReportOptions {
    #[arg(long, value_enum, default_value = "text")]
    pub format: Format,
    /// Show at most N rows [default: 20, or all in JSON]
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
    /// Write the report here, not to standard output
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
}

const DEFAULT_ROWS: usize = 20;
const COMMENT_ROWS: usize = 100;
/// A diff and a budget's verdict fit together in a GitHub comment, which takes 65,536 characters.
const COMMENT_BYTES: usize = 30_000;

/// Where a report will go, checked before any module runs.
pub struct Report<'a> {
    options: &'a ReportOptions,
    destination: Option<Destination>,
    is_comment: bool,
}

impl ReportOptions {
    pub fn prepare(&self, inputs: &[&PathBuf]) -> Result<Report<'_>> {
        let destination = self
            .out
            .as_deref()
            .map(|path| output::destination(path, inputs))
            .transpose()?;
        Ok(Report {
            options: self,
            destination,
            is_comment: false,
        })
    }
}

impl Report<'_> {
    /// Keeps the Markdown short enough to post.
    pub fn into_comment(self) -> Self {
        Self {
            is_comment: self.options.format == Format::Markdown,
            ..self
        }
    }

    /// Each form is given the number of rows to show.
    pub fn show(
        &self,
        document: impl Fn(usize) -> Document,
        as_json: impl FnOnce(Option<usize>) -> Value,
    ) -> Result<()> {
        let rows = self.options.top.unwrap_or(if self.is_comment {
            COMMENT_ROWS
        } else {
            DEFAULT_ROWS
        });
        let whole = document(rows);
        whole
            .warning_texts()
            .for_each(|warning| output::warning(warning));
        let text = match self.options.format {
            Format::Text => output::report_as_text(&whole, self.destination.is_none()),
            Format::Json => json::write(&as_json(self.options.top)),
            Format::Markdown => {
                let (mut text, mut rows) = (markdown::write(&whole), rows.min(COMMENT_BYTES));
                while self.is_comment && text.len() > COMMENT_BYTES && rows > 0 {
                    rows /= 2;
                    text = markdown::write(&document(rows));
                }
                text
            }
        };
        output::report(&text, self.destination.as_ref())
    }

    /// Prints text that is no part of the report, where it cannot spoil one that a program reads.
    pub fn beside(&self, text: &str) -> Result<()> {
        if self.options.format == Format::Text || self.destination.is_some() {
            return output::report(text, None);
        }
        output::plain_aside(text);
        Ok(())
    }
}
