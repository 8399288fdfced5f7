//! Live bytes and linear memory over time, in a bounded number of points.

const MOST_POINTS: usize = 1024;

/// The end of a stretch of time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moment {
    pub micros: u64,
    pub live: u64,
    /// The most that was live at any time in the stretch.
    pub highest: u64,
    pub linear_memory: u64,
}

#[derive(Clone, Default)]
pub struct Timeline {
    pub points: Vec<Moment>,
    /// A stretch lasts two to this power of microseconds.
    stretch_bits: u32,
}

impl Timeline {
    pub fn note(&mut self, moment: Moment) {
        let last = self.points.len().checked_sub(1);
        if !last.is_some_and(|last| absorbs(&mut self.points[last], moment, self.stretch_bits)) {
            self.points.push(moment);
        }
        while self.points.len() > MOST_POINTS {
            self.stretch_bits += 1;
            self.points
                .dedup_by(|later, earlier| absorbs(earlier, *later, self.stretch_bits));
        }
    }
}

fn absorbs(earlier: &mut Moment, later: Moment, stretch_bits: u32) -> bool {
    let is_same_stretch = earlier.micros >> stretch_bits == later.micros >> stretch_bits;
    if is_same_stretch {
        *earlier = Moment {
            highest: earlier.highest.max(later.highest),
            ..later
        };
    }
    is_same_stretch
}
