//! Serves a running guest's profile at the two routes where pprof's tools look for a heap profile.

use std::cell::LazyCell;
use std::net::SocketAddr;
use std::sync::{Arc, mpsc};

use anyhow::{Result, anyhow};
use bytes::Bytes;
use http_body_util::Full;
use hyper::http::request::Parts;
use hyper::{Method, Response, StatusCode};
use tokio::sync::oneshot;

use super::listener::Listener;
use crate::collect::LiveSource;
use crate::profile::{self, ALLOC_SPACE, INUSE_SPACE, Profile};

const HEAP_ROUTE: &str = "/debug/pprof/heap";
const ALLOCS_ROUTE: &str = "/debug/pprof/allocs";

const ENDED: Refusal = Refusal {
    status: StatusCode::SERVICE_UNAVAILABLE,
    reason: "the recording has ended",
};

/// Where a request waits for the profile.
type Waiting = oneshot::Sender<Arc<Profile>>;

pub struct Server {
    listener: Listener,
    waiting: mpsc::Receiver<Waiting>,
}

struct Refusal {
    status: StatusCode,
    reason: &'static str,
}

impl Server {
    pub fn start(address: SocketAddr) -> Result<Self> {
        let (queue, waiting) = mpsc::channel();
        let answer = move |request| respond(request, queue.clone());
        let listener = Listener::start(address, answer).map_err(|error| {
            anyhow!("--serve {address}: cannot listen there: {error}; choose another address")
        })?;
        Ok(Self { listener, waiting })
    }

    pub fn heap_url(&self) -> String {
        format!("http://{}{HEAP_ROUTE}", self.listener.address())
    }

    /// All of them are answered from one look at the guest.
    pub(super) fn answer_waiting_requests(&self, live: &dyn LiveSource) {
        let profile = LazyCell::new(|| live.profile().map(Arc::new));
        // Listed first, so that clients who keep asking cannot keep us from watching the guest.
        let requests: Vec<_> = self.waiting.try_iter().collect();
        for request in requests {
            if !request.is_closed()
                && let Some(profile) = &*profile
            {
                _ = request.send(Arc::clone(profile));
            }
        }
    }
}

async fn respond(request: Parts, queue: mpsc::Sender<Waiting>) -> Response<Full<Bytes>> {
    let response = match encoded_profile(&request, &queue).await {
        Ok(body) => Response::builder()
            .header("Content-Type", "application/octet-stream")
            .header("Cache-Control", "no-store")
            .body(body.into()),
        // pprof shows the text of an answer that has the second of these headers.
        Err(Refusal { status, reason }) => Response::builder()
            .status(status)
            .header("Content-Type", "text/plain; charset=utf-8")
            .header("X-Go-Pprof", "1")
            .body(format!("{reason}\n").into()),
    };
    response.expect("the headers are valid")
}

async fn encoded_profile(
    request: &Parts,
    queue: &mpsc::Sender<Waiting>,
) -> Result<Vec<u8>, Refusal> {
    let default_type = default_type_for(request)?;
    let (waiting, answer) = oneshot::channel();
    queue.send(waiting).map_err(|_| ENDED)?;
    let mut profile = Arc::unwrap_or_clone(answer.await.map_err(|_| ENDED)?);
    if let Some(position) = profile.type_index(default_type) {
        profile.default_type = position;
    }
    let mut body = Vec::new();
    profile::encode(&profile, &mut body).expect("a vector can be written");
    Ok(body)
}

/// The routes differ only in the sample type that a viewer shows first.
fn default_type_for(request: &Parts) -> Result<&'static str, Refusal> {
    let default_type = match request.uri.path() {
        HEAP_ROUTE => INUSE_SPACE,
        ALLOCS_ROUTE => ALLOC_SPACE,
        _ => {
            return Err(Refusal {
                status: StatusCode::NOT_FOUND,
                reason: "the profiles are at /debug/pprof/heap and /debug/pprof/allocs",
            });
        }
    };
    if !matches!(request.method, Method::GET | Method::HEAD) {
        return Err(Refusal {
            status: StatusCode::METHOD_NOT_ALLOWED,
            reason: "use GET",
        });
    }
    // This asks for the change over that time. Totals in its place would be wrong figures.
    let query = request.uri.query().unwrap_or_default();
    if query.split('&').any(|pair| pair.starts_with("seconds=")) {
        return Err(Refusal {
            status: StatusCode::BAD_REQUEST,
            reason: "seconds is not supported; fetch two profiles and compare them with \
                     memprofile diff",
        });
    }
    Ok(default_type)
}
