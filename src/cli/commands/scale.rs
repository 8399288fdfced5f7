//! `memprofile scale`

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::check::{EXCEEDED, GateOptions};
use crate::analysis::scale::Scaling;
use crate::analysis::summary::Grouping;
use crate::cli::input::{naming, read_module};
use crate::cli::loader::profile_for_view;
use crate::cli::options::run::RunOptions;
use crate::cli::options::view::{ReportOptions, ViewOptions};
use crate::monitor::Monitor;
use crate::quantity::parse_count;
use crate::render;

const PLACEHOLDER: &str = "{n}";
const FEWEST_SIZES: usize = 3;

#[derive(Args)]
pub struct Arguments {
    /// A .wasm or .wat file
    module: PathBuf,
    /// Three or more sizes. Each takes the place of the letter n in curly braces, in the guest's arguments, --invoke and --env
    #[arg(long, required = true, value_name = "A,B,C", value_delimiter = ',', value_parser = parse_count)]
    sizes: Vec<u64>,
    /// Fail if a site or the number of instructions grows faster than n to this power
    #[arg(long, value_name = "POWER")]
    max_exponent: Option<f64>,
    #[command(flatten)]
    gate: GateOptions,
    #[command(flatten)]
    view: ViewOptions,
    #[command(flatten)]
    report: ReportOptions,
    #[command(flatten)]
    run: RunOptions,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let Arguments {
        module: path,
        max_exponent: limit,
        ..
    } = arguments;
    let sizes = usable_sizes(&arguments.sizes)?;
    ensure!(
        limit.is_none_or(|limit| limit >= 0.0),
        "--max-exponent must be a number of zero or more, such as 1.5"
    );
    let (report, mut settings) = (
        arguments.report.prepare(&[path])?,
        arguments.run.settings()?,
    );
    arguments.run.monitor.refuse("scale")?;
    settings.count_fuel();
    let module = read_module(path, &settings.preparation.debug_files)?;

    let profile_at = |size: &u64| {
        let mut settings = settings.clone();
        let is_used = settings.guest.replace(PLACEHOLDER, &size.to_string());
        ensure!(
            is_used,
            "nothing takes the size; write {PLACEHOLDER} where it goes, as in: -- --rows {PLACEHOLDER}"
        );
        let profile = profile_for_view(
            &module,
            &settings,
            &mut Monitor::default(),
            arguments.run.quiet,
        )?;
        arguments
            .gate
            .admit(profile, path)
            .with_context(|| format!("at size {size}"))
    };
    let profiles = sizes.iter().map(profile_at).collect::<Result<Vec<_>>>()?;
    let view = arguments.view.settings(Grouping::Line);
    naming(path, || {
        view.rules
            .check_labels(&profiles.iter().collect::<Vec<_>>())
    })?;
    let scaling = naming(path, || Scaling::new(&sizes, &profiles, &view))?;
    ensure!(
        limit.is_none() || scaling.fuel.is_some(),
        "{}: its instructions could not be counted, since it does not end the same way twice",
        path.display()
    );
    report.show(
        |top| render::scale::document(&scaling, *limit, top),
        |top| render::scale::json(&scaling, *limit, top),
    )?;
    Ok(if limit.is_some_and(|limit| scaling.exceeds(limit)) {
        EXCEEDED
    } else {
        0
    })
}

fn usable_sizes(given: &[u64]) -> Result<Vec<u64>> {
    let mut sizes = given.to_vec();
    sizes.sort_unstable();
    sizes.dedup();
    ensure!(
        sizes.len() >= FEWEST_SIZES && sizes[0] > 0,
        "--sizes needs {FEWEST_SIZES} different sizes above zero to tell a fixed cost from growth, such as 250,500,1000,2000"
    );
    ensure!(
        sizes[sizes.len() - 1] / 2 >= sizes[0],
        "--sizes are too close together to show growth; make the largest several times the smallest"
    );
    Ok(sizes)
}
