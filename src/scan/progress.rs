//! Tells the caller how far a scan has come, and lets the caller stop it.

/// A step reports once for this many blocks.
const REPORT_EVERY: usize = 1 << 16;

/// The scan was asked to stop.
pub struct Stopped;

pub struct Progress<'a> {
    goes_on: &'a dyn Fn(&str, usize) -> bool,
}

impl<'a> Progress<'a> {
    /// `goes_on` is given the name of a step and the number of blocks that the step has done. It
    /// returns whether the scan should go on.
    pub fn new(goes_on: &'a dyn Fn(&str, usize) -> bool) -> Self {
        Self { goes_on }
    }

    /// Cheap enough to call for each block.
    #[inline]
    pub(super) fn tick(&self, step: &str, done: usize) -> Result<(), Stopped> {
        if done.is_multiple_of(REPORT_EVERY) && !(self.goes_on)(step, done) {
            return Err(Stopped);
        }
        Ok(())
    }
}
