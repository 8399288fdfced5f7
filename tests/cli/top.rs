//! `memprofile top` in a real terminal.

use crate::fixtures::fixture;
use crate::js_stacks::board_app;
use crate::sources::{move_lines_down, profiled_project};
use crate::support::{BINARY, Scratch, assert_has, eventually, finish};
use crate::tmux::Tmux;

/// A shell in a tmux of its own.
struct Terminal {
    tmux: Tmux,
    scratch: Scratch,
}

impl Terminal {
    fn top(width: u32, height: u32, input: &str, rest: &str) -> Self {
        let arguments = format!("'{}' {rest}", fixture(input).display());
        Self::top_in(Scratch::new(), width, height, &arguments)
    }

    /// Runs `top`, then reports its status and whether the terminal's modes are as they were.
    fn top_in(scratch: Scratch, width: u32, height: u32, arguments: &str) -> Self {
        let script = format!(
            "modes=$(stty -g); sh -c 'echo $$ >pid; exec \"$@\"' top '{BINARY}' top {arguments}; status=$?
             [ $(stty -g) = $modes ] && echo restored $status; sleep 600"
        );
        let tmux = Tmux::start(&scratch, width, height, &script);
        Self { tmux, scratch }
    }

    /// Presses keys, and waits for a screen that holds each of `parts`.
    #[track_caller]
    fn press(&self, keys: &str, parts: &[&str]) -> String {
        self.tmux.run(&format!("send-keys {keys}"));
        eventually(|| {
            let screen = self.tmux.screen();
            if parts.iter().all(|part| screen.contains(part)) {
                Ok(screen)
            } else {
                Err(screen)
            }
        })
    }

    #[track_caller]
    fn assert_restored(&self, status: i32) -> String {
        let screen = self.press("", &[&format!("restored {status}")]);
        assert_eq!(
            self.tmux
                .run("display-message -p '#{alternate_on} #{cursor_flag}'"),
            "0 1\n"
        );
        screen
    }
}

fn totals(screen: &str) -> &str {
    screen.lines().nth(1).unwrap()
}

#[test]
#[ignore = "needs tmux"]
fn a_running_guest_is_explored_paused_and_stopped() {
    let terminal = Terminal::top(110, 40, "native/c-phases.wasm", "--save p.pb.gz -- forever");
    let first = terminal.press("", &["running", "new_row", "serve"]);
    assert!(!first.contains("serving"), "{first}");
    let changes_from = |screen: &str| {
        eventually(|| {
            Some(terminal.press("", &[]))
                .filter(|now| totals(now) != totals(screen))
                .ok_or(screen.to_owned())
        })
    };
    changes_from(&first);

    terminal.press(
        "Enter",
        &["called from", "load", "parse", "return calloc(size, 1);"],
    );
    terminal.press("Down Enter", &["calls", "free(copies[i])"]);
    terminal.press("Left Left", &["Advice"]);
    terminal.press("Right Right", &["free(copies[i])"]);
    assert!(
        !terminal
            .press("/ l a y Enter", &["search lay", "phases.c:28"])
            .contains("new_row")
    );
    terminal.press("Escape", &["new_row"]);
    terminal.press("f f", &["phase parse", "195.3 KiB"]);
    terminal.press("f f s s", &["by live", "serve"]);
    terminal.press("o", &["serving"]);

    let paused = terminal.press("h", &["paused", "rows", "kept", "still reachable"]);
    terminal.press("Enter", &["→ new_row"]);
    terminal.press("p", &["running"]);
    changes_from(&paused);
    terminal.press("p", &["paused"]);
    terminal.press("x", &["interrupted"]);
    terminal.press("q", &["serving", "Total allocations"]);
    terminal.assert_restored(0);
    assert_eq!(
        terminal.scratch.json("summary", "p.pb.gz --focus new_row")["totals"]["inuse_space"],
        1_100_000
    );
}

