//! Serves a running guest's profile at the two routes where pprof's tools look for a heap profile.

use std::cell::LazyCell;
use std::net::SocketAddr;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Result, anyhow};
use bytes::Bytes;
use http_body_util::Full;
use hyper::header::{HeaderValue, USER_AGENT};
use hyper::http::request::Parts;
use hyper::{Method, Response, StatusCode};
use tokio::sync::oneshot;
use tokio::time::sleep;

use super::listener::Listener;
use super::scrapes;
use crate::collect::LiveSource;
use crate::profile::{self, ALLOC_SPACE, INUSE_SPACE, Profile};

const HEAP_ROUTE: &str = "/debug/pprof/heap";
const ALLOCS_ROUTE: &str = "/debug/pprof/allocs";

const ENDED: Refusal = Refusal {
    status: StatusCode::SERVICE_UNAVAILABLE,
    reason: "the recording has ended",
};

const RESTARTED: Refusal = Refusal {
    status: StatusCode::SERVICE_UNAVAILABLE,
    reason: "the figures have started again meanwhile, as they do after warm-up; ask again",
};

/// How the user agents start of Grafana Alloy and of its forerunner.
const SUBTRACTING_COLLECTORS: [&str; 2] = ["Alloy", "GrafanaAgent"];
const MOST_SECONDS: u64 = 3600;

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
        let profile = LazyCell::new(|| live.profile().map(scrapes::stamped).map(Arc::new));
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
    let window = window_for(request)?;
    let mut profile = look_at_guest(queue).await?;
    if let Some(window) = window {
        sleep(window).await;
        profile = scrapes::change(profile, look_at_guest(queue).await?).ok_or(RESTARTED)?;
    }
    if is_from_subtracting_collector(request) {
        profile = scrapes::like_gos(profile);
    }
    if let Some(position) = profile.type_index(default_type) {
        profile.default_type = position;
    }
    let mut body = Vec::new();
    profile::encode(&profile, &mut body).expect("a vector can be written");
    Ok(body)
}

async fn look_at_guest(queue: &mpsc::Sender<Waiting>) -> Result<Profile, Refusal> {
    let (waiting, answer) = oneshot::channel();
    queue.send(waiting).map_err(|_| ENDED)?;
    Ok(Arc::unwrap_or_clone(answer.await.map_err(|_| ENDED)?))
}

fn is_from_subtracting_collector(request: &Parts) -> bool {
    let agent = request.headers.get(USER_AGENT).map(HeaderValue::as_bytes);
    let is_agent = |name: &&str| agent.is_some_and(|it| it.starts_with(name.as_bytes()));
    SUBTRACTING_COLLECTORS.iter().any(is_agent)
}

/// The time over which the client wants the change. Absent if it wants the whole run.
fn window_for(request: &Parts) -> Result<Option<Duration>, Refusal> {
    let query = request.uri.query().unwrap_or_default();
    let mut pairs = url::form_urlencoded::parse(query.as_bytes());
    let Some((_, text)) = pairs.find(|(key, value)| key == "seconds" && !value.is_empty()) else {
        return Ok(None);
    };
    match text.parse() {
        Ok(seconds @ 1..=MOST_SECONDS) => Ok(Some(Duration::from_secs(seconds))),
        _ => Err(Refusal {
            status: StatusCode::BAD_REQUEST,
            reason: "seconds must be a whole number from 1 to 3600",
        }),
    }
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
    Ok(default_type)
}
