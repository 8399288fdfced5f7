//! The private folder that holds our scripts and the pipes, and the variables that lead Node to it.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::TempDir;

use crate::files::{self, Destination};
use crate::hosts::{CommandLine, js};
use crate::wire::channel::{DOOR, OPTIONS_END, PIPES_FOLDER, TICKETS};

const NODE_OPTIONS: &str = "NODE_OPTIONS";
const NODE_PATH: &str = "NODE_PATH";
/// The flags that turn on Node's permission model.
const PERMISSION_FLAGS: [&str; 2] = ["--permission", "--experimental-permission"];

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.permissions(Permissions::from_mode(0o700));
        let folder = Self(builder.prefix("memprofile-").tempdir()?);
        fs::create_dir(folder.path(PIPES_FOLDER))?;
        fs::create_dir_all(folder.path(js::PACKAGE_FOLDER))?;
        for script in js::node_scripts() {
            fs::write(folder.path(script.name), script.content.as_bytes())?;
        }
        Ok(folder)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn pipe(&self, name: &str) -> PathBuf {
        self.path(PIPES_FOLDER).join(name)
    }

    /// Whether a process that starts now would find all that it needs. A cleaner of old temporary
    /// files may have been at work.
    pub fn is_whole(&self) -> bool {
        let scripts = js::node_scripts();
        scripts.iter().all(|it| self.path(it.name).exists())
            && [DOOR, TICKETS].iter().all(|name| self.pipe(name).exists())
    }

    /// The variables that make Node load our script, each with the command's own value in it.
    pub fn variables(
        &self,
        command: &CommandLine,
        lasting_folder: Option<&Path>,
    ) -> Vec<(&'static str, OsString)> {
        let users_options = command.variable(NODE_OPTIONS).unwrap_or_default();
        let is_restricted = has_permission_flag(command, &users_options);
        let mut options = OsString::from(self.node_options(lasting_folder, is_restricted));
        options.push(" ");
        options.push(users_options);

        // It comes last, so a package that the user has installed is found first.
        let mut search_path = command.variable(NODE_PATH).unwrap_or_default();
        if !search_path.is_empty() {
            search_path.push(":");
        }
        search_path.push(self.path(js::PACKAGE_FOLDER).with_file_name(""));
        vec![(NODE_OPTIONS, options), (NODE_PATH, search_path)]
    }

    /// A process that outlives the run inherits these options, and Node fails on a script that is
    /// gone. So they name a stub in `lasting_folder` where that can be written.
    fn node_options(&self, lasting_folder: Option<&Path>, is_restricted: bool) -> String {
        let stub = lasting_folder.and_then(|folder| write_stub(folder).ok());
        let stub = stub.unwrap_or_else(|| self.path(js::STUB_NAME));
        let mut options = vec![path_option("--require", &stub)];
        if is_restricted {
            // The program may write only to the pipes, and not to scripts that others will load.
            options.extend([
                path_option("--allow-fs-read", &stub),
                path_option("--allow-fs-read", self.0.path()),
                path_option("--allow-fs-write", &self.path(PIPES_FOLDER)),
            ]);
        }
        // Build tools drop variables that they do not know, so the folder travels in the options
        // too, as a condition that no package has.
        let folder = self.0.path().to_string_lossy();
        let hex: String = folder.bytes().map(|byte| format!("{byte:02x}")).collect();
        let process = std::process::id();
        options.push(format!(
            "--conditions=memprofile-{hex}-{process}{OPTIONS_END}"
        ));
        options.join(" ")
    }
}

/// Node refuses the flags that allow something unless the permission model is on. So they are given
/// only where the command itself is sure to have that.
fn has_permission_flag(command: &CommandLine, users_options: &OsString) -> bool {
    let is_node = command.program().file_name().is_some_and(|it| it == "node");
    let arguments = command.arguments().iter().filter_map(|word| word.to_str());
    // What follows the script is the script's.
    let node_flags = arguments.take_while(|&word| is_node && Path::new(word) != command.script());
    let options = users_options.to_str().unwrap_or_default();
    node_flags
        .chain(options.split_whitespace())
        .any(|flag| PERMISSION_FLAGS.contains(&flag))
}

fn write_stub(folder: &Path) -> Result<PathBuf> {
    files::create_private_folder(folder)?;
    let stub = Destination::new(&std::path::absolute(folder.join(js::STUB_NAME))?)?;
    stub.write(|file| file.write_all(js::NODE_STUB.as_bytes()))?;
    Ok(stub.path().to_owned())
}

fn path_option(flag: &str, path: &Path) -> String {
    let escaped = path
        .to_string_lossy()
        .replace('\\', "\\\\")
        .replace('"', "\\\"");
    format!("{flag} \"{escaped}\"")
}
