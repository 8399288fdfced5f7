//! The host's side of `wasi:http`, which sends nothing anywhere.

use std::future::ready;

use http_body_util::BodyExt;
use wasmtime_wasi::runtime::with_ambient_tokio_runtime;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use crate::hosts::wasmtime::traffic::SharedTraffic;
use crate::sync::lock;

/// A guest that finds its stream full waits, and may allocate as it does. With this much room, few
/// ever do, so the figures do not depend on how fast the host reads.
const BUFFERED_WRITES: usize = 256;

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

pub struct NoNetwork(pub SharedTraffic);

impl WasiHttpHooks for NoNetwork {
    fn send_request(
        &mut self,
        request: hyper::Request<WasiBody>,
        _: Option<RequestOptions>,
        _: Pending<()>,
    ) -> Pending<(hyper::Response<WasiBody>, Pending<()>)> {
        lock(&self.0).denied_requests += 1;
        // Guests are ready for a request that fails, but seldom for a body that cannot be written.
        let mut body = request.into_body();
        let discard = async move { while let Some(Ok(_)) = body.frame().await {} };
        with_ambient_tokio_runtime(|| tokio::spawn(discard));
        Box::new(ready(Err(Error::HttpRequestDenied)))
    }

    fn p2_outgoing_body_buffer_chunks(&mut self) -> usize {
        BUFFERED_WRITES
    }
}
