//! Puts the leak scans of several instances into one.
//!
//! The instances of a module have the same roots, so those of one name become one.

use rustc_hash::FxHashMap;

use super::{HOST_ROOT, LeakRoot, Leaks};

#[derive(Default)]
pub struct LeaksSum {
    /// Absent until an instance has had a scan.
    whole: Option<Leaks>,
    /// The position of each root. The host's has no module, since all modules share it.
    roots: FxHashMap<RootKey, u32>,
}

#[derive(PartialEq, Eq, Hash)]
struct RootKey {
    module: Option<String>,
    name: String,
}

impl LeaksSum {
    /// The samples of `part` have their ids in the whole already.
    pub fn add(&mut self, module: &str, part: Leaks) {
        let whole = self.whole.get_or_insert_default();
        let mut positions = Vec::new();
        for root in part.roots {
            let key = RootKey {
                module: (root.name != HOST_ROOT).then(|| module.to_owned()),
                name: root.name.clone(),
            };
            let position = *self.roots.entry(key).or_insert(whole.roots.len() as u32);
            match whole.roots.get_mut(position as usize) {
                Some(known) => add_to_root(known, root),
                None => whole.roots.push(root),
            }
            positions.push(position);
        }
        for mut group in part.groups {
            for holder in &mut group.holders {
                *holder = positions[*holder as usize];
            }
            whole.groups.push(group);
        }
        whole.invalid_frees.extend(part.invalid_frees);
        for caveat in part.caveats {
            if !whole.caveats.contains(&caveat) {
                whole.caveats.push(caveat);
            }
        }
        // Only a run under our own wasmtime counts growth, and it does so in all instances at once.
        if whole.growth_calls.is_empty() {
            whole.growth_calls = part.growth_calls;
            whole.growth = part.growth;
        } else if whole.growth_calls == part.growth_calls {
            whole.growth.extend(part.growth);
        }
        whole.warmup_bytes = whole.warmup_bytes.saturating_add(part.warmup_bytes);
        whole.warmup_peak = whole.warmup_peak.saturating_add(part.warmup_peak);
        whole.partial |= part.partial;
        whole.unscanned_instances += part.unscanned_instances;
        whole.address_span = whole.address_span.saturating_add(part.address_span);
    }

    /// Where the roots are of several modules, each is named after its own.
    pub fn finish(self) -> Option<Leaks> {
        let mut whole = self.whole?;
        let mut modules = self.roots.keys().filter_map(|key| key.module.as_ref());
        let first_module = modules.next();
        if modules.any(|module| Some(module) != first_module) {
            for (key, &position) in &self.roots {
                if let Some(module) = &key.module {
                    whole.roots[position as usize].name = format!("{module}: {}", key.name);
                }
            }
        }
        Some(whole)
    }
}

fn add_to_root(whole: &mut LeakRoot, part: LeakRoot) {
    *whole.retained.get_or_insert_default() += part.retained.unwrap_or_default();
    *whole.reached.get_or_insert_default() += part.reached.unwrap_or_default();
    let first_step = whole.steps.len() as u32;
    for mut step in part.steps {
        step.parent = step.parent.map(|parent| parent + first_step);
        whole.steps.push(step);
    }
}
