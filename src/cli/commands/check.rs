//! `memprofile check`

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::Args;

use crate::analysis::budget::{
    Budget, MAX_BUDGET_BYTES, Measure, Verdict, ensure_run_counts, initial_budget,
};
use crate::analysis::diff::{mismatch, other_call};
use crate::cli::input::naming;
use crate::cli::options::input::InputOptions;
use crate::cli::options::view::{OwnOptions, ReportOptions};
use crate::cli::output;
use crate::inspect::{Visibility, visibility};
use crate::module::Original;
use crate::profile::Profile;
use crate::{files, render};

pub const EXCEEDED: u8 = 1;

#[derive(Args)]
pub struct Arguments {
    /// A pprof file, or a module to run first
    input: PathBuf,
    /// The limits
    #[arg(long, value_name = "FILE", default_value = "memprofile.toml")]
    budget: PathBuf,
    /// What the limits under [increase] compare with: a pprof file or a module
    #[arg(long, value_name = "INPUT", conflicts_with = "init")]
    baseline: Option<PathBuf>,
    /// Write a new budget from today's figures
    #[arg(long)]
    init: bool,
    /// How far above today's figures --init sets the limits
    #[arg(long, value_name = "PERCENT", default_value = "10%", requires = "init", value_parser = parse_percent)]
    headroom: u32,
    #[command(flatten)]
    gate: GateOptions,
    #[command(flatten)]
    own: OwnOptions,
    #[command(flatten)]
    report: ReportOptions,
    #[command(flatten)]
    inputs: InputOptions,
}

/// Which runs a gate goes by.
#[derive(Args)]
pub struct GateOptions {
    /// The status that the guest must end with
    #[arg(
        long,
        value_name = "N",
        default_value_t = 0,
        allow_negative_numbers = true
    )]
    expect_status: i32,
    /// Go by figures that are known to be incomplete
    #[arg(long)]
    accept_incomplete: bool,
}

impl GateOptions {
    pub fn admit(&self, profile: Profile, path: &Path) -> Result<Profile> {
        naming(path, || {
            ensure_run_counts(&profile, self.expect_status, self.accept_incomplete)
        })?;
        Ok(profile)
    }
}

fn parse_percent(text: &str) -> Result<u32, std::num::ParseIntError> {
    text.trim_end_matches('%').parse()
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    if arguments.init {
        return initialise(arguments);
    }
    let Arguments {
        input: path,
        budget: budget_path,
        gate,
        ..
    } = arguments;
    let budget = naming(budget_path, || read_budget(arguments))?;
    let paths: Vec<_> = [path, budget_path]
        .into_iter()
        .chain(&arguments.baseline)
        .collect();
    let (report, mut loader) = (
        arguments.report.prepare(&paths)?,
        arguments.inputs.loader(&paths)?,
    );
    if budget.needs(Measure::needs_scan) {
        loader.settings.scan_for_leaks();
    }
    if budget.needs(|measure| measure == Measure::Fuel) {
        loader.settings.count_fuel();
    }

    let (input, baseline) = (
        loader.read(path)?,
        arguments
            .baseline
            .as_deref()
            .map(|path| loader.read(path))
            .transpose()?,
    );
    let module = input.module();
    let baseline = baseline
        .zip(arguments.baseline.as_ref())
        .map(|(input, path)| gate.admit(loader.baseline(input)?, path))
        .transpose()?;
    let profile = gate.admit(loader.subject(input)?, path)?;

    let mut warnings = naming(budget_path, || {
        check_patterns(&budget, &profile, module.as_deref())
    })?;
    warnings.extend(profile.run.iter().flat_map(|run| run.doubts.clone()));
    warnings.extend(
        profile
            .leaks()
            .filter(|_| budget.needs(|measure| measure == Measure::Lost))
            .into_iter()
            .flat_map(|leaks| leaks.caveats.clone()),
    );
    warnings.extend(
        profile
            .run
            .as_ref()
            .filter(|run| run.hit_memory_limit)
            .map(|_| crate::diagnostic::Diagnostic::MemoryLimitHit.to_string()),
    );
    warnings.extend(
        baseline
            .as_ref()
            .and_then(|baseline| other_call(baseline, &profile)),
    );
    if let Some(mismatch) = baseline
        .as_ref()
        .and_then(|baseline| mismatch(baseline, &profile))
    {
        bail!(
            "{}: it cannot be held against the baseline: {mismatch}",
            path.display()
        );
    }
    let verdict = naming(path, || {
        Verdict::new(&budget, &profile, baseline.as_ref(), &arguments.own.rules())
    })?;
    let report = report.into_comment();
    report.show(
        |top| render::check::document(&verdict, &warnings, top),
        |top| render::check::json(&verdict, &warnings, top),
    )?;
    if std::env::var("GITHUB_ACTIONS").is_ok_and(|value| value == "true") {
        let workspace = std::env::var_os("GITHUB_WORKSPACE")
            .map_or_else(std::env::current_dir, |folder| Ok(folder.into()))?;
        report.beside(&render::check::annotations(&verdict, &workspace))?;
    }
    Ok(if verdict.failures().count() == 0 {
        0
    } else {
        EXCEEDED
    })
}

