//! Answers a program that measures a piece of its own work.

use anyhow::{Context, Result};
use serde::Deserialize;

use super::connection::Message;
use super::recordings::Recordings;
use crate::diagnostic::Diagnostic;
use crate::hosts::loaded::Answer;
use crate::hosts::recording_reader::RecordingReader;
use crate::hosts::{InstanceHandle, MeasurementId};
use crate::wire::channel::{ANSWERED, ASK_AGAIN, START_MEASURING};

/// Keeps a second set of figures for each measurement.
pub trait Measurer {
    fn start(&self, id: MeasurementId, instances: &[InstanceHandle]) -> Result<()>;

    /// Gives the JSON that the program is to get. `doubts` are those about the whole run.
    fn finish(
        &self,
        id: MeasurementId,
        instances: &[InstanceHandle],
        doubts: &[Diagnostic],
    ) -> Result<Vec<u8>>;
}

#[derive(Deserialize)]
struct Question {
    id: u64,
    logs: Vec<LogProgress>,
}

/// How far a log had come when the question was asked.
#[derive(Deserialize)]
struct LogProgress {
    id: f64,
    pieces: u32,
}

/// `message` starts a measurement or finishes one.
pub fn answer(
    message: &Message,
    recordings: &Recordings,
    reader: &RecordingReader,
    measurer: &dyn Measurer,
    doubts: &[Diagnostic],
) -> Result<Answer> {
    let question: Question =
        serde_json::from_slice(message.payload).context("Node's message is damaged")?;
    let mut instances = Vec::new();
    for log in &question.logs {
        // A piece that another thread has sent may still lie in its pipe.
        match recordings.instance_after(message.process, log.id.to_le_bytes(), log.pieces, reader) {
            // One thread may have several instances that share a memory.
            Some(instance) if instances.contains(&instance) => {}
            Some(instance) => instances.push(instance),
            None => return Ok(Answer::empty(ASK_AGAIN)),
        }
    }
    let id = MeasurementId(question.id);
    if message.kind == START_MEASURING {
        measurer.start(id, &instances)?;
        return Ok(Answer::empty(ANSWERED));
    }
    Ok(Answer {
        number: ANSWERED,
        bytes: measurer.finish(id, &instances, doubts)?.into(),
    })
}
