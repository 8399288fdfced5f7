//! `cargo memprofile`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, Subcommand};

use crate::cargo::{Action, Call, Project, Request, Worktree};
use crate::cli::command::ProfiledCommand;
use crate::cli::comparison::{Side, write_diff};
use crate::cli::conclusion::conclude;
use crate::cli::foreign_words::CARGO_COMMAND;
use crate::cli::input::{Input, Subject, build_programs};
use crate::cli::loader::Loader;
use crate::cli::options::javascript::LoadOptions;
use crate::cli::options::run::RunOptions;
use crate::cli::options::summary::SummaryOptions;
use crate::cli::programs::command_under_node;
use crate::cli::terminal::RunTerminal;
use crate::cli::{output, paths, profiling};
use crate::hosts::Stream;

const CARGOS_OWN: &str = "All other options are Cargo's, such as --release, -p and --features.";

#[derive(Subcommand)]
pub enum Command {
    /// Build a program, and profile it. With --invoke, call an export of a library
    #[command(override_usage = "cargo memprofile run [OPTIONS] [CARGO_ARGS] [-- ARGS]")]
    #[command(after_help = CARGOS_OWN)]
    Run(ProfileArguments),
    /// Build the tests, and profile each of them
    #[command(override_usage = "cargo memprofile test [OPTIONS] [CARGO_ARGS] [-- ARGS]")]
    #[command(after_help = CARGOS_OWN)]
    Test(ProfileArguments),
    /// Build the benchmarks, and profile them
    #[command(override_usage = "cargo memprofile bench [OPTIONS] [CARGO_ARGS] [-- ARGS]")]
    #[command(after_help = CARGOS_OWN)]
    Bench(ProfileArguments),
    /// Only build, and print the path of each module
    #[command(override_usage = "cargo memprofile build [CARGO_ARGS]")]
    #[command(after_help = CARGOS_OWN)]
    Build(BuildArguments),
    /// Show what has changed between a revision and the working tree
    #[command(
        override_usage = "cargo memprofile diff REV [run|test|bench] [OPTIONS] [CARGO_ARGS] [-- ARGS]"
    )]
    #[command(after_help = CARGOS_OWN)]
    Diff(Box<SummaryOptions>),
}

#[derive(Args)]
pub struct ProfileArguments {
    /// Write the profile here [default: <program>.pb.gz, cargo-test.pb.gz or cargo-bench.pb.gz]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    run: RunOptions,
    #[command(flatten)]
    loading: LoadOptions,
}

#[derive(Args)]
pub struct BuildArguments {
    #[arg(last = true, hide = true)]
    command: Vec<String>,
}

#[derive(Args)]
pub struct CallArguments {
    module: PathBuf,
    arguments: Vec<String>,
}

pub fn execute(command: &Command) -> Result<u8> {
    match command {
        Command::Run(it) | Command::Test(it) | Command::Bench(it) => profile(it),
        Command::Build(arguments) => build(arguments),
        Command::Diff(options) => diff(options),
    }
}

/// Stands in for Cargo's runner.
pub fn print_call(arguments: &CallArguments) -> Result<u8> {
    let call = Call {
        folder: std::env::current_dir()?,
        module: arguments.module.clone(),
        arguments: arguments.arguments.clone(),
    };
    output::print(&format!("{}\n", serde_json::to_string(&call)?))?;
    Ok(0)
}

fn build(arguments: &BuildArguments) -> Result<u8> {
    let request = Request::parse(&arguments.command[CARGO_COMMAND.len()..])?;
    for module in Project::open(request)?.build()? {
        output::print(&format!("{}\n", module.display()))?;
    }
    Ok(0)
}

fn profile(arguments: &ProfileArguments) -> Result<u8> {
    let run = &arguments.run;
    let request = run.cargo_request(run.cargo_words().unwrap_or_default())?;
    let settings = run.settings()?;
    let project = Project::open(request)?;
    let destination = |name: &str| {
        let out = paths::chosen_or_named_after(arguments.out.as_deref(), Path::new(name), "pb.gz");
        paths::destination(&out, &[])
    };
    if project.needs_javascript() {
        let line = command_under_node(&project, &settings)?;
        let command = ProfiledCommand::new(line, &arguments.loading, &settings);
        let destination = destination(project.request.action.title())?;
        return profiling::profile_command(&command, &run.monitor, &destination, run.quiet);
    }

    let programs = build_programs(&project, None, &settings)?;
    let destination = destination(&programs.name)?;
    let (mut monitor, files) = run.monitor.prepare(Some(destination.clone()), &[])?;
    let terminal = RunTerminal::new(Stream::Stdout, run.quiet);
    let console = terminal.console();
    let finished = programs.profile(&settings, &console, &mut |live| {
        monitor.tick(live, &|warning| console.warn(warning));
    })?;
    files.write(&finished.result)?;
    drop(terminal);
    Ok(conclude(
        &finished.result,
        &destination,
        &finished.returned,
        run.quiet,
    ))
}

fn diff(options: &SummaryOptions) -> Result<u8> {
    let run = &options.inputs.run;
    let (revision, words) = match run.cargo_words() {
        Some([_, revision, words @ ..]) if !revision.starts_with('-') => (revision, words),
        _ => bail!("name the revision to compare with first, as in: cargo memprofile diff HEAD"),
    };
    let project = project_to_compare(words, run)?;
    ensure!(
        !project.needs_javascript(),
        "this project runs under Node; save a profile of each revision with cargo memprofile test \
         -o FILE, and give both to memprofile diff"
    );
    let writer = options.report.writer(&[])?.for_comment();
    let subject = Subject::Cargo(project.request.clone());
    let mut loader = Loader::new(&options.inputs, &subject, &[])?;
    // Both must read the same standard input.
    loader.settings.guest.stdin.get_or_insert_default();

    let worktree = Worktree::add(revision)?;
    let later_input = Input::Programs(build_programs(&project, None, &loader.settings)?);
    let earlier_programs = project
        .in_worktree(&worktree)
        .and_then(|earlier| build_programs(&earlier, Some(&worktree), &loader.settings));
    drop(worktree);
    let earlier_programs = earlier_programs.with_context(|| revision.clone())?;
    let before = Side {
        name: Path::new(revision),
        profile: loader.baseline(Input::Programs(earlier_programs))?,
    };
    let after = Side {
        name: Path::new("the working tree"),
        profile: loader.subject(later_input)?,
    };
    write_diff(before, after, options, &writer)
}

/// Without an action, it is the project's program, or its tests if it has none.
fn project_to_compare(words: &[String], run: &RunOptions) -> Result<Project> {
    if words.first().is_some_and(|it| Action::named(it).is_some()) {
        return Project::open(run.cargo_request(words)?);
    }
    let words = [&[Action::Run.word().to_owned()], words].concat();
    let mut project = Project::open(run.cargo_request(&words)?)?;
    let is_example = words.iter().any(|word| word.starts_with("--example"));
    if !project.has_program() && !is_example && !run.calls_an_export() {
        project.request.action = Action::Test;
    }
    Ok(project)
}
