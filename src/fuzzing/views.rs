//! Targets that end in a view: a function's name, and a whole profile.

use crate::analysis::diff::Diff;
use crate::analysis::leaks::Report;
use crate::analysis::summary::{Grouping, Summary, ViewSettings};
use crate::profile::attribution::{Attribution, Rules};
use crate::profile::{self, Function as Named, Profile};
use crate::render::page::{self, Page};
use crate::render::{self, markdown, terminal};
use crate::symbols::{Sources, demangle};

pub fn names(bytes: &[u8]) {
    let symbol = String::from_utf8_lossy(bytes).into_owned();
    let mut profile = Profile::new(vec![profile::SampleType::new("alloc_space", "bytes")], 0);
    profile.functions.push(Named {
        name: demangle(&symbol).into_owned(),
        symbol,
        file: String::new(),
    });
    profile.locations.push(profile::Location {
        address: 0,
        lines: vec![profile::Line {
            function: profile::FunctionId(0),
            line: 0,
        }],
    });
    let stack = profile.push_stack(profile::EMPTY_STACK, profile::LocationId(0));
    (profile.samples, profile.values) = (
        vec![profile::Sample {
            stack,
            labels: profile::NO_LABELS,
        }],
        vec![1],
    );
    let summary = Summary::new(&profile, &ViewSettings::default()).unwrap();
    terminal::write(
        &render::summary::document(&summary, 1),
        terminal::Page {
            width: Some(30),
            shows_warnings: true,
        },
    );
    Diff::new(&profile, &profile, &ViewSettings::default()).unwrap();
}

pub fn profile(bytes: &[u8]) {
    if let Ok(profile) = profile::decode(bytes) {
        show(&profile);
        profile
            .marks()
            .first()
            .and_then(|first| profile.at_mark(&first.title).ok())
            .inspect(show);
    }
}

/// Puts a profile through every view.
pub fn show(profile: &Profile) {
    let mut documents = Vec::new();
    for by in [Grouping::Line, Grouping::Stack, Grouping::Phase] {
        let settings = ViewSettings {
            by,
            ..ViewSettings::default()
        };
        let (summary, diff) = (
            Summary::new(profile, &settings).unwrap(),
            Diff::new(profile, profile, &settings).unwrap(),
        );
        documents.extend([
            render::summary::document(&summary, 5),
            render::diff::document(&diff, 5, true),
        ]);
        render::summary::json(&summary, None);
    }
    if let Ok(report) = Report::new(profile, &Rules::default()) {
        documents.push(render::leaks::document(&report, 5));
        render::leaks::json(&report, None);
    }
    for document in &documents {
        terminal::write(
            document,
            terminal::Page {
                width: Some(40),
                shows_warnings: true,
            },
        );
        markdown::write(document);
    }
    page::write(&Page {
        profile,
        before: Some(profile),
        settings: &ViewSettings::default(),
        sources: &Sources::default(),
    })
    .unwrap();
    let attribution = Attribution::new(profile, &Rules::default());
    render::export::folded(&attribution, 0);
    _ = (
        render::export::speedscope(&attribution, &[0]),
        render::export::dhat(&attribution),
        render::trace::chrome(profile),
    );
}
