//! The proof that a guest's memory can be read.

use std::sync::mpsc::Sender;

/// A guest that does not run. Its memory is kept until this is dropped.
pub struct Halted {
    pub(super) _keeps_store: Option<Sender<()>>,
}
