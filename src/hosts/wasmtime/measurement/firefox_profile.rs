//! The parts of the Firefox Profiler's format that hold stacks and samples. A table has one list
//! for each of its columns.

use anyhow::{Context, Result};
use serde::Deserialize;

pub fn first_thread(json: &[u8]) -> Result<Thread> {
    let profile: FirefoxProfile = serde_json::from_slice(json)?;
    let first = profile.threads.into_iter().next();
    first.context("the sampler saw no thread")
}

#[derive(Deserialize)]
struct FirefoxProfile {
    threads: Vec<Thread>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Thread {
    pub frame_table: FrameTable,
    pub stack_table: StackTable,
    pub samples: SampleTable,
}

#[derive(Deserialize)]
pub struct FrameTable {
    /// An offset in the module's machine code.
    pub address: Vec<usize>,
}

#[derive(Deserialize)]
pub struct StackTable {
    /// The row of the stack without its innermost frame.
    pub prefix: Vec<Option<usize>>,
    /// The row of the innermost frame in the frame table.
    pub frame: Vec<usize>,
}

#[derive(Deserialize)]
pub struct SampleTable {
    /// A row of the stack table. Absent for a sample with no frame in the profiled module.
    pub stack: Vec<Option<usize>>,
    #[serde(rename = "threadCPUDelta")]
    pub microseconds: Vec<u64>,
}
