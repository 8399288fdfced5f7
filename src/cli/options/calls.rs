//! The flags that say how a guest is called, and what its own calls get.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bytes::Bytes;
use clap::Args;
use regex::Regex;

use crate::files;
use crate::hosts::wasmtime::{Header, Invocation, Request};

/// A body is held in memory, and a 32-bit guest has only 4 GiB.
const MOST_BODY_BYTES: u64 = 1 << 30;

#[derive(Args)]
pub struct CallOptions {
    /// Call this export in place of _start. Repeat it for several calls, in which $1 stands for
    /// what the first has returned
    #[arg(long = "invoke", value_name = "NAME[(ARGS)]")]
    pub invocations: Vec<Invocation>,
    /// Send this to a wasi:http handler, as in 'GET /cart'. Repeat it for several requests
    #[arg(long = "request", value_name = "'METHOD /PATH'")]
    requests: Vec<Request>,
    /// Add this header to each request
    #[arg(long = "header", value_name = "'NAME: VALUE'", requires = "requests")]
    headers: Vec<Header>,
    /// Send this file as the body of each request that takes one, or repeat it for each
    #[arg(long = "body", value_name = "FILE", requires = "requests")]
    bodies: Vec<PathBuf>,
    /// Have the missing imports that match return zero, empty or ok, and not trap
    #[arg(long = "stub", value_name = "REGEX")]
    pub stubs: Vec<Regex>,
}

impl CallOptions {
    /// Whether anything but the guest's command is called.
    pub fn are_given(&self) -> bool {
        !self.invocations.is_empty() || !self.requests.is_empty()
    }

    /// Each flag, and whether it is given.
    pub fn flags(&self) -> [(&'static str, bool); 3] {
        [
            ("--invoke", !self.invocations.is_empty()),
            ("--request", !self.requests.is_empty()),
            ("--stub", !self.stubs.is_empty()),
        ]
    }

    /// With their headers and bodies.
    pub fn requests(&self) -> Result<Vec<Request>> {
        let bodies = self.bodies.iter().map(|path| read_body(path));
        let bodies = bodies.collect::<Result<Vec<_>>>()?;
        let mut requests = self.requests.clone();
        Request::complete(&mut requests, &self.headers, &bodies)?;
        Ok(requests)
    }
}

fn read_body(path: &Path) -> Result<Bytes> {
    let content = files::read(path, MOST_BODY_BYTES);
    Ok(content
        .with_context(|| format!("--body {}", path.display()))?
        .into())
}
