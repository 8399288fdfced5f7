//! Ctrl-C and SIGTERM. They end the process at once, except while there is a profile to save.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::profile::{Ending, EndingKind};

const SIGNALS: [(i32, EndingKind); 2] = [
    (SIGINT, EndingKind::Interrupted),
    (SIGTERM, EndingKind::Terminated),
];

struct Flags {
    ends_at_once: Arc<AtomicBool>,
    received: Arc<AtomicUsize>,
}

static FLAGS: LazyLock<Flags> = LazyLock::new(|| {
    let flags = Flags {
        ends_at_once: Arc::new(AtomicBool::new(true)),
        received: Arc::default(),
    };
    for (signal, kind) in SIGNALS {
        // Without a handler, the signal ends the process as it usually does.
        _ = flag::register_conditional_shutdown(
            signal,
            Ending::of_kind(kind).exit_status(),
            flags.ends_at_once.clone(),
        );
        _ = flag::register_usize(signal, flags.received.clone(), signal as usize);
    }
    flags
});

/// Makes a write past the limit on a file's size fail as one to a full disk does, and not end the process.
pub fn survive_file_limit() {
    #[cfg(unix)]
    drop(flag::register(signal_hook::consts::SIGXFSZ, Arc::default()));
}

/// Lets a signal end the process at once, with the status that a shell would report.
pub fn release() {
    FLAGS.ends_at_once.store(true, Ordering::SeqCst);
}

/// Holds signals back from now on, and returns the one that has come. A second does no more than the
/// first, since `timeout` and process groups often deliver two.
pub fn hold() -> Option<EndingKind> {
    FLAGS.ends_at_once.store(false, Ordering::SeqCst);
    kind_of(FLAGS.received.load(Ordering::SeqCst) as i32)
}

pub fn kind_of(signal: i32) -> Option<EndingKind> {
    SIGNALS
        .iter()
        .find(|entry| entry.0 == signal)
        .map(|entry| entry.1)
}

/// Takes a hang-up and SIGQUIT as SIGTERM from now on, for a terminal that must be restored.
pub fn hold_others() {
    #[cfg(unix)]
    for signal in [signal_hook::consts::SIGHUP, signal_hook::consts::SIGQUIT] {
        _ = flag::register_usize(signal, FLAGS.received.clone(), SIGTERM as usize);
    }
}

/// Drops a signal that has been dealt with.
pub fn forget() {
    FLAGS.received.store(0, Ordering::SeqCst);
}
