//! Targets that end in a view: a function's name, and a whole profile.

use std::io;

use crate::analysis::diff::Diff;
use crate::analysis::holding::Derived;
use crate::analysis::interactive::InteractiveReport;
use crate::analysis::leaks::LeakReport;
use crate::analysis::memory::MemoryMap;
use crate::analysis::overview::Overview;
use crate::analysis::stacks::{FrameDetail, MergedStacks};
use crate::analysis::summary::Summary;
use crate::analysis::timeline::Timeline;
use crate::analysis::{Grouping, ViewSettings, advice};
use crate::profile::attribution::Rules;
use crate::profile::{
    ALLOC_SPACE, EMPTY_STACK, Function, Line, Location, NO_LABELS, Profile, Sample, SampleType,
    decode,
};
use crate::render::{self, Document, export, markdown, terminal};
use crate::symbols::{Sources, demangle};

/// Few enough that tables have a remainder.
const ROWS: usize = 5;
const ALL_ROWS: usize = usize::MAX;
const GROUPINGS: [Grouping; 6] = [
    Grouping::Test,
    Grouping::Line,
    Grouping::Stack,
    Grouping::Phase,
    Grouping::Type,
    Grouping::Package,
];

/// Takes the bytes for a function's symbol, which is demangled, shortened and compared.
pub fn names(bytes: &[u8]) {
    let profile = profile_of_one_function(String::from_utf8_lossy(bytes).into_owned());
    let summary = Summary::with_defaults(&profile);
    let document = render::summary::document(&Overview::new(&summary, 1));
    write_for_terminal(&document, 30);
    Diff::new(&profile, &profile, &ViewSettings::default()).unwrap();
}

fn profile_of_one_function(symbol: String) -> Profile {
    let mut profile = Profile::new(vec![SampleType::new(ALLOC_SPACE, "bytes")], 0);
    let function = profile.push_function(Function {
        name: demangle(&symbol).into_owned(),
        symbol,
        file: String::new(),
    });
    let location = profile.push_location(Location {
        address: 0,
        lines: vec![Line::anywhere_in(function)],
    });
    let sample = Sample {
        stack: profile.push_stack(EMPTY_STACK, location),
        labels: NO_LABELS,
    };
    profile.push_sample(sample, &[1]);
    profile
}

/// Takes the bytes for a pprof file.
pub fn profile(bytes: &[u8]) {
    let Ok(profile) = decode(bytes) else {
        return;
    };
    show(&profile);
    if let Some(first) = profile.marks().first()
        && let Ok(at_mark) = profile.at_mark(&first.title)
    {
        show(&at_mark);
    }
}

/// Puts a profile through every view.
pub fn show(profile: &Profile) {
    for by in GROUPINGS {
        show_rankings(profile, &ViewSettings::default().grouped_by(by));
    }
    show_memory(profile);
    if let Ok(report) = LeakReport::new(profile, &Rules::default()) {
        write(&render::leaks::document(&report, ROWS));
        render::leaks::json(&report, ALL_ROWS);
    }
    let settings = ViewSettings::default();
    let report = InteractiveReport::new(profile, Some(profile), &settings, &Sources::default());
    render::page::write(&report.unwrap(), None, &mut io::sink()).unwrap();
    export_all(profile);
}

fn show_rankings(profile: &Profile, settings: &ViewSettings) {
    let summary = Summary::new(profile, settings).unwrap();
    write(&render::summary::document(&Overview::new(&summary, ROWS)));
    let advice = advice::for_samples_of(&summary);
    let memory = MemoryMap::new(&summary.attribution).ok();
    let json = render::summary::json(&summary, &advice, memory.as_ref(), ALL_ROWS);
    render::json::write(&json, &mut io::sink()).unwrap();
    let diff = Diff::new(profile, profile, settings).unwrap();
    write(&render::diff::folded_document(&diff, ROWS));
}

/// A profile may lack the figures for either view.
fn show_memory(profile: &Profile) {
    let by_maximum = ViewSettings::default().sorted_by(Derived::Max.word());
    let Ok(summary) = Summary::new(profile, &by_maximum) else {
        return;
    };
    let overview = Overview::new(&summary, ROWS);
    write(&render::summary::document(&overview));
    if let Ok(map) = MemoryMap::new(&summary.attribution) {
        write(&render::summary::memory_document(&overview, &map));
    }
}

fn export_all(profile: &Profile) {
    let by_function = MergedStacks::new(profile, &Rules::default(), FrameDetail::Function);
    export::folded(&by_function, 0, &mut io::sink()).unwrap();
    let by_line = MergedStacks::new(profile, &Rules::default(), FrameDetail::Line);
    // These two may refuse a profile.
    if let Ok(file) = export::speedscope(&by_line, &[0]) {
        render::json::write_compact(&file, &mut io::sink()).unwrap();
    }
    if let Ok(file) = export::dhat(&by_line) {
        render::json::write_compact(&file, &mut io::sink()).unwrap();
    }
    render::trace::chrome(&Timeline::new(profile));
}

fn write(document: &Document) {
    write_for_terminal(document, 40);
    markdown::write(document);
}

fn write_for_terminal(document: &Document, width: usize) {
    let options = terminal::Options {
        width: Some(width),
        shows_warnings: true,
    };
    terminal::write(document, options);
}
