//! Leads the guest's standard output and error to the console.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

use super::{Console, Stream};
use crate::toolchain::Printer;

const LARGEST_WRITE: usize = 1 << 20;

/// Takes the output of a guest that prints without WASI.
pub struct ConsolePrinter(pub Arc<dyn Console>);

impl Printer for ConsolePrinter {
    fn stdout(&self, text: &str) {
        _ = self.0.write(Stream::Stdout, text.as_bytes());
    }

    fn stderr(&self, text: &str) {
        _ = self.0.write(Stream::Stderr, text.as_bytes());
    }
}

#[derive(Clone)]
pub struct Output {
    pub console: Arc<dyn Console>,
    pub stream: Stream,
}

impl IsTerminal for Output {
    fn is_terminal(&self) -> bool {
        self.console.is_terminal(self.stream)
    }
}

impl StdoutStream for Output {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }
}

impl OutputStream for Output {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.console
            .write(self.stream, &bytes)
            .map_err(|error| match error.kind() {
                io::ErrorKind::BrokenPipe => StreamError::Closed,
                _ => StreamError::LastOperationFailed(error.into()),
            })
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(LARGEST_WRITE)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Output {
    async fn ready(&mut self) {}
}

impl AsyncWrite for Output {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(self.console.write(self.stream, bytes).map(|()| bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
