//! A web page as the host. The user serves a rewritten module with our script, and later brings
//! back the recording that the script has made. Or their development server relays between the
//! script and us.

mod files;
mod originals;
mod relayed;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};

use super::LogSink;
pub use super::js::relayed_page_script as relayed_script;
use super::recording_reader::{End, RecordingReader, RecordingState, Unusable};
use crate::diagnostic::Diagnostic;
use crate::wire::recording::{NewerFormat, START};
pub use files::{package_for_importer, scripts};
pub use originals::Originals;
pub use relayed::{PageMessage, RelayedPage};

/// Hands a page's recording to `sink`, and returns what there is to say about the recording.
pub fn read_recording(
    path: &Path,
    originals: Originals,
    sink: Arc<dyn LogSink>,
) -> Result<Vec<Diagnostic>> {
    let mut input = BufReader::new(crate::files::open(path)?);
    let head = input.fill_buf().context("cannot be read")?;
    ensure!(
        head.starts_with(START),
        "this is not a recording; pass the bytes that recording() or download() gave, saved as \
         they are"
    );
    let mut reader = RecordingReader::new(sink);
    let folder = path.with_file_name("");
    reader.find_originals_with(Box::new(move |description| {
        originals.find(description, &folder)
    }));
    let end = reader
        .read(&mut input, &mut RecordingState::default())
        .map_err(explain)?;
    reader.finish().map_err(explain)?;
    ensure!(
        reader.has_instances(),
        "the recording holds no instance; import the script before the instrumented module is \
         instantiated"
    );
    if end == End::InsideRecord || reader.has_unfinished_instances() {
        return Ok(vec![Diagnostic::RecordingCutShort]);
    }
    Ok(Vec::new())
}

fn explain(error: anyhow::Error) -> anyhow::Error {
    if error.is::<Unusable>() || error.is::<NewerFormat>() {
        return error;
    }
    anyhow!("the recording is damaged ({error:#}); record it again, and save it as binary data")
}