fn read_budget(arguments: &Arguments) -> Result<Budget> {
    let input = output::quoted(&arguments.input);
    ensure!(
        arguments.budget.exists(),
        "there is no such budget; write one with: memprofile check {input} --init"
    );
    let budget = Budget::parse(&files::read(&arguments.budget, MAX_BUDGET_BYTES)?)?;
    ensure!(
        arguments.baseline.is_some() || !budget.needs_baseline(),
        "[increase] has nothing to compare with; pass --baseline with the earlier profile or module"
    );
    Ok(budget)
}

/// A pattern that finds no function would hold nothing to its limit.
fn check_patterns(
    budget: &Budget,
    profile: &Profile,
    module: Option<&Original>,
) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for pattern in budget.unmatched_patterns(profile) {
        match module.map(|module| visibility(module, &|name| pattern.is_match(name))) {
            Some(Visibility::Visible) => {}
            Some(Visibility::MayBeHidden(reason)) => warnings.push(format!("match = \"{pattern}\" is on no stack, but {reason}")),
            Some(Visibility::OnlyTheAllocator) => bail!("match = \"{pattern}\" fits only the allocator, which is on no stack; use [total]"),
            Some(Visibility::Absent) => bail!(
                "match = \"{pattern}\" fits no function of the module; correct it, or build with debug information if the function is inlined"
            ),
            None => warnings.push(format!(
                "match = \"{pattern}\" fits no function that allocated; check the module itself to be sure that it has one"
            )),
        }
    }
    Ok(warnings)
}

fn initialise(arguments: &Arguments) -> Result<u8> {
    let Arguments {
        input: path,
        budget,
        ..
    } = arguments;
    ensure!(
        !budget.exists(),
        "{}: it already exists; remove it, or name another file with --budget",
        budget.display()
    );
    let (destination, mut loader) = (
        output::destination(budget, &[path])?,
        arguments.inputs.loader(&[path])?,
    );
    let profile = arguments
        .gate
        .admit(loader.subject(loader.read(path)?)?, path)?;
    // The limits hold only for the same arguments, so the file says what those were.
    let words = std::env::args_os()
        .skip(1)
        .map(|word| word.to_string_lossy().into_owned())
        .filter(|word| word != "--init");
    let command = shlex::try_join(words.collect::<Vec<_>>().iter().map(String::as_str))?;
    let budget_text = naming(path, || initial_budget(&profile, arguments.headroom))?;
    let text = format!(
        "# Made for: memprofile {}\n{budget_text}",
        render::printable(&command)
    );
    destination.write(|file| file.write_all(text.as_bytes()))?;
    output::report(
        &format!(
            "Wrote {}:\n\n{text}",
            render::printable(&budget.to_string_lossy())
        ),
        None,
    )?;
    Ok(0)
}
