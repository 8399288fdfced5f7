//! Tests that hold the direction in which the source depends on itself.

mod references;

use std::collections::{BTreeMap, BTreeSet};

use references::{Reference, references};

/// The stages, first to last, each with the earlier ones that it may use.
const STAGES: &[(&str, &[&str])] = &[
    ("wire", &[]),
    ("module", &[]),
    ("interpreter", &["module"]),
    ("toolchain", &["module"]),
    ("symbols", &["module", "toolchain"]),
    (
        "instrument",
        &["wire", "module", "interpreter", "toolchain", "symbols"],
    ),
    ("hosts", &["wire", "module", "toolchain", "instrument"]),
    (
        "inspect",
        &["module", "toolchain", "symbols", "instrument", "hosts"],
    ),
    ("cargo", &[]),
    ("record", &["wire"]),
    ("profile", &["toolchain", "symbols"]),
    (
        "scan",
        &[
            "wire",
            "module",
            "toolchain",
            "symbols",
            "instrument",
            "record",
            "profile",
        ],
    ),
    (
        "collect",
        &[
            "wire",
            "module",
            "toolchain",
            "symbols",
            "instrument",
            "hosts",
            "record",
            "profile",
            "scan",
        ],
    ),
    (
        "session",
        &[
            "wire",
            "module",
            "toolchain",
            "symbols",
            "instrument",
            "hosts",
            "profile",
            "scan",
            "collect",
        ],
    ),
    ("analysis", &["toolchain", "symbols", "profile"]),
    ("render", &["symbols", "inspect", "profile", "analysis"]),
    ("monitor", &["profile", "collect", "analysis"]),
    (
        "tui",
        &[
            "symbols", "hosts", "profile", "collect", "analysis", "render", "monitor",
        ],
    ),
];

/// Any stage may use these, and they use no stage.
const SUPPORT: &[&str] = &["bundle", "cache", "diagnostic", "files", "quantity", "sync"];

/// These may use any stage, and no stage uses them.
const ENTRY_POINTS: &[&str] = &["api", "cli", "equivalence", "fuzzing", "structure"];

/// The stages that may name one host. The others may use only what all hosts have in common.
const KNOW_THEIR_HOST: &[&str] = &["hosts", "inspect", "session"];

/// What all hosts have in common, beside the types that `hosts/mod.rs` itself defines.
const COMMON_TO_HOSTS: &[&str] = &["command", "console", "exit"];

fn is_allowed(reference: &Reference) -> bool {
    let (from, to) = (reference.from[0].as_str(), reference.to[0].as_str());
    if from == to || ENTRY_POINTS.contains(&from) || SUPPORT.contains(&to) {
        return true;
    }
    let is_common = |part: &String| {
        COMMON_TO_HOSTS.contains(&part.as_str()) || part.starts_with(char::is_uppercase)
    };
    let names_a_host = to == "hosts" && !reference.to.get(1).is_none_or(is_common);
    if names_a_host && !KNOW_THEIR_HOST.contains(&from) {
        return false;
    }
    STAGES
        .iter()
        .any(|(stage, may_use)| *stage == from && may_use.contains(&to))
}

#[test]
fn each_stage_uses_only_the_earlier_ones_that_it_is_allowed() {
    for (position, (stage, may_use)) in STAGES.iter().enumerate() {
        for used in *may_use {
            let is_earlier = STAGES[..position]
                .iter()
                .any(|(earlier, _)| earlier == used);
            assert!(
                is_earlier,
                "{stage} may use {used}, which does not come before it"
            );
        }
    }
    let against_the_flow: Vec<_> = references()
        .into_iter()
        .filter(|reference| !is_allowed(reference))
        .map(|reference| reference.to_string())
        .collect();
    assert!(against_the_flow.is_empty(), "{against_the_flow:#?}");
}

#[test]
fn no_modules_of_one_folder_use_each_other_in_a_circle() {
    let mut uses = BTreeMap::<String, BTreeSet<String>>::new();
    for (from, to) in references().iter().filter_map(Reference::between_siblings) {
        uses.entry(from).or_default().insert(to);
    }
    assert!(
        uses["record::recorder"].contains("record::heap"),
        "the source was not understood"
    );

    // What is left, once no more modules can be taken from either end of a chain, is in a circle.
    loop {
        let before = uses.clone();
        for used in uses.values_mut() {
            used.retain(|module| before.contains_key(module));
        }
        uses.retain(|module, used| {
            !used.is_empty() && before.values().any(|by| by.contains(module))
        });
        if uses == before {
            break;
        }
    }
    assert!(uses.is_empty(), "{uses:#?}");
}
