//! Puts the pieces of each instance's recording in order.
//!
//! Several threads send pieces of one recording, each through its own pipe, so a piece can overtake
//! an earlier one. And a piece comes twice if its sender was stopped before it could note the first.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;

use super::connection::{Message, ProcessId};
use crate::hosts::InstanceHandle;
use crate::hosts::recording_reader::{RecordingReader, RecordingState};
use crate::wire::channel::LOG_ID_BYTES;

type LogId = [u8; LOG_ID_BYTES];

#[derive(Default)]
pub struct Recordings(FxHashMap<ProcessId, FxHashMap<LogId, Recording>>);

#[derive(Default)]
struct Recording {
    next_piece: u32,
    /// By number.
    early_pieces: BTreeMap<u32, Vec<u8>>,
    state: RecordingState,
}

impl Recordings {
    pub fn add_piece(&mut self, message: &Message, reader: &mut RecordingReader) -> Result<()> {
        let (&log, piece) = message
            .payload
            .split_first_chunk()
            .context("Node's message is damaged")?;
        let of_process = self.0.entry(message.process).or_default();
        let recording = of_process.entry(log).or_default();
        if message.number > recording.next_piece {
            recording
                .early_pieces
                .insert(message.number, piece.to_vec());
        } else if message.number == recording.next_piece {
            recording.read_next(piece, reader)?;
            while let Some(waiting) = recording.early_pieces.remove(&recording.next_piece) {
                recording.read_next(&waiting, reader)?;
            }
        }
        Ok(())
    }

    /// The instance of a log, once this many of its pieces have been read.
    pub fn instance_after(
        &self,
        process: ProcessId,
        log: LogId,
        pieces: u32,
        reader: &RecordingReader,
    ) -> Option<InstanceHandle> {
        let recording = self.0.get(&process)?.get(&log)?;
        let is_caught_up = recording.next_piece >= pieces;
        reader
            .instance_if_caught_up(&recording.state)
            .filter(|_| is_caught_up)
    }

    /// Ends the instances of a process that has gone.
    pub fn end_process(&mut self, process: ProcessId, reader: &mut RecordingReader) -> Result<()> {
        for recording in self.0.remove(&process).unwrap_or_default().into_values() {
            reader.end_recording(recording.state)?;
        }
        Ok(())
    }
}

impl Recording {
    fn read_next(&mut self, mut piece: &[u8], reader: &mut RecordingReader) -> Result<()> {
        self.next_piece += 1;
        reader.read(&mut piece, &mut self.state)?;
        Ok(())
    }
}
