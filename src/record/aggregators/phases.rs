//! Which phases has the guest named, and what was live at each of its marks?

use rustc_hash::FxHashMap;

use crate::record::context_tree::PhaseId;
use crate::record::{Amount, ContextId};

pub const MOST_PHASES: usize = 1000;
/// Stands for every name past [`MOST_PHASES`].
const OTHER_PHASES: &str = "[other phases]";
/// A mark whose name has been marked before is kept only while there are fewer marks than this.
const MOST_MARKS_FOR_REPEATS: usize = 1000;
/// A mark has an entry for each context that holds blocks. A repeat is kept only while all marks
/// together have fewer entries than this.
const MOST_ENTRIES_FOR_REPEATS: usize = 1 << 20;
/// The first mark of a name matters more than its repeats, so it has more room.
const MOST_ENTRIES_FOR_FIRSTS: usize = 4 << 20;

#[derive(Clone)]
pub struct Mark {
    pub phase: PhaseId,
    pub micros: u64,
    /// Whether `live` may hold blocks that a collector has yet to free.
    pub has_garbage: bool,
    pub live: Vec<(ContextId, Amount)>,
}

#[derive(Clone)]
struct Phase {
    name: String,
    has_been_marked: bool,
}

#[derive(Clone, Default)]
pub struct Phases {
    pub marks: Vec<Mark>,
    /// How many marks changed the phase, but found no room for what was live at them.
    pub marks_not_kept: u64,
    phases: Vec<Phase>,
    by_name: FxHashMap<String, PhaseId>,
    /// The length of all the marks' lists together.
    entries: usize,
}

impl Phases {
    pub fn name(&self, phase: PhaseId) -> &str {
        &self.phases[phase.0 as usize].name
    }

    /// Whether the guest has given more names than are told apart.
    pub fn has_too_many(&self) -> bool {
        self.phases.len() > MOST_PHASES
    }

    pub(super) fn mark(
        &mut self,
        name: &str,
        micros: u64,
        has_garbage: bool,
        live_by_context: impl FnOnce() -> Vec<Amount>,
    ) -> PhaseId {
        let phase = self.phase_named(name);
        if self.has_room_for(phase) {
            let live: Vec<_> = ContextId::all()
                .zip(live_by_context())
                .filter(|(_, amount)| amount.objects > 0)
                .collect();
            self.entries += live.len();
            self.marks.push(Mark {
                phase,
                micros,
                has_garbage,
                live,
            });
        } else {
            self.marks_not_kept += 1;
        }
        self.phases[phase.0 as usize].has_been_marked = true;
        phase
    }

    fn phase_named(&mut self, name: &str) -> PhaseId {
        if let Some(&known) = self.by_name.get(name) {
            return known;
        }
        if self.phases.len() >= MOST_PHASES && name != OTHER_PHASES {
            return self.phase_named(OTHER_PHASES);
        }
        let phase = PhaseId(self.phases.len() as u32);
        self.phases.push(Phase {
            name: name.to_owned(),
            has_been_marked: false,
        });
        self.by_name.insert(name.to_owned(), phase);
        phase
    }

    fn has_room_for(&self, phase: PhaseId) -> bool {
        if self.phases[phase.0 as usize].has_been_marked {
            self.marks.len() < MOST_MARKS_FOR_REPEATS && self.entries < MOST_ENTRIES_FOR_REPEATS
        } else {
            self.entries < MOST_ENTRIES_FOR_FIRSTS
        }
    }

    /// The names stay, since contexts refer to them.
    pub(super) fn forget_marks(&mut self) {
        self.marks = Vec::new();
        self.marks_not_kept = 0;
        self.entries = 0;
        for phase in &mut self.phases {
            phase.has_been_marked = false;
        }
    }
}
