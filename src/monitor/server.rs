//! Serves a running guest's profile at the two routes where pprof's tools look for a heap profile.

use std::cell::LazyCell;
use std::io;
use std::net::SocketAddr;

use anyhow::{Result, anyhow};
use tiny_http::{Header, Method, Request, Response};

use crate::collect::LiveSource;
use crate::profile::{self, ALLOC_SPACE, INUSE_SPACE, Profile};

const HEAP_ROUTE: &str = "/debug/pprof/heap";
const ALLOCS_ROUTE: &str = "/debug/pprof/allocs";
const REQUESTS_PER_TICK: usize = 16;

pub struct Server(tiny_http::Server);

struct Refusal {
    status: u16,
    reason: &'static str,
}

impl Server {
    pub fn start(address: SocketAddr) -> Result<Self> {
        let server = tiny_http::Server::http(address).map_err(|error| {
            anyhow!("--serve {address}: cannot listen there: {error}; choose another address")
        })?;
        Ok(Self(server))
    }

    pub fn heap_url(&self) -> String {
        format!("http://{}{HEAP_ROUTE}", self.0.server_addr())
    }

    /// All of them are answered from one look at the guest.
    pub(super) fn answer_waiting_requests(&self, live: &dyn LiveSource) {
        let profile = LazyCell::new(|| live.profile());
        for _ in 0..REQUESTS_PER_TICK {
            let Ok(Some(request)) = self.0.try_recv() else {
                return;
            };
            let answer =
                default_type_for(&request).and_then(|name| with_default_type(&profile, name));
            // A slow reader must not keep us from watching the guest.
            _ = std::thread::Builder::new().spawn(move || respond(request, answer));
        }
    }
}

/// The routes differ only in the sample type that a viewer shows first.
fn default_type_for(request: &Request) -> Result<&'static str, Refusal> {
    let (path, query) = request.url().split_once('?').unwrap_or((request.url(), ""));
    let default_type = match path {
        HEAP_ROUTE => INUSE_SPACE,
        ALLOCS_ROUTE => ALLOC_SPACE,
        _ => {
            return Err(Refusal {
                status: 404,
                reason: "the profiles are at /debug/pprof/heap and /debug/pprof/allocs",
            });
        }
    };
    if !matches!(request.method(), Method::Get | Method::Head) {
        return Err(Refusal {
            status: 405,
            reason: "use GET",
        });
    }
    // This asks for the change over that time. Totals in its place would be wrong figures.
    if query.split('&').any(|pair| pair.starts_with("seconds=")) {
        return Err(Refusal {
            status: 400,
            reason: "seconds is not supported; fetch two profiles and compare them with \
                     memprofile diff",
        });
    }
    Ok(default_type)
}

fn with_default_type(profile: &Option<Profile>, name: &str) -> Result<Profile, Refusal> {
    let mut profile = profile.clone().ok_or(Refusal {
        status: 503,
        reason: "the recording has ended",
    })?;
    if let Some(position) = profile.type_index(name) {
        profile.default_type = position;
    }
    Ok(profile)
}

fn respond(request: Request, answer: Result<Profile, Refusal>) -> io::Result<()> {
    let (mut response, headers) = match answer {
        Ok(profile) => {
            let mut body = Vec::new();
            profile::encode(&profile, &mut body)?;
            (
                Response::from_data(body),
                [
                    "Content-Type: application/octet-stream",
                    "Cache-Control: no-store",
                ],
            )
        }
        // pprof shows the text of an answer that has the second of these headers.
        Err(Refusal { status, reason }) => (
            Response::from_data(format!("{reason}\n")).with_status_code(status),
            ["Content-Type: text/plain; charset=utf-8", "X-Go-Pprof: 1"],
        ),
    };
    for header in headers.into_iter().flat_map(str::parse::<Header>) {
        response.add_header(header);
    }
    request.respond(response)
}
