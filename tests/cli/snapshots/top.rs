//! The screens of `top`, on saved profiles in a real terminal.

use super::transcript::Transcript;
use crate::support::{BINARY, eventually};
use crate::tmux::Tmux;

/// What the last line says after `w`, until the next key.
const CANNOT_WRITE: &str = "already in a file";

/// A tmux of its own that runs `top`, and the screens that it has shown.
struct Screens {
    /// Comes first, so that it is dropped while its socket is still in the scratch folder.
    tmux: Tmux,
    transcript: Transcript,
}

impl Screens {
    fn open(transcript: Transcript, width: u32, height: u32, arguments: &str) -> Self {
        let script = format!("exec '{BINARY}' top {arguments}");
        let tmux = Tmux::start(&transcript.scratch, width, height, &script);
        let mut screens = Self { tmux, transcript };
        screens.wait_for("q quit");
        screens.press("");
        screens
    }

    /// Presses keys, and writes down the screen that they lead to.
    fn press(&mut self, keys: &str) {
        // The last line is drawn last, so the answer to `w` shows that all before it is drawn.
        self.tmux.run(&format!("send-keys {keys} w"));
        self.wait_for(CANNOT_WRITE);
        // `z` does nothing but clear that answer.
        self.tmux.run("send-keys z");
        let screen = self.wait_for("q quit");
        self.transcript.section(&format!("keys [{keys}]"), &screen);
    }

    /// Returns the first screen whose last line holds `text`.
    fn wait_for(&self, text: &str) -> String {
        eventually(|| {
            let screen = self.tmux.screen();
            if screen
                .lines()
                .last()
                .is_some_and(|line| line.contains(text))
            {
                Ok(screen)
            } else {
                Err(screen)
            }
        })
    }

    fn assert_matches(self, name: &str) {
        drop(self.tmux);
        self.transcript.assert_matches(name);
    }
}

fn tour_of_leaks(width: u32, height: u32) -> Screens {
    let transcript = Transcript::new();
    transcript.copy_in("formats/profile-v1-leaks.pb.gz");
    transcript.copy_in("native/src/leaks.c");
    let arguments = "formats/profile-v1-leaks.pb.gz --source native/src";
    let mut screens = Screens::open(transcript, width, height, arguments);
    for keys in [
        "Down Enter",
        "Left b s",
        "End",
        "/ k e e p Enter",
        "h",
        "Enter",
        "o",
        "?",
    ] {
        screens.press(keys);
    }
    screens
}

#[test]
#[ignore = "needs tmux"]
fn a_large_terminal() {
    tour_of_leaks(110, 26).assert_matches("top_110x26");
}

#[test]
#[ignore = "needs tmux"]
fn a_small_terminal() {
    tour_of_leaks(50, 10).assert_matches("top_50x10");
}

#[test]
#[ignore = "needs tmux"]
fn one_phase_at_a_time() {
    let transcript = Transcript::new();
    transcript.copy_in("inputs/shop.pb.gz");
    let mut screens = Screens::open(transcript, 80, 24, "inputs/shop.pb.gz");
    screens.press("f f S");
    screens.assert_matches("top_phases");
}
