//! `memprofile scale`

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::analysis::Grouping;
use crate::analysis::scale::Scaling;
use crate::cli::input::{naming, read_module};
use crate::cli::loader::profile_for_view;
use crate::cli::options::gate::{EXCEEDED, GateOptions};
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
    module: PathBuf,
    /// Three or more sizes. Each takes the place of the letter n in curly braces, in the guest's
    /// arguments, --invoke and --env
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
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let path = &arguments.module;
    let limit = arguments.max_exponent;
    let sizes = usable_sizes(&arguments.sizes)?;
    ensure!(
        limit.is_none_or(|limit| limit >= 0.0),
        "--max-exponent must be a number of zero or more, such as 1.5"
    );
    let writer = arguments.report.writer(&[path])?;
    let mut settings = arguments.run.settings()?;
    arguments.run.monitor.refuse("scale")?;
    settings.count_fuel();
    let module = read_module(path, &settings.preparation.debug_files)?;

    let mut profiles = Vec::new();
    for &size in &sizes {
        profiles.push(run_at_size(size, &module, settings.clone(), arguments)?);
    }
    let view = arguments.ranking.settings(Grouping::Line);
    naming(path, || view.rules.check_labels(&Vec::from_iter(&profiles)))?;
    let scaling = naming(path, || Scaling::new(&sizes, &profiles, &view, limit))?;
    ensure!(
        limit.is_none() || scaling.fuel.is_some(),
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

fn run_at_size(
    size: u64,
    module: &Arc<Original>,
    mut settings: Settings,
    arguments: &Arguments,
) -> Result<Profile> {
    let is_used = settings
        .guest
        .replace_placeholder(PLACEHOLDER, &size.to_string());
    ensure!(
        is_used,
        "nothing takes the size; write {PLACEHOLDER} where it goes, as in: -- --rows {PLACEHOLDER}"
    );
    let no_monitor = &mut Monitor::default();
    let profile = profile_for_view(
        module,
        &settings,
        no_monitor,
        &RunFiles::default(),
        arguments.run.quiet,
    )?;
    arguments
        .gate
        .admit(&profile, &arguments.module)
        .with_context(|| format!("at size {size}"))?;
    Ok(profile)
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