#[test]
#[ignore = "needs tmux and node"]
fn a_node_program_is_followed_down_to_its_javascript_line() {
    let scratch = board_app("const kept = [];\nsetInterval(() => kept.push(new Board(30)), 5);");
    let terminal = Terminal::top_in(scratch, 110, 40, "--save p.pb.gz -- node app.cjs");
    terminal.press("", &["running", "app.cjs:3", "new Board"]);
    terminal.press("Enter", &["kept.push(new Board(30))"]);
    terminal.press("q", &["Total allocations"]);
    terminal.assert_restored(0);
    let leaks = terminal.scratch.json("leaks", "p.pb.gz");
    assert_eq!(leaks["objects"][0]["class"], "Board");
}

#[test]
#[ignore = "needs tmux"]
fn a_guest_that_spins_holds_still_while_it_is_paused() {
    let terminal = Terminal::top(
        100,
        24,
        "native/c-churn.wasm",
        "--save p.pb.gz -- 2000000000",
    );
    terminal.press("", &["running"]);
    terminal.press("p", &["paused"]);
    terminal.press("w", &["Wrote p.pb.gz"]);
    let count = || {
        terminal.scratch.json("summary", "p.pb.gz")["totals"]["alloc_objects"]
            .as_i64()
            .unwrap()
    };
    let when_paused = count();
    terminal.press("q", &[]);
    terminal.assert_restored(0);
    assert_eq!(
        (
            count(),
            &terminal.scratch.json("summary", "p.pb.gz")["run"]["ending"]
        ),
        (when_paused, &"interrupted".into())
    );
}

#[test]
#[ignore = "needs tmux"]
fn the_terminal_is_restored_and_the_profile_kept_after_a_signal_or_an_error() {
    for signal in ["TERM", "INT", "HUP"] {
        let terminal = Terminal::top(80, 24, "native/c-crash-O2.wasm", "--save p.pb.gz -- loop");
        terminal.press("", &["before_the_end"]);
        finish(
            terminal
                .scratch
                .program("sh")
                .args(["-c", &format!("kill -{signal} $(cat pid)")]),
            0,
        );
        terminal.assert_restored(0);
        assert_eq!(
            terminal
                .scratch
                .json("summary", "p.pb.gz --focus before_the_end")["totals"]["alloc_objects"],
            15
        );
    }
    let screen =
        Terminal::top(200, 24, "native/c-phases.wasm", "--invoke absent").assert_restored(2);
    assert_has(&screen, &["does not export absent"]);
}

#[test]
#[ignore = "needs tmux"]
fn a_saved_profile_is_usable_at_any_size() {
    let terminal = Terminal::top(30, 5, "formats/profile-v1-leaks.pb.gz", "");
    terminal.press("", &["bytes", "function", "q quit"]);
    for (width, height) in [(1, 1), (5, 2), (200, 3), (12, 50), (100, 30)] {
        terminal
            .tmux
            .run(&format!("resize-window -x {width} -y {height}"));
        terminal.press(
            "Enter End h Enter PageDown ? o f / z Enter S b BSpace Home",
            &[],
        );
    }
    terminal.press("h", &["root and path", "definitely lost"]);
    terminal.press("C-c", &[]);
    terminal.assert_restored(0);
}

#[test]
#[ignore = "needs tmux"]
fn a_file_that_has_changed_is_not_shown() {
    let scratch = profiled_project();
    move_lines_down(&scratch);
    let terminal = Terminal::top_in(scratch, 120, 40, "app.pb.gz");
    terminal.press("", &["new_row"]);
    let screen = terminal.press("Enter", &["src/phases.c has changed since"]);
    assert!(!screen.contains("static char"));
}

#[test]
fn without_a_terminal_it_names_the_command_to_use() {
    Scratch::new().refuses(
        "top @formats/profile-v1.pb.gz",
        &["needs a terminal", "memprofile summary"],
    );
}

#[test]
#[ignore = "needs tmux"]
fn closing_the_terminal_saves_the_profile() {
    let flags = "--save p.pb.gz --checkpoint off -- forever";
    let terminal = Terminal::top(100, 24, "native/c-phases.wasm", flags);
    terminal.press("", &["running", "new_row"]);
    terminal.tmux.run("kill-server");
    eventually(|| {
        let is_saved = terminal.scratch.path("p.pb.gz").exists();
        is_saved.then_some(()).ok_or("no profile".to_owned())
    });
    assert_has(
        &terminal.scratch.run("summary p.pb.gz").stdout,
        &["terminated", "new_row"],
    );
}
