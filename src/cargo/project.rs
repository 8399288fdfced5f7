//! A project's settings, and the Cargo commands that build it for profiling.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cargo_config2::Config;
use cargo_metadata::{Message, Metadata, MetadataCommand};

use super::call::{CALL_COMMAND, Call};
use super::flags;
use super::process::output_of;
use super::request::{Action, Request};
use super::runner::{Grants, Runner};
use super::worktree::Worktree;

const QUIET: &str = "--quiet";
const USUAL_TARGET: &str = "wasm32-wasip1";

/// Cargo with its arguments, and the variables that it needs besides ours.
pub struct CargoCommand {
    pub words: Vec<String>,
    pub environment: Vec<(String, String)>,
}

pub struct Project {
    /// Where Cargo is run.
    folder: PathBuf,
    config: Config,
    metadata: Metadata,
    manifest: Option<PathBuf>,
    target: String,
    /// It is ours alone, so that the user's builds and ours do not undo each other.
    target_folder: PathBuf,
    runner: Option<Runner>,
    /// Without the options that the fields above stand for.
    pub request: Request,
}

impl Project {
    /// The project around the current folder.
    pub fn open(mut request: Request) -> Result<Self> {
        let folder = std::env::current_dir()?;
        let config = Config::load_with_cwd(&folder)?;
        let manifest = request.take("--manifest-path").map(|it| folder.join(it));
        let metadata = read_metadata(&config, &folder, manifest.as_deref())?;
        let target = choose_target(&config, request.take("--target"))?;
        let usual_folder = || metadata.target_directory.clone().into();
        let chosen_folder = request.take("--target-dir").map(|it| folder.join(it));
        Ok(Self {
            target_folder: chosen_folder
                .unwrap_or_else(usual_folder)
                .join("memprofile"),
            runner: config.runner(&target)?.map(Runner::new),
            folder,
            config,
            metadata,
            manifest,
            target,
            request,
        })
    }

    /// The same project in another checkout. It keeps this one's target and runner.
    pub fn in_worktree(&self, worktree: &Worktree) -> Result<Self> {
        let folder = worktree.counterpart(&self.folder)?;
        let manifest = self.manifest.as_deref().map(|it| worktree.counterpart(it));
        let manifest = manifest.transpose()?;
        ensure!(
            folder.is_dir(),
            "that revision lacks this folder; choose a later one"
        );
        // A library may not commit its lock file, and other versions would show up as changes.
        worktree.copy_if_missing(self.metadata.workspace_root.join("Cargo.lock").as_ref())?;
        let config = Config::load_with_cwd(&folder)?;
        Ok(Self {
            metadata: read_metadata(&config, &folder, manifest.as_deref())?,
            target_folder: self.target_folder.join("base"),
            runner: self.config.runner(&self.target)?.map(Runner::new),
            target: self.target.clone(),
            request: self.request.clone(),
            folder,
            config,
            manifest,
        })
    }

    pub fn has_program(&self) -> bool {
        let packages = self.metadata.packages.iter();
        packages.flat_map(|it| &it.targets).any(|it| it.is_bin())
    }

    /// Whether its programs can run only under Node.
    pub fn needs_javascript(&self) -> bool {
        self.target.ends_with("-emscripten")
            || self.runner.as_ref().is_some_and(Runner::is_javascript)
    }

    /// Whether its programs export C's `main`, and get no arguments or output.
    pub fn has_no_system(&self) -> bool {
        self.target.ends_with("-unknown-unknown")
    }

    pub fn grants(&self, call: &Call) -> Grants {
        let runner = self.runner.as_ref();
        runner.map(|it| it.grants(&call.folder)).unwrap_or_default()
    }

    /// Builds, and returns the modules that were asked for.
    pub fn build(&self) -> Result<Vec<PathBuf>> {
        let mut command = self.command(Action::Build)?;
        let format = "--message-format=json-render-diagnostics";
        command.words.push(format.to_owned());
        let mut modules = Vec::new();
        for message in Message::parse_stream(self.run(&command)?.as_bytes()) {
            let Message::CompilerArtifact(artifact) = message? else {
                continue;
            };
            for file in artifact.filenames {
                // A dependency that is also a cdylib stays in that folder.
                let is_in_deps = file.parent().is_some_and(|it| it.ends_with("deps"));
                if file.extension() == Some("wasm")
                    && (artifact.executable.is_some() || !is_in_deps)
                {
                    modules.push(file.into());
                }
            }
        }
        ensure!(
            !modules.is_empty(),
            "the build has made no module; for a library, add crate-type = [\"cdylib\"] under [lib]"
        );
        modules.sort();
        Ok(modules)
    }

