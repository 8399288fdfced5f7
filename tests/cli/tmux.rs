//! A real terminal for `memprofile top`.

use std::path::PathBuf;
use std::process::Command;

use crate::support::{Scratch, finish};

/// A tmux server of one test's own. It ends with the test, however that is, and must be dropped
/// before the scratch folder that holds its socket.
pub struct Tmux {
    socket: PathBuf,
}

impl Tmux {
    /// Runs a shell script in the scratch folder, in a terminal of this size.
    pub fn start(scratch: &Scratch, width: u32, height: u32, script: &str) -> Self {
        scratch.write("run.sh", script);
        let tmux = Self {
            socket: scratch.path("socket"),
        };
        let line = format!("new-session -d -x {width} -y {height} 'sh run.sh'");
        finish(&mut tmux.with_line(scratch.program("tmux"), &line), 0);
        tmux
    }

    /// Runs one of tmux's commands, and returns what it printed.
    pub fn run(&self, line: &str) -> String {
        finish(&mut self.with_line(Command::new("tmux"), line), 0).stdout
    }

    pub fn screen(&self) -> String {
        self.run("capture-pane -p")
    }

    fn with_line(&self, mut tmux: Command, line: &str) -> Command {
        tmux.args(["-u", "-f", "/dev/null", "-S"]).arg(&self.socket);
        tmux.args(shlex::split(line).unwrap());
        tmux
    }
}

impl Drop for Tmux {
    fn drop(&mut self) {
        _ = self.with_line(Command::new("tmux"), "kill-server").output();
    }
}
