//! Sends a request to a `wasi:http` handler in memory, and reads its response to the end.

use std::future::pending;
use std::pin::pin;

use http_body_util::BodyExt;
use tokio::sync::oneshot;
use tokio::task::coop::unconstrained;
use wasmtime::component::Instance;
use wasmtime::{Result, Store, ensure};
use wasmtime_wasi::runtime::poll_noop;
use wasmtime_wasi_http::p2::bindings::Proxy;
use wasmtime_wasi_http::p2::bindings::http::types::Scheme;
use wasmtime_wasi_http::p3::bindings::Service;
use wasmtime_wasi_http::{WasiBody, WasiHttpView, p3};

use super::exports::HandlerVersion;
use crate::hosts::wasmtime::request::Request;
use crate::hosts::wasmtime::store::StoreData;
use crate::hosts::wasmtime::traffic::Answer;
use crate::sync::lock;

pub enum Handler {
    Wasi2(Proxy),
    Wasi3(Service),
}

/// What has come of an answer so far.
struct Reading {
    answer: Answer,
    body_bytes: u64,
}

impl Handler {
    pub fn new(
        store: &mut Store<StoreData>,
        instance: &Instance,
        version: HandlerVersion,
    ) -> Result<Self> {
        Ok(match version {
            HandlerVersion::Wasi2 => Self::Wasi2(Proxy::new(store, instance)?),
            HandlerVersion::Wasi3 => Self::Wasi3(Service::new(store, instance)?),
        })
    }

    /// Adds the answer to the store's traffic, also after a trap.
    pub async fn send(&self, store: &mut Store<StoreData>, request: &Request) -> Result<()> {
        let http_request = request.to_http().map_err(wasmtime::Error::from_anyhow)?;
        let mut reading = Reading {
            answer: Answer::None,
            body_bytes: 0,
        };
        let result = match self {
            Self::Wasi2(proxy) => call_proxy(proxy, store, http_request, &mut reading).await,
            Self::Wasi3(service) => call_service(service, store, http_request, &mut reading).await,
        };
        let (line, has_answered) = (request.line(), reading.answer != Answer::None);
        lock(&store.data().traffic).add_answer(&line, reading.answer, reading.body_bytes);
        result?;
        // The figures of a handler that has given up would pass any budget.
        ensure!(
            has_answered,
            "it returned from {line} with no response (some handlers, such as JavaScript's, serve only \
             one request per instance)"
        );
        Ok(())
    }
}

/// The handler of WASI 0.2 writes its whole response during the call.
async fn call_proxy(
    proxy: &Proxy,
    store: &mut Store<StoreData>,
    request: hyper::Request<WasiBody>,
    reading: &mut Reading,
) -> Result<()> {
    let scheme = match request.uri().scheme_str() {
        Some("https") => Scheme::Https,
        _ => Scheme::Http,
    };
    let (sender, response) = oneshot::channel();
    let mut http = store.data_mut().http();
    let request = http.new_incoming_request(scheme, request)?;
    let outparam = http.new_response_outparam(sender)?;

    let mut read = pin!(unconstrained(async {
        match response.await {
            Ok(Ok(response)) => reading.read(response).await,
            Ok(Err(code)) => reading.fail(code),
            Err(_) => {}
        }
        pending::<Result<()>>().await
    }));
    let handler = proxy.wasi_http_incoming_handler();
    let result = tokio::select! {
        biased;
        result = handler.call_handle(store, request, outparam) => result,
        never = &mut read => never,
    };
    // A handler that has leaked its response never ends it, so only what is there is taken.
    poll_noop(read);
    result
}

/// The handler of WASI 0.3 returns its response, and then writes the body.
async fn call_service(
    service: &Service,
    store: &mut Store<StoreData>,
    request: hyper::Request<WasiBody>,
    reading: &mut Reading,
) -> Result<()> {
    let http = store.data_mut().http();
    let (request, _) = p3::Request::from_http(http.hooks, request);
    let request = http.table.push(request)?;
    let handle = service.wasi_http_handler().func_handle();
    match handle.call_async(&mut *store, (request,)).await? {
        (Ok(response),) => {
            let response = store.data_mut().http().table.delete(response)?;
            let response = response.into_http(&mut *store, async { Ok(()) })?;
            store
                .run_concurrent(async |_| reading.read(response).await)
                .await?;
        }
        (Err(code),) => reading.fail(code),
    }
    Ok(())
}

impl Reading {
    async fn read(&mut self, response: hyper::Response<WasiBody>) {
        let status = response.status();
        let answer = |is_body_whole| Answer::Response {
            status,
            is_body_whole,
        };
        self.answer = answer(false);
        let mut body = response.into_body();
        while let Some(frame) = body.frame().await {
            let Ok(frame) = frame else {
                return;
            };
            self.body_bytes += frame.data_ref().map_or(0, |data| data.len() as u64);
        }
        self.answer = answer(true);
    }

    /// A text in the code comes out quoted, with its control characters escaped.
    fn fail(&mut self, code: impl std::fmt::Debug) {
        let code = format!("{code:?}");
        self.answer = Answer::Error(code.trim_start_matches("ErrorCode::").to_owned());
    }
}
