//! Ctrl-C, SIGTERM and a hang-up. They end the process at once, except while there is a profile to save.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::flag;

use crate::hosts::{Exit, StopRequest};
use crate::profile::Ending;

const NO_SIGNAL: usize = 0;

struct Flags {
    ends_at_once: Arc<AtomicBool>,
    /// The number of the last signal.
    received: Arc<AtomicUsize>,
}

/// The handlers are installed when a command first needs them.
static FLAGS: LazyLock<Flags> = LazyLock::new(|| {
    let flags = Flags {
        ends_at_once: Arc::new(AtomicBool::new(true)),
        received: Arc::default(),
    };
    for request in StopRequest::ALL {
        let signal = request.signal();
        #[cfg(unix)]
        if request == StopRequest::HangUp && is_ignored(signal) {
            continue;
        }
        let status = Ending::from(&Exit::Stopped(request)).exit_status();
        // If a handler cannot be installed, the signal ends the process as it usually does.
        _ = flag::register_conditional_shutdown(signal, status, flags.ends_at_once.clone());
        _ = flag::register_usize(signal, flags.received.clone(), signal as usize);
    }
    flags
});

/// `nohup` has a hang-up ignored, and a handler would undo that for us and for the user's command.
#[cfg(unix)]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros are a valid action, and with no new one the call only fills that in. No
    // safe function asks this.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Makes a write past the limit on a file's size fail as one to a full disk does. It would
/// otherwise end the process.
pub fn survive_file_limit() {
    #[cfg(unix)]
    drop(flag::register(signal_hook::consts::SIGXFSZ, Arc::default()));
}

/// Holds signals back from now on, for [`pending`] or [`take`] to pick up. A second does no more
/// than the first, since `timeout` and process groups often deliver two.
pub fn hold() {
    FLAGS.ends_at_once.store(false, Ordering::SeqCst);
}

/// Also takes SIGQUIT as SIGTERM, for a terminal that must be restored.
pub fn hold_quit_too() {
    hold();
    let taken_as = StopRequest::Terminate.signal() as usize;
    #[cfg(unix)]
    drop(flag::register_usize(
        signal_hook::consts::SIGQUIT,
        FLAGS.received.clone(),
        taken_as,
    ));
}

/// Lets a signal end the process at once, with the status that a shell would report.
pub fn release() {
    FLAGS.ends_at_once.store(true, Ordering::SeqCst);
}

/// The signal that has been held back, which stays pending.
pub fn pending() -> Option<StopRequest> {
    StopRequest::of_signal(FLAGS.received.load(Ordering::SeqCst) as i32)
}

/// The signal that has been held back, which is then dealt with.
pub fn take() -> Option<StopRequest> {
    StopRequest::of_signal(FLAGS.received.swap(NO_SIGNAL, Ordering::SeqCst) as i32)
}
