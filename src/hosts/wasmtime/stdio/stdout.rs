//! Leads the guest's standard output and error to the console.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};

use bytes::Bytes;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

use crate::hosts::{Console, Stream};
use crate::toolchain::Printer;

/// How many bytes the guest is told that it may write at once.
const LARGEST_WRITE: usize = 1 << 20;

/// Takes the output of a guest that prints without WASI.
pub struct ConsolePrinter {
    pub console: Arc<dyn Console>,
    /// Set once nobody reads the output. The guest cannot be told, so it is ended.
    pub is_pipe_closed: Arc<AtomicBool>,
}

impl ConsolePrinter {
    fn print(&self, stream: Stream, text: &str) {
        let written = self.console.write(stream, text.as_bytes());
        if written.is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            self.is_pipe_closed.store(true, Ordering::Relaxed);
        }
    }
}

impl Printer for ConsolePrinter {
    fn stdout(&self, text: &str) {
        self.print(Stream::Stdout, text);
    }

    fn stderr(&self, text: &str) {
        self.print(Stream::Stderr, text);
    }
}

/// One of WASI's two output streams. It has no buffer, so it is always ready and flushed.
#[derive(Clone)]
pub struct ConsoleOutput {
    console: Arc<dyn Console>,
    stream: Stream,
}

impl ConsoleOutput {
    pub fn new(console: &Arc<dyn Console>, stream: Stream) -> Self {
        Self {
            console: Arc::clone(console),
            stream,
        }
    }
}

impl IsTerminal for ConsoleOutput {
    fn is_terminal(&self) -> bool {
        self.console.is_terminal(self.stream)
    }
}

impl StdoutStream for ConsoleOutput {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }
}

impl OutputStream for ConsoleOutput {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        match self.console.write(self.stream, &bytes) {
            Ok(()) => Ok(()),
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(StreamError::Closed),
            Err(error) => Err(StreamError::LastOperationFailed(error.into())),
        }
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(LARGEST_WRITE)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for ConsoleOutput {
    async fn ready(&mut self) {}
}

impl AsyncWrite for ConsoleOutput {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.console.write(self.stream, bytes)?;
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
