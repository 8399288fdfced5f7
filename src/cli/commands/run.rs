//! `memprofile MODULE`

use anyhow::Result;

use crate::cli::options::profiling::ProfilingOptions;
use crate::cli::profiling::profile_module;

pub fn execute(options: &ProfilingOptions) -> Result<u8> {
    profile_module(options, "pb.gz", |session, on_tick| {
        session.profile_allocations(on_tick)
    })
}
