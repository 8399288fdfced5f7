//! `memprofile scale`

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::analysis::Grouping;
use crate::analysis::scale::Scaling;
use crate::cli::command::ProfiledCommand;
use crate::cli::input::{Subject, naming, read_module};
use crate::cli::loader::{profile_command_for_view, profile_for_view};
use crate::cli::options::gate::{EXCEEDED, GateOptions};
use crate::cli::options::input::subject;
use crate::cli::options::javascript::LoadOptions;
use crate::cli::options::ranking::RankingOptions;
use crate::cli::options::report::ReportOptions;
use crate::cli::options::run::RunOptions;
use crate::cli::run_files::RunFiles;
use crate::module::Original;
use crate::monitor::Monitor;
use crate::profile::Profile;
use crate::quantity::parse_count;
use crate::render;
use crate::session::wasmtime::Settings;

/// Stands for the size in what the guest is given.
const PLACEHOLDER: &str = "{n}";
const FEWEST_SIZES: usize = 3;

#[derive(Args)]
pub struct Arguments {
    /// A .wasm or .wat file
    #[arg(required_unless_present = "guest_arguments")]
    module: Option<PathBuf>,
    /// Three or more sizes. Each takes the place of the letter n in curly braces, in what
    /// follows --, in --invoke and --env
    #[arg(long, required = true, value_name = "A,B,C")]
    #[arg(value_delimiter = ',', value_parser = parse_count)]
    sizes: Vec<u64>,
    /// Fail if a site or the number of instructions grows faster than n to this power
    #[arg(long, value_name = "POWER")]
    max_exponent: Option<f64>,
    #[command(flatten)]
    gate: GateOptions,
    #[command(flatten)]
    ranking: RankingOptions,
    #[command(flatten)]
    report: ReportOptions,
    #[command(flatten)]
    run: RunOptions,
    #[command(flatten)]
    loading: LoadOptions,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let subject = subject(
        arguments.module.as_deref(),
        &arguments.run,
        &arguments.loading,
    )?;
    let path = subject.path();
    let limit = arguments.max_exponent;
    let sizes = usable_sizes(&arguments.sizes)?;
    ensure!(
        limit.is_none_or(|limit| limit >= 0.0),
        "--max-exponent must be a number of zero or more, such as 1.5"
    );
    let writer = arguments.report.writer(&[path])?;
    arguments.run.monitor.refuse("scale")?;
    let guest = Guest::new(&subject, arguments)?;

    let mut profiles = Vec::new();
    for &size in &sizes {
        let profile = guest.run_at_size(size, arguments.run.quiet)?;
        let admitted = arguments.gate.admit(&profile, path);
        admitted.with_context(|| format!("at size {size}"))?;
        profiles.push(profile);
    }
    let view = arguments.ranking.settings(Grouping::Line);
    naming(path, || view.rules.check_labels(&Vec::from_iter(&profiles)))?;
    let scaling = naming(path, || Scaling::new(&sizes, &profiles, &view, limit))?;
    ensure!(
        limit.is_none() || scaling.fuel.is_some() || matches!(guest, Guest::Command(_)),
        "{}: its instructions could not be counted, since it does not end the same way twice",
        path.display()
    );
    writer.write(
        |top| render::scale::document(&scaling, top),
        |top| render::scale::json(&scaling, top),
    )?;
    let is_exceeded = scaling.passes() == Some(false);
    Ok(if is_exceeded { EXCEEDED } else { 0 })
}

/// What is run at each size, with the placeholder still in it.
enum Guest {
    Module(Arc<Original>, Box<Settings>),
    /// Its instructions cannot be counted.
    Command(Box<ProfiledCommand>),
}

impl Guest {
    fn new(subject: &Subject, arguments: &Arguments) -> Result<Self> {
        let mut settings = arguments.run.settings()?;
        Ok(match subject {
            Subject::File(path) => {
                settings.count_fuel();
                let module = read_module(path, &settings.preparation.debug_files)?;
                Self::Module(module, Box::new(settings))
            }
            Subject::Command(line) => {
                let command = ProfiledCommand::new(line.clone(), &arguments.loading, &settings);
                Self::Command(Box::new(command))
            }
            Subject::Cargo(_) => anyhow::bail!(
                "scale takes a module; pass the one that cargo memprofile build prints"
            ),
        })
    }

    fn run_at_size(&self, size: u64, quiet: bool) -> Result<Profile> {
        let size = size.to_string();
        let (no_monitor, no_files) = (&mut Monitor::default(), &RunFiles::default());
        match self {
            Self::Module(module, settings) => {
                let mut settings = settings.clone();
                require_placeholder(settings.guest.replace_placeholder(PLACEHOLDER, &size))?;
                profile_for_view(module, &settings, no_monitor, no_files, quiet)
            }
            Self::Command(command) => {
                let mut command = command.clone();
                require_placeholder(command.line.replace_placeholder(PLACEHOLDER, &size))?;
                profile_command_for_view(&command, no_monitor, no_files)
            }
        }
    }
}

fn require_placeholder(is_used: bool) -> Result<()> {
    ensure!(
        is_used,
        "nothing takes the size; write {PLACEHOLDER} where it goes, as in: -- --rows {PLACEHOLDER}"
    );
    Ok(())
}

/// The different sizes in rising order, if they can show growth.
fn usable_sizes(given: &[u64]) -> Result<Vec<u64>> {
    let mut sizes = given.to_vec();
    sizes.sort_unstable();
    sizes.dedup();
    ensure!(
        sizes.len() >= FEWEST_SIZES && sizes[0] > 0,
        "--sizes needs {FEWEST_SIZES} different sizes above zero to tell a fixed cost from \
         growth, such as 250,500,1000,2000"
    );
    ensure!(
        sizes[sizes.len() - 1] / 2 >= sizes[0],
        "--sizes are too close together to show growth; make the largest several times the smallest"
    );
    Ok(sizes)
}
