//! The names that a guest gives to its phases, and what was live at each mark.

use rustc_hash::FxHashMap;

use super::contexts::ContextId;
use super::tally::{Amount, Tallies};

pub const MOST_PHASES: usize = 1000;
/// Stands for every name past that limit.
const OTHER_PHASES: &str = "[other phases]";
const MOST_REPEATED_MARKS: usize = 1000;
/// Entries in all marks together. The first mark of a name may go further than its repeats.
const ENTRIES_FOR_REPEATS: usize = 1 << 20;
const ENTRIES_FOR_FIRSTS: usize = 4 << 20;

#[derive(Clone)]
pub struct Mark {
    pub phase: u32,
    pub micros: u64,
    pub live: Vec<(ContextId, Amount)>,
}

#[derive(Clone, Default)]
pub struct Phases {
    pub names: Vec<String>,
    pub marks: Vec<Mark>,
    /// Marks that changed the phase, but for whose live blocks there was no room.
    pub unrecorded: u64,
    /// Each name's number, and whether it has a mark.
    known: FxHashMap<String, (u32, bool)>,
    entries: usize,
}

impl Phases {
    /// Returns the phase's number, which is its position in `names`.
    pub(super) fn mark(&mut self, name: &str, micros: u64, tallies: &Tallies) -> u32 {
        let name = if self.names.len() < MOST_PHASES || self.known.contains_key(name) {
            name
        } else {
            OTHER_PHASES
        };
        let (phase, is_repeat) = self.known.entry(name.to_owned()).or_insert_with(|| {
            self.names.push(name.to_owned());
            (self.names.len() as u32 - 1, false)
        });
        let has_room = match std::mem::replace(is_repeat, true) {
            true => self.marks.len() < MOST_REPEATED_MARKS && self.entries < ENTRIES_FOR_REPEATS,
            false => self.entries < ENTRIES_FOR_FIRSTS,
        };
        if has_room {
            let live: Vec<_> = (0..)
                .zip(tallies.live())
                .filter(|(_, amount)| amount.objects > 0)
                .collect();
            self.entries += live.len();
            self.marks.push(Mark {
                phase: *phase,
                micros,
                live,
            });
        }
        self.unrecorded += u64::from(!has_room);
        *phase
    }

    /// The names stay, since stacks refer to them.
    pub(super) fn forget_marks(&mut self) {
        (self.marks, self.unrecorded, self.entries) = (Vec::new(), 0, 0);
        self.known
            .values_mut()
            .for_each(|(_, is_repeat)| *is_repeat = false);
    }
}
