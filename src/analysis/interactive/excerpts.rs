//! The source lines around a report's sites.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::sites::Site;
use crate::symbols::Sources;

const LINES_AROUND: usize = 5;
/// In characters.
const LONGEST_LINE: usize = 200;

pub struct SourceLine {
    /// From 1.
    pub number: usize,
    pub text: String,
}

/// The lines of one file that are near a site.
pub struct Excerpt<'a> {
    pub file: &'a str,
    pub lines: Vec<SourceLine>,
}

/// An excerpt of each file that has a site and can be read, in the order of their paths.
pub fn around<'a>(sites: &[Site<'a>], sources: &Sources) -> Vec<Excerpt<'a>> {
    let mut site_lines_by_file = BTreeMap::<&str, Vec<usize>>::new();
    for Site { place, .. } in sites {
        if place.line > 0 {
            let site_lines = site_lines_by_file.entry(place.file).or_default();
            site_lines.push(place.line as usize);
        }
    }
    let mut excerpts = Vec::new();
    for (file, site_lines) in site_lines_by_file {
        if let Some(text) = sources.lines(file) {
            let lines = lines_near(&site_lines, &text);
            excerpts.push(Excerpt { file, lines });
        }
    }
    excerpts
}

fn lines_near(site_lines: &[usize], text: &[String]) -> Vec<SourceLine> {
    let mut seen = FxHashSet::default();
    let mut lines = Vec::new();
    for site_line in site_lines {
        let first = site_line.saturating_sub(LINES_AROUND).max(1);
        let last = (site_line + LINES_AROUND).min(text.len());
        for number in first..=last {
            if seen.insert(number) {
                let text = text[number - 1].chars().take(LONGEST_LINE).collect();
                lines.push(SourceLine { number, text });
            }
        }
    }
    lines
}
