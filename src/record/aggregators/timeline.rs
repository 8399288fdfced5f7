//! How did live bytes and linear memory change over time?
//!
//! Time is divided into stretches of equal length, with one moment kept for each. When there are
//! too many, the stretches double in length, so a run of any length fits.

const MOST_MOMENTS: usize = 1024;
/// These take so little room that their exact order is worth keeping.
const FEW_MOMENTS: usize = 64;

/// The end of a stretch of time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moment {
    pub micros: u64,
    pub live: u64,
    /// The most that was live at any time in the stretch.
    pub highest: u64,
    pub linear_memory: u64,
}

impl Moment {
    fn absorb(&mut self, later: Self) {
        *self = Self {
            highest: self.highest.max(later.highest),
            ..later
        };
    }
}

#[derive(Clone, Default)]
pub struct Timeline {
    moments: Vec<Moment>,
    /// A stretch lasts two to this power of microseconds.
    stretch_bits: u32,
}

impl Timeline {
    pub fn moments(&self) -> &[Moment] {
        &self.moments
    }

    pub fn add(&mut self, moment: Moment) {
        self.add_to_its_stretch(moment);
        while self.moments.len() > MOST_MOMENTS {
            self.stretch_bits += 1;
            for kept in std::mem::take(&mut self.moments) {
                self.add_to_its_stretch(kept);
            }
        }
    }

    /// The moments, in the stretches that a run of this length would have.
    pub fn coarsened_for(&self, run_micros: u64) -> Vec<Moment> {
        if self.moments.len() <= FEW_MOMENTS {
            return self.moments.clone();
        }
        let stretch_micros = run_micros / MOST_MOMENTS as u64;
        let mut coarse = Self {
            moments: Vec::new(),
            stretch_bits: stretch_micros.checked_ilog2().unwrap_or(0),
        };
        for &moment in &self.moments {
            coarse.add_to_its_stretch(moment);
        }
        coarse.moments
    }

    fn add_to_its_stretch(&mut self, moment: Moment) {
        let stretch = moment.micros >> self.stretch_bits;
        match self.moments.last_mut() {
            Some(last) if last.micros >> self.stretch_bits == stretch => last.absorb(moment),
            _ => self.moments.push(moment),
        }
    }
}
