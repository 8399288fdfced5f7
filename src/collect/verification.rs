//! Turns what the check of stores has found into a verdict and its diagnostics.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::diagnostic::{Diagnostic, StrayFrame, StraySite, Unverifiable, Verification};
use crate::instrument::Manifest;
use crate::profile::attribution::{Attribution, Place, Rules};
use crate::profile::{Profile, Run, StackId};
use crate::record::{Amount, Figures, Recorded, StoreFindings};

/// How many sites the warning names, and how many frames of each.
const SITES_SHOWN: usize = 3;
const FRAMES_SHOWN: usize = 3;

/// Figures in which each stray counts as an allocation, so that its stack can be named.
pub fn strays_as_figures(recorded: &Recorded, findings: &StoreFindings) -> Recorded {
    let mut figures = Vec::new();
    for (&context, &objects) in &findings.strays {
        let allocated = Amount { objects, bytes: 0 };
        let of_context = Figures {
            allocated,
            ..Figures::default()
        };
        figures.push((context, of_context));
    }
    Recorded {
        contexts: recorded.contexts.clone(),
        figures,
        phases: recorded.phases.clone(),
        callers: recorded.callers.clone(),
        ..Recorded::default()
    }
}

/// `name_strays` gives the profile of [`strays_as_figures`].
pub fn add_verdict(
    run: &mut Run,
    findings: &StoreFindings,
    manifest: &Manifest,
    name_strays: impl FnOnce() -> Profile,
) {
    run.checked_stores = findings.checked;
    let verification = if !findings.strays.is_empty() {
        run.verified = Some(false);
        Verification::StrayStores {
            count: findings.strays.values().sum(),
            heaviest: heaviest_sites(&name_strays()),
        }
    } else if !manifest.sees_frees {
        Verification::Unverifiable(Unverifiable::FreesUnseen)
    } else if findings.has_allocator_stored && !findings.has_seen_block {
        Verification::Unverifiable(Unverifiable::AllocatorGaveNothing)
    } else {
        run.verified = Some(true);
        return;
    };
    run.add_diagnostic(&Diagnostic::Verification(verification));
}

/// The strays of one site.
struct SiteStrays {
    count: i64,
    heaviest_stack: StackId,
    count_of_heaviest: i64,
}

fn heaviest_sites(strays: &Profile) -> Vec<StraySite> {
    let attribution = Attribution::new(strays, &Rules::default());
    let mut by_site: BTreeMap<Place, SiteStrays> = BTreeMap::new();
    for (stack, charge, values) in attribution.samples() {
        let count = values[0];
        let place = attribution.site_place(charge.site);
        let site = by_site.entry(place).or_insert(SiteStrays {
            count: 0,
            heaviest_stack: stack,
            count_of_heaviest: count,
        });
        site.count += count;
        if count > site.count_of_heaviest {
            site.heaviest_stack = stack;
            site.count_of_heaviest = count;
        }
    }
    let mut sites: Vec<_> = by_site.into_values().collect();
    sites.sort_by_key(|site| Reverse(site.count));
    let shown = sites.iter().take(SITES_SHOWN);
    shown.map(|site| describe(site, &attribution)).collect()
}

fn describe(site: &SiteStrays, attribution: &Attribution) -> StraySite {
    let mut frames = Vec::new();
    let own_frames = attribution.own_frames(site.heaviest_stack);
    for frame in own_frames.into_iter().take(FRAMES_SHOWN) {
        let place = attribution.place(frame);
        frames.push(StrayFrame {
            function: place.function.to_owned(),
            file: place.file.to_owned(),
            line: place.line,
        });
    }
    StraySite {
        count: site.count as u64,
        frames,
    }
}
