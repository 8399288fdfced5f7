//! What a harness has said of its tests in one run. One that is told to be terse says nothing.

use crate::toolchain::Announcement;

#[derive(Default)]
pub struct Transcript {
    /// The tests that have started, in their order.
    pub started: Vec<String>,
    pub failed: Vec<String>,
    is_in_test: bool,
}

impl Transcript {
    pub fn add(&mut self, announcement: Announcement) {
        match announcement {
            Announcement::Starts(test) => {
                self.started.push(test);
                self.is_in_test = true;
                return;
            }
            Announcement::Skipped if self.is_in_test => drop(self.started.pop()),
            Announcement::Failed if self.is_in_test => {
                self.failed.extend(self.started.last().cloned());
            }
            Announcement::Skipped | Announcement::Failed | Announcement::AllDone => {}
        }
        self.is_in_test = false;
    }

    /// The test that has started, and after which the harness has said no more.
    pub fn unfinished(&self) -> Option<&String> {
        self.started.last().filter(|_| self.is_in_test)
    }
}
