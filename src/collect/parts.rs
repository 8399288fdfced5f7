//! Makes one profile of all instances, in which labels keep them apart.

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Snapshot;
use crate::diagnostic::Diagnostic;
use crate::hosts::{InstanceHandle, ModuleHandle};
use crate::profile::{self, CommonTypes, Leaks, Part, Profile};
use crate::wire::threads::Disorder;

pub struct InstanceSnapshot {
    pub handle: InstanceHandle,
    pub module: ModuleHandle,
    pub snapshot: Snapshot,
    pub leaks: Option<Leaks>,
    pub gone_at_micros: Option<u64>,
}

struct Named {
    module: String,
    instance: String,
    of: InstanceSnapshot,
}

impl Named {
    fn has_live_figures(&self) -> bool {
        self.of.snapshot.has_live_figures()
    }

    fn into_part(self, profile_of: impl Fn(InstanceSnapshot) -> Result<Profile>) -> Result<Part> {
        Ok(Part {
            module: self.module,
            instance: self.instance,
            gone_at_micros: self.of.gone_at_micros,
            profile: profile_of(self.of)?,
        })
    }
}

/// For a host that tells nothing of its run. `instances` are in the order in which they began.
pub fn merge(instances: Vec<InstanceSnapshot>) -> Result<Profile> {
    merge_with(instances, |instance| {
        let mut profile = instance.snapshot.hosted_profile()?;
        profile.run_mut().leaks = instance.leaks;
        Ok(profile)
    })
}

pub fn merge_with(
    mut instances: Vec<InstanceSnapshot>,
    profile_of: impl Fn(InstanceSnapshot) -> Result<Profile>,
) -> Result<Profile> {
    note_stray_threads(&mut instances);
    let mut instances = name_all(instances);
    let left_out = remove_idle_helpers(&mut instances);
    let common_types = CommonTypes::of(
        instances
            .iter()
            .map(|it| it.of.snapshot.sample_type_count()),
    );
    let parts = instances.into_iter().map(|it| it.into_part(&profile_of));
    let mut whole = profile::merge(parts, common_types)?;
    whole.run_mut().add_diagnostics(&left_out);
    Ok(whole)
}

/// A thread that counts as a heap of its own is missing from the heap that it really shares, which
/// may be that of any instance of its module.
fn note_stray_threads(instances: &mut [InstanceSnapshot]) {
    let strays = instances
        .iter()
        .filter(|it| it.snapshot.disorder == Some(Disorder::TicketsNotPassed));
    let modules: FxHashSet<_> = strays.map(|it| it.module.0).collect();
    for instance in instances {
        if modules.contains(&instance.module.0) {
            instance.snapshot.disorder = Some(Disorder::TicketsNotPassed);
        }
    }
}

fn name_all(mut instances: Vec<InstanceSnapshot>) -> Vec<Named> {
    instances.sort_by_key(|instance| instance.module.0);
    let mut module_names = UniqueNames::default();
    let mut named: Vec<Named> = Vec::new();
    let mut number = 0;
    for of in instances {
        let module = match named.last() {
            Some(last) if last.of.module == of.module => last.module.clone(),
            _ => {
                number = 0;
                module_names.make_unique(of.snapshot.module.original().wasm().module_name())
            }
        };
        number += 1;
        named.push(Named {
            instance: format!("{module}#{number}"),
            module,
            of,
        });
    }
    named
}

/// Glue has tiny wasm-gc helpers, which must not cost the real module its live figures.
fn remove_idle_helpers(instances: &mut Vec<Named>) -> Vec<Diagnostic> {
    if !instances.iter().any(Named::has_live_figures) {
        return Vec::new();
    }
    let idle = instances.extract_if(.., |it| !it.has_live_figures() && it.of.snapshot.is_idle());
    idle.map(|it| Diagnostic::IdleInstanceLeftOut {
        instance: it.instance,
    })
    .collect()
}

/// Tells apart different modules whose files have one name.
#[derive(Default)]
struct UniqueNames {
    uses: FxHashMap<String, u32>,
}

impl UniqueNames {
    fn make_unique(&mut self, name: String) -> String {
        let uses = self.uses.entry(name.clone()).or_default();
        *uses += 1;
        match *uses {
            1 => name,
            number => format!("{name} ({number})"),
        }
    }
}
