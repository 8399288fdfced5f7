//! `memprofile MODULE`

use anyhow::Result;

use crate::cli::options::profiling::ProfilingOptions;
use crate::cli::profiling::run_module;

pub fn execute(options: &ProfilingOptions) -> Result<u8> {
    run_module(options, "pb.gz", |session, on_tick| {
        session.profile_as_one(on_tick)
    })
}
