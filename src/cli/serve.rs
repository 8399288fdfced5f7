//! Go's two routes for heap profiles, for a guest that is running.

use std::net::SocketAddr;

use anyhow::{Result, anyhow};
use tiny_http::{Header, Method, Request, Response};

use super::output;
use crate::profile::{self, ALLOC_SPACE, INUSE_SPACE, Profile};

/// Each with the sample type that a viewer shows first.
const ROUTES: [(&str, &str); 2] = [
    ("/debug/pprof/heap", INUSE_SPACE),
    ("/debug/pprof/allocs", ALLOC_SPACE),
];
const REQUESTS_AT_ONCE: usize = 16;

pub struct Server(tiny_http::Server);

type Refusal = (u16, &'static str);

impl Server {
    pub fn start(address: SocketAddr) -> Result<Self> {
        let server = tiny_http::Server::http(address).map_err(|error| {
            anyhow!("--serve {address}: cannot listen there: {error}; choose another address")
        })?;
        output::note(&format!(
            "serving http://{}{}",
            server.server_addr(),
            ROUTES[0].0
        ));
        Ok(Self(server))
    }

    /// Answers the requests that are waiting, all from one look at the guest.
    pub fn answer(&self, take_profile: impl Fn() -> Option<Profile>) {
        let profile = std::cell::LazyCell::new(take_profile);
        for request in std::iter::from_fn(|| self.0.try_recv().ok()?).take(REQUESTS_AT_ONCE) {
            let content = route(&request).and_then(|first_type| {
                let mut profile = (*profile).clone().ok_or((503, "the recording has ended"))?;
                profile.default_type = profile
                    .type_index(first_type)
                    .unwrap_or(profile.default_type);
                Ok(profile)
            });
            // A slow reader must not keep us from watching the guest.
            _ = std::thread::Builder::new().spawn(move || respond(request, content));
        }
    }
}

fn route(request: &Request) -> Result<&'static str, Refusal> {
    let (path, query) = request.url().split_once('?').unwrap_or((request.url(), ""));
    let route = ROUTES.iter().find(|route| route.0 == path);
    let (_, first_type) = route.ok_or((
        404,
        "the profiles are at /debug/pprof/heap and /debug/pprof/allocs",
    ))?;
    if !matches!(request.method(), Method::Get | Method::Head) {
        return Err((405, "use GET"));
    }
    // With this, Go answers with the change over that time. Totals in its place would be wrong figures.
    if query.split('&').any(|pair| pair.starts_with("seconds=")) {
        return Err((
            400,
            "seconds is not supported; fetch two profiles and compare them with memprofile diff",
        ));
    }
    Ok(first_type)
}

fn respond(request: Request, content: Result<Profile, Refusal>) -> std::io::Result<()> {
    let (status, body, headers) = match content {
        Ok(profile) => {
            let mut body = Vec::new();
            profile::encode(&profile, &mut body)?;
            (
                200,
                body,
                [
                    "Content-Type: application/octet-stream",
                    "Cache-Control: no-store",
                ],
            )
        }
        // pprof shows the text of an answer that has this header.
        Err((status, text)) => (
            status,
            format!("{text}\n").into_bytes(),
            ["Content-Type: text/plain; charset=utf-8", "X-Go-Pprof: 1"],
        ),
    };
    let headers = headers
        .into_iter()
        .filter_map(|header| header.parse::<Header>().ok());
    request.respond(headers.fold(
        Response::from_data(body).with_status_code(status),
        Response::with_header,
    ))
}
