//! A request for an HTTP handler, as the user gives it.

use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::header::{CONTENT_LENGTH, HOST, HeaderName, HeaderValue};
use hyper::{Method, Uri};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use wasmtime_wasi_http::WasiBody;

const DEFAULT_HOST: &str = "localhost";
/// What a browser escapes in an address that is typed into it.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');
/// The end of a request line that was pasted whole.
const VERSIONS: [&str; 3] = [" HTTP/1.0", " HTTP/1.1", " HTTP/2"];

#[derive(Clone, Debug)]
pub struct Request {
    method: Method,
    /// A path with its query, or a whole URL.
    pub(super) target: String,
    headers: Vec<Header>,
    body: Option<Bytes>,
}

/// As the user typed it: `Name: value`.
#[derive(Clone, Debug)]
pub struct Header {
    name: HeaderName,
    value: HeaderValue,
}

/// Reads `GET /path`. The method may be left out.
impl FromStr for Request {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let without_version = VERSIONS.iter().find_map(|it| text.strip_suffix(it));
        let text = without_version.unwrap_or(text);
        let (method, target) = match text.split_once(char::is_whitespace) {
            Some((method, target)) if !method.contains('/') => (method, target.trim()),
            _ => ("GET", text),
        };
        let is_url = target.starts_with("http://") || target.starts_with("https://");
        ensure!(
            target.starts_with('/') || is_url,
            "expected a method and a path in quotes, as in 'GET /cart?id=1'"
        );
        let request = Self {
            method: method
                .to_uppercase()
                .parse()
                .context("the method is not valid")?,
            target: target.to_owned(),
            headers: Vec::new(),
            body: None,
        };
        request.uri()?;
        Ok(request)
    }
}

impl FromStr for Header {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = |(name, value): (&str, &str)| {
            Some(Self {
                name: name.trim().parse().ok()?,
                value: HeaderValue::from_bytes(value.trim().as_bytes()).ok()?,
            })
        };
        let header = text.split_once(':').and_then(parse);
        header.context("expected a name and a value on one line, as in 'Accept: text/html'")
    }
}

impl Request {
    /// Each request gets all the headers. The bodies go, in order, to the requests whose method
    /// takes one, and a single body goes to all of those.
    pub fn complete(requests: &mut [Self], headers: &[Header], bodies: &[Bytes]) -> Result<()> {
        for request in requests.iter_mut() {
            request.headers = headers.to_vec();
        }
        let mut takers: Vec<_> = requests.iter_mut().collect();
        if takers.iter().any(|request| request.takes_body()) {
            takers.retain(|request| request.takes_body());
        }
        ensure!(
            bodies.len() <= 1 || bodies.len() == takers.len(),
            "--body is given {} times; give it once, or once for each request that takes a body, \
             which makes {}",
            bodies.len(),
            takers.len()
        );
        for (request, body) in takers.into_iter().zip(bodies.iter().cycle()) {
            request.body = Some(body.clone());
        }
        Ok(())
    }

    fn takes_body(&self) -> bool {
        ![Method::GET, Method::HEAD].contains(&self.method)
    }

    /// As in `GET /cart`.
    pub(super) fn line(&self) -> String {
        format!("{} {}", self.method, self.escaped_target())
    }

    /// Differs between requests that differ.
    pub(super) fn identity(&self) -> String {
        let mut words = vec![self.line()];
        for Header { name, value } in &self.headers {
            words.push(format!("{name}:{}", value.as_bytes().escape_ascii()));
        }
        words.extend(
            self.body
                .as_ref()
                .map(|body| crc32fast::hash(body).to_string()),
        );
        words.join("\n")
    }

    fn escaped_target(&self) -> String {
        utf8_percent_encode(&self.target, ESCAPED).to_string()
    }

    fn uri(&self) -> Result<Uri> {
        let uri = self.escaped_target().parse();
        uri.context("the path or the URL is not valid")
    }

    /// The request as a server would have received it.
    pub(super) fn to_http(&self) -> Result<hyper::Request<WasiBody>> {
        let uri = self.uri()?;
        let mut given = self.headers.iter();
        let host = match (given.find(|header| header.name == HOST), uri.authority()) {
            (Some(header), _) => header.value.to_str()?,
            (None, Some(authority)) => authority.as_str(),
            (None, None) => DEFAULT_HOST,
        };
        let whole_uri = Uri::builder()
            .scheme(uri.scheme_str().unwrap_or("http"))
            .authority(host)
            .path_and_query(uri.path_and_query().map_or("/", |path| path.as_str()))
            .build()
            .context("the host is not valid")?;

        let body = Full::new(self.body.clone().unwrap_or_default());
        let mut request = hyper::Request::new(body.map_err(Into::into).boxed_unsync());
        *request.method_mut() = self.method.clone();
        *request.uri_mut() = whole_uri;
        let headers = request.headers_mut();
        for Header { name, value } in &self.headers {
            headers.try_append(name, value.clone())?;
        }
        if let Some(body) = &self.body {
            headers.try_insert(CONTENT_LENGTH, body.len().into())?;
        }
        Ok(request)
    }
}
