//! Standard input that several runs can read, each from its start.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use tokio::io::AsyncRead;
use wasmtime_wasi::cli::{IsTerminal, StdinStream, stdin};
use wasmtime_wasi::p2::{InputStream, Pollable, StreamError, StreamResult};

/// Keeps what has been read, in the pieces that it came in. A later run that reads further gets more.
#[derive(Clone, Debug, Default)]
pub struct RepeatableStdin(Arc<Mutex<History>>);

#[derive(Debug, Default)]
struct History {
    pieces: Vec<Bytes>,
    has_ended: bool,
}

impl RepeatableStdin {
    fn history(&self) -> MutexGuard<'_, History> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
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
            source: self.clone(),
            real: stdin().p2_stream(),
            next_piece: 0,
            piece: Bytes::new(),
        })
    }

    /// Only WASI 0.3 asks for this, and no guest is given that.
    fn async_stream(&self) -> Box<dyn AsyncRead + Send + Sync> {
        stdin().async_stream()
    }
}

struct Reader {
    source: RepeatableStdin,
    real: Box<dyn InputStream>,
    next_piece: usize,
    piece: Bytes,
}

impl InputStream for Reader {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        let mut history = self.source.history();
        if self.piece.is_empty() {
            if self.next_piece == history.pieces.len() {
                let read = if history.has_ended {
                    Err(StreamError::Closed)
                } else {
                    self.real.read(size)
                };
                history.has_ended = matches!(read, Err(StreamError::Closed));
                match read? {
                    nothing_yet if nothing_yet.is_empty() => return Ok(nothing_yet),
                    piece => history.pieces.push(piece),
                }
            }
            self.piece = history.pieces[self.next_piece].clone();
            self.next_piece += 1;
        }
        Ok(self.piece.split_to(size.min(self.piece.len())))
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Reader {
    async fn ready(&mut self) {
        let is_caught_up = {
            let history = self.source.history();
            self.piece.is_empty() && self.next_piece == history.pieces.len() && !history.has_ended
        };
        if is_caught_up {
            self.real.ready().await;
        }
    }
}
