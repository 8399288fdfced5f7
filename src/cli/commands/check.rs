//! `memprofile check`

use std::num::ParseIntError;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use clap::Args;
use regex::Regex;

use crate::analysis::budget::{Budget, MAX_BUDGET_BYTES, Verdict, initial_budget};
use crate::analysis::diff::mismatch;
use crate::analysis::measure::Measure;
use crate::cli::input::{Subject, naming};
use crate::cli::loader::Loader;
use crate::cli::options::gate::{EXCEEDED, GateOptions};
use crate::cli::options::input::InputOptions;
use crate::cli::options::report::ReportOptions;
use crate::cli::options::sites::OwnOptions;
use crate::cli::report_writer::ReportWriter;
use crate::cli::repository::Repository;
use crate::cli::{output, paths};
use crate::diagnostic::Diagnostic;
use crate::files;
use crate::inspect::{Visibility, visibility};
use crate::module::Original;
use crate::profile::Profile;
use crate::render::check::RepositoryFile;
use crate::render::{self, printable};
use crate::session::wasmtime::Settings;
use crate::symbols::Sources;

#[derive(Args)]
pub struct Arguments {
    /// A pprof file, or a module to run first
    #[arg(required_unless_present = "guest_arguments")]
    input: Option<PathBuf>,
    /// The limits
    #[arg(long, value_name = "FILE", default_value = "memprofile.toml")]
    budget: PathBuf,
    /// What the limits under [increase] compare with: a pprof file or a module
    #[arg(long, value_name = "INPUT", conflicts_with = "init")]
    baseline: Option<PathBuf>,
    /// Write a new budget from today's figures
    #[arg(long)]
    init: bool,
    /// Check nothing, and save a profile with all the figures that the budget limits, as a baseline
    #[arg(long, requires = "save", conflicts_with_all = ["init", "baseline"])]
    record_only: bool,
    /// How far above today's figures --init sets the limits
    #[arg(long, value_name = "PERCENT", default_value = "10%")]
    #[arg(requires = "init", value_parser = parse_percent)]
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

fn parse_percent(text: &str) -> Result<u32, ParseIntError> {
    text.trim_end_matches('%').parse()
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let subject = arguments.inputs.subject(arguments.input.as_deref())?;
    if arguments.init {
        write_initial_budget(&subject, arguments)
    } else if arguments.record_only {
        record_baseline(&subject, arguments)
    } else {
        check(&subject, arguments)
    }
}

fn check(subject: &Subject, arguments: &Arguments) -> Result<u8> {
    let path = subject.path();
    let mut budget = naming(&arguments.budget, || read_budget(subject, arguments))?;
    let mut inputs = vec![path, &arguments.budget];
    if let Some(baseline) = &arguments.baseline {
        inputs.push(baseline);
    }
    let writer = arguments.report.writer(&inputs)?.for_comment();
    let mut loader = Loader::new(&arguments.inputs, subject, &inputs)?;
    record_what_it_limits(&budget, &mut loader.settings);

    // The subject is read first, so that no baseline is run in vain.
    let input = loader.read_subject(subject)?;
    let module = input.module();
    let baseline = load_baseline(arguments, &mut loader)?;
    let profile = loader.subject(input)?;
    let mut warnings = Vec::new();
    // A test that has failed must not hide the figures of the others.
    let refusal = match arguments.gate.admit(&profile, path) {
        Err(refusal) if budget.can_judge_tests_of_failed(&profile) => {
            budget.keep_only_tests();
            warnings.push(Diagnostic::OnlyTestsJudged);
            Some(refusal)
        }
        admission => admission.map(|()| None)?,
    };

    warnings.extend(naming(&arguments.budget, || {
        check_patterns(&budget, &profile, module.as_ref())
    })?);
    warnings.extend(budget.caveats(&profile, baseline.as_ref()));
    if let Some(baseline) = &baseline
        && let Some(mismatch) = mismatch(baseline, &profile)
    {
        bail!(
            "{}: it cannot be held against the baseline: {mismatch}",
            path.display()
        );
    }
    let mut verdict = naming(path, || {
        Verdict::new(&budget, &profile, baseline.as_ref(), &arguments.own.rules())
    })?;
    verdict.has_failed_test = refusal.is_some();
    writer.write(
        |top| render::check::document(&verdict, &warnings, top),
        |top| render::check::json(&verdict, &warnings, top),
    )?;
    annotate_in_github_actions(&verdict, &profile, &writer)?;
    match refusal {
        Some(refusal) => Err(refusal),
        None if verdict.passes() => Ok(0),
        None => Ok(EXCEEDED),
    }
}

fn record_what_it_limits(budget: &Budget, settings: &mut Settings) {
    if budget.needs_leak_scan() {
        settings.scan_for_leaks();
    }
    if budget.has_limit_on(Measure::Fuel) {
        settings.count_fuel();
    }
    if budget.has_limit_on(Measure::Stack) {
        settings.preparation.options.watches_stack = true;
    }
    settings.patterns = budget.patterns_to_watch();
}

/// Records a profile that can be the baseline of a later check.
fn record_baseline(subject: &Subject, arguments: &Arguments) -> Result<u8> {
    let budget = naming(&arguments.budget, || read_budget(subject, arguments))?;
    let inputs = [subject.path(), &arguments.budget];
    let mut loader = Loader::new(&arguments.inputs, subject, &inputs)?;
    record_what_it_limits(&budget, &mut loader.settings);
    let profile = loader.load(subject)?;
    output::warnings(profile.doubts());
    Ok(0)
}

fn read_budget(subject: &Subject, arguments: &Arguments) -> Result<Budget> {
    ensure!(
        arguments.budget.exists(),
        "there is no such budget; write one with: memprofile check --init {}",
        subject.as_typed()
    );
    let budget = Budget::parse(&files::read(&arguments.budget, MAX_BUDGET_BYTES)?)?;
    ensure!(
        arguments.baseline.is_some() || arguments.record_only || !budget.needs_baseline(),
        "[increase] has nothing to compare with; pass --baseline with the earlier profile or module"
    );
    Ok(budget)
}

fn load_baseline(arguments: &Arguments, loader: &mut Loader) -> Result<Option<Profile>> {
    let Some(path) = &arguments.baseline else {
        return Ok(None);
    };
    let baseline = loader.baseline(loader.read(path)?)?;
    arguments.gate.admit(&baseline, path)?;
    Ok(Some(baseline))
}

/// A pattern that finds no function would hold nothing to its limit. That is an error where the
/// module shows the pattern to be wrong, and a warning where it cannot be told.
fn check_patterns(
    budget: &Budget,
    profile: &Profile,
    module: Option<&Arc<Original>>,
) -> Result<Vec<Diagnostic>> {
    let mut warnings = Vec::new();
    for pattern in budget.unmatched_patterns(profile) {
        let warning = match module {
            Some(module) => look_for_pattern(pattern, module)?,
            None => Some(Diagnostic::PatternMatchesNoStack {
                pattern: pattern.to_string(),
            }),
        };
        warnings.extend(warning);
    }
    Ok(warnings)
}

/// Gives nothing if the module has such a function, and a stack would have shown it.
fn look_for_pattern(pattern: &Regex, module: &Arc<Original>) -> Result<Option<Diagnostic>> {
    match visibility(module, &|name| pattern.is_match(name)) {
        Visibility::Visible => Ok(None),
        Visibility::MayBeHidden(by) => Ok(Some(Diagnostic::PatternMayBeHidden {
            pattern: pattern.to_string(),
            by,
        })),
        Visibility::OnlyTheAllocator => bail!(
            "match = \"{pattern}\" fits only the allocator, which is on no stack; use [total]"
        ),
        Visibility::Absent => bail!(
            "match = \"{pattern}\" fits no function of the module; correct it, or build with \
             debug information if the function is inlined"
        ),
    }
}

fn annotate_in_github_actions(
    verdict: &Verdict,
    profile: &Profile,
    writer: &ReportWriter,
) -> Result<()> {
    if !std::env::var("GITHUB_ACTIONS").is_ok_and(|value| value == "true") {
        return Ok(());
    }
    let workspace = match std::env::var_os("GITHUB_WORKSPACE") {
        Some(folder) => PathBuf::from(folder),
        None => std::env::current_dir()?,
    };
    let sources = Sources {
        named: Vec::new(),
        nearby: vec![workspace.clone()],
    };
    let repository = Repository::new(workspace);
    writer.print_beside(&render::check::annotations(verdict, |file| {
        let path = repository.path_of(file);
        let has_changed = profile.differs_from_source(file, &path, &sources);
        RepositoryFile { path, has_changed }
    }))
}

fn write_initial_budget(subject: &Subject, arguments: &Arguments) -> Result<u8> {
    let path = subject.path();
    ensure!(
        !arguments.budget.exists(),
        "{}: it already exists; remove it, or name another file with --budget",
        arguments.budget.display()
    );
    let destination = paths::destination(&arguments.budget, &[path])?;
    let mut loader = Loader::new(&arguments.inputs, subject, &[path])?;
    let profile = loader.load(subject)?;
    arguments.gate.admit(&profile, path)?;

    // The limits hold only for the same arguments, so the file says what those were.
    let command = arguments_without_init()?;
    let limits = naming(path, || initial_budget(&profile, arguments.headroom))?;
    let text = format!("# Made for: memprofile {}\n{limits}", printable(&command));
    destination.write(|file| file.write_all(text.as_bytes()))?;
    let name = arguments.budget.to_string_lossy();
    output::print(&format!("Wrote {}:\n\n{text}", printable(&name)))?;
    Ok(0)
}

/// The command line that checks the new budget, as it is typed after the program's name.
fn arguments_without_init() -> Result<String> {
    let mut words: Vec<String> = Vec::new();
    for word in std::env::args_os().skip(1).filter(|word| word != "--init") {
        let word = word.to_string_lossy().into_owned();
        let is_header =
            word.starts_with("--header=") || words.last().is_some_and(|it| it == "--header");
        // The file is committed, and a header's value may be a secret.
        words.push(match word.split_once(':') {
            Some((name, _)) if is_header => format!("{name}: ..."),
            _ => word,
        });
    }
    Ok(shlex::try_join(words.iter().map(String::as_str))?)
}