    /// Builds, and returns what Cargo would have run.
    pub fn calls(&self) -> Result<Vec<Call>> {
        let mut command = self.running_command()?;
        let program = std::env::current_exe()?;
        let mut runner = program.to_string_lossy();
        // Cargo splits the variable at spaces, so such a path must be found on the PATH.
        if runner.contains(char::is_whitespace) {
            let folders = std::env::var_os("PATH").unwrap_or_default();
            let folders = std::env::split_paths(&folders).chain([program.with_file_name("")]);
            let path = std::env::join_paths(folders)?
                .to_string_lossy()
                .into_owned();
            command.environment.push(("PATH".to_owned(), path));
            runner = program.file_name().unwrap_or_default().to_string_lossy();
        }
        let runner = format!("{runner} {CALL_COMMAND} --");
        command.environment.push((self.runner_variable(), runner));
        let output = self.run(&command)?;
        let calls = output.lines().map(serde_json::from_str::<Call>);
        let mut calls: Vec<_> = calls.filter_map(Result::ok).collect();
        // Cargo passes that on to a harness, which then does not say which tests it skips.
        if self.request.is_quiet && self.request.action != Action::Run {
            for call in &mut calls {
                call.arguments.retain(|word| word != QUIET);
            }
        }
        ensure!(
            !calls.is_empty(),
            "Cargo has run nothing; to only build, use cargo memprofile build"
        );
        Ok(calls)
    }

    /// The command that builds, and then runs the programs under Node.
    pub fn command_for_javascript(&self) -> Result<CargoCommand> {
        let mut command = self.running_command()?;
        if self.runner.is_none() {
            let runner = (self.runner_variable(), "node".to_owned());
            command.environment.push(runner);
        }
        Ok(command)
    }

    fn runner_variable(&self) -> String {
        let target = self.target.to_uppercase().replace(['-', '.'], "_");
        format!("CARGO_TARGET_{target}_RUNNER")
    }

    fn running_command(&self) -> Result<CargoCommand> {
        let request = &self.request;
        let mut command = self.command(request.action)?;
        // This leaves out doctests, which rustdoc runs itself.
        if request.action == Action::Test && !request.chooses_targets() {
            command.words.push("--tests".to_owned());
        }
        command.words.push("--".to_owned());
        command.words.extend_from_slice(&request.guest_arguments);
        Ok(command)
    }

    fn command(&self, action: Action) -> Result<CargoCommand> {
        self.check_target_is_installed()?;
        let mut words = vec![
            self.config.cargo().to_string_lossy().into_owned(),
            action.word().to_owned(),
            format!("--target={}", self.target),
            format!("--target-dir={}", self.target_folder.display()),
        ];
        let manifest = self.manifest.as_deref().map(Path::display);
        words.extend(manifest.map(|path| format!("--manifest-path={path}")));
        words.extend(self.request.is_quiet.then(|| QUIET.to_owned()));
        words.extend_from_slice(&self.request.cargo_arguments);

        let own_flags = self.config.rustflags(&self.target)?.unwrap_or_default();
        let flags = flags::for_profiling(own_flags, self.rustc())?.encode()?;
        let environment = vec![("CARGO_ENCODED_RUSTFLAGS".to_owned(), flags)];
        Ok(CargoCommand { words, environment })
    }

    fn run(&self, command: &CargoCommand) -> Result<String> {
        let mut cargo = Command::new(&command.words[0]);
        cargo.args(&command.words[1..]).current_dir(&self.folder);
        output_of(cargo.envs(command.environment.iter().cloned()))
    }

    fn rustc(&self) -> Command {
        let mut rustc = Command::from(self.config.rustc());
        rustc.current_dir(&self.folder);
        rustc
    }

    fn check_target_is_installed(&self) -> Result<()> {
        // A nightly compiler can build the standard library itself.
        if self.config.rustc_version()?.nightly {
            return Ok(());
        }
        let question = ["--print=target-libdir", "--target", &self.target];
        let library = output_of(self.rustc().args(question))?;
        ensure!(
            Path::new(library.trim()).is_dir(),
            "the target {0} is not installed; add it with: rustup target add {0}",
            self.target
        );
        Ok(())
    }
}

fn read_metadata(config: &Config, folder: &Path, manifest: Option<&Path>) -> Result<Metadata> {
    let mut command = MetadataCommand::new();
    command
        .cargo_path(config.cargo())
        .current_dir(folder)
        .no_deps();
    if let Some(manifest) = manifest {
        command.manifest_path(manifest);
    }
    let text = output_of(&mut command.cargo_command());
    Ok(MetadataCommand::parse(
        text.context("no Cargo project can be read here")?,
    )?)
}

/// The one that the user has named, or else the first in the project's config that is WebAssembly.
fn choose_target(config: &Config, named: Option<String>) -> Result<String> {
    let is_wasm = |target: &String| target.starts_with("wasm");
    if let Some(target) = named {
        ensure!(
            is_wasm(&target),
            "--target {target}: that is no WebAssembly; choose one such as {USUAL_TARGET}"
        );
        return Ok(target);
    }
    let configured = config.build_target_for_cli::<_, &str>([])?;
    let found = configured.into_iter().find(is_wasm);
    Ok(found.unwrap_or_else(|| USUAL_TARGET.to_owned()))
}
