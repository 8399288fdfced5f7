//! What there is to say about the JavaScript around a guest.

use std::fmt::{Display, Formatter, Result};

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ScriptNote {
    /// `marker` is the name of the frame that stands for the frames.
    CallersNotCaptured {
        allocations: u64,
        marker: String,
    },
    MapUnusable {
        script: String,
        cause: String,
    },
    Transformed {
        script: String,
    },
    /// No stack has a line of the user's, and this script may hide those.
    OnlyGlue {
        script: String,
    },
    FinalizersFreed {
        objects: u64,
        bytes: u64,
    },
}

impl Display for ScriptNote {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::CallersNotCaptured {
                allocations,
                marker,
            } => write!(
                f,
                "calls from JavaScript came too fast to capture the stack of each, so \
                 {allocations} allocations have the frame {marker}. The totals are exact. To \
                 capture all, however slow that is, record with --all-js-stacks"
            ),
            Self::MapUnusable { script, cause } => write!(
                f,
                "the source map of {script} cannot be used, so its lines are those of the built \
                 script: {cause}; build it again"
            ),
            Self::Transformed { script } => write!(
                f,
                "a loader has changed {script} and its source map was not seen, so its lines may \
                 be wrong; run Node with --enable-source-maps"
            ),
            Self::OnlyGlue { script } => write!(
                f,
                "no stack has a line of your JavaScript, since {script} holds generated glue. If \
                 your code is bundled into it too, build it with a source map"
            ),
            Self::FinalizersFreed { objects, bytes } => write!(
                f,
                "finalizers freed {} in {objects} blocks that the program had dropped. That \
                 depends on JavaScript's collector, so live and peak figures vary from run to \
                 run. `memprofile leaks` lists the objects, and a budget's `unfreed` repeats",
                ByteSize(*bytes)
            ),
        }
    }
}
