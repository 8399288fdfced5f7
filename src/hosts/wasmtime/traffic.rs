//! What has passed between a component and the host in a run, as far as the user is told of it.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, Mutex};

use bytesize::ByteSize;

use crate::diagnostic::Diagnostic;

/// A handler that names each request in its error would otherwise get a line for each.
const MOST_ANSWERS: usize = 100;

/// The supervisor reads it too, so that a run which is stopped loses none of it.
pub type SharedTraffic = Arc<Mutex<Traffic>>;

#[derive(Clone, Default)]
pub struct Traffic {
    /// In the order in which they first came.
    pub answers: Vec<RepeatedAnswer>,
    pub(super) denied_requests: u64,
    /// The names of the stubs that have been called.
    stubs_called: BTreeSet<String>,
    /// Whether the host has given up waiting for tasks that went on after a call.
    pub(super) has_left_tasks: bool,
}

/// How a handler has answered a request.
#[derive(Clone, PartialEq)]
pub enum Answer {
    Response {
        status: hyper::StatusCode,
        is_body_whole: bool,
    },
    /// Holds the error code.
    Error(String),
    None,
}

#[derive(Clone)]
pub struct RepeatedAnswer {
    request: String,
    answer: Answer,
    /// That of the latest.
    body_bytes: u64,
    times: u64,
}

impl Traffic {
    pub(super) fn add_answer(&mut self, request: &str, answer: Answer, body_bytes: u64) {
        let mut known = self.answers.iter_mut();
        if let Some(same) = known.find(|it| it.request == request && it.answer == answer) {
            same.body_bytes = body_bytes;
            same.times += 1;
        } else if self.answers.len() < MOST_ANSWERS || !matches!(answer, Answer::Error(_)) {
            self.answers.push(RepeatedAnswer {
                request: request.to_owned(),
                answer,
                body_bytes,
                times: 1,
            });
        }
    }

    pub(super) fn note_stub(&mut self, name: &str) {
        if !self.stubs_called.contains(name) {
            self.stubs_called.insert(name.to_owned());
        }
    }

    /// Whether a handler has answered any request with an error in place of a response.
    pub(super) fn has_errors(&self) -> bool {
        self.answers
            .iter()
            .any(|it| matches!(it.answer, Answer::Error(_)))
    }

    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let mut diagnostics = Vec::new();
        if self.denied_requests > 0 {
            diagnostics.push(Diagnostic::OutgoingRequestsDenied {
                count: self.denied_requests,
            });
        }
        if let Some(first) = self.stubs_called.first() {
            diagnostics.push(Diagnostic::StubsCalled {
                first: first.clone(),
                others: self.stubs_called.len() - 1,
            });
        }
        if self.has_left_tasks {
            diagnostics.push(Diagnostic::TasksLeftRunning);
        }
        diagnostics
    }
}

/// As in `GET /cart: 200 OK, 3 B (10 times)`.
impl fmt::Display for RepeatedAnswer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: ", self.request)?;
        match &self.answer {
            Answer::Response {
                status,
                is_body_whole,
            } => {
                write!(f, "{}", status.as_str())?;
                if let Some(reason) = status.canonical_reason() {
                    write!(f, " {reason}")?;
                }
                write!(f, ", {}", ByteSize(self.body_bytes))?;
                if !is_body_whole {
                    f.write_str(" of a body that was not finished")?;
                }
            }
            Answer::Error(code) => write!(f, "the error {code}")?,
            Answer::None => f.write_str("no response")?,
        }
        match self.times {
            1 => Ok(()),
            times => write!(f, " ({times} times)"),
        }
    }
}
