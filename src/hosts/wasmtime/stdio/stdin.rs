//! Standard input that several runs can read, each from its start.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use tokio::io::AsyncRead;
use wasmtime_wasi::cli::{IsTerminal, StdinStream, stdin};
use wasmtime_wasi::p2::{InputStream, Pollable, StreamError, StreamResult};

use crate::sync::lock;

/// Keeps all that has been read from the real input. A later run is given that first, and then
/// reads on from the real input.
#[derive(Clone, Debug, Default)]
pub struct RepeatableStdin {
    history: Arc<Mutex<History>>,
    /// Set for the run that takes over from all others.
    is_last: bool,
}

impl RepeatableStdin {
    /// For one more run, which keeps nothing. An earlier guest that still waits for input gets none.
    pub fn for_last_run(&self) -> Self {
        lock(&self.history).is_in_last_run = true;
        Self {
            history: Arc::clone(&self.history),
            is_last: true,
        }
    }
}

#[derive(Debug, Default)]
struct History {
    /// What each read gave, so that a later run gets its input in the same pieces. None is empty.
    pieces: Vec<Bytes>,
    has_ended: bool,
    is_in_last_run: bool,
}

impl History {
    /// Adds a piece of at most `size` bytes, unless the real input has none ready.
    fn read_more(&mut self, real: &mut dyn InputStream, size: usize) -> StreamResult<()> {
        if self.has_ended {
            return Err(StreamError::Closed);
        }
        let read = real.read(size);
        self.has_ended = matches!(read, Err(StreamError::Closed));
        let piece = read?;
        if !piece.is_empty() {
            self.pieces.push(piece);
        }
        Ok(())
    }
}

impl IsTerminal for RepeatableStdin {
    fn is_terminal(&self) -> bool {
        stdin().is_terminal()
    }
}

impl StdinStream for RepeatableStdin {
    fn p2_stream(&self) -> Box<dyn InputStream> {
        Box::new(Reader {
            history: Arc::clone(&self.history),
            is_last: self.is_last,
            real: stdin().p2_stream(),
            next_piece: 0,
            unread: Bytes::new(),
        })
    }

    /// Only WASI 0.3 asks for this, and no guest is given that.
    fn async_stream(&self) -> Box<dyn AsyncRead + Send + Sync> {
        stdin().async_stream()
    }
}

/// One run's place in the input.
struct Reader {
    history: Arc<Mutex<History>>,
    is_last: bool,
    real: Box<dyn InputStream>,
    /// A position in [`History::pieces`].
    next_piece: usize,
    /// What is left of the piece before `next_piece`.
    unread: Bytes,
}

impl Reader {
    fn needs_real_input(&self) -> bool {
        let history = lock(&self.history);
        self.unread.is_empty() && self.next_piece == history.pieces.len() && !history.has_ended
    }
}

impl InputStream for Reader {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        let mut history = lock(&self.history);
        if history.is_in_last_run && !self.is_last {
            return Err(StreamError::Closed);
        }
        if self.unread.is_empty() {
            if self.next_piece == history.pieces.len() {
                if self.is_last {
                    history.pieces.clear();
                    self.next_piece = 0;
                }
                history.read_more(&mut *self.real, size)?;
            }
            let Some(piece) = history.pieces.get(self.next_piece) else {
                // An empty read tells the guest that nothing has arrived yet.
                return Ok(Bytes::new());
            };
            self.unread = piece.clone();
            self.next_piece += 1;
        }
        Ok(self.unread.split_to(size.min(self.unread.len())))
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Reader {
    async fn ready(&mut self) {
        if self.needs_real_input() {
            self.real.ready().await;
        }
    }
}
