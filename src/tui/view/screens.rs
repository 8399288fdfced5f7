//! The rows of each screen.

use std::collections::{BTreeMap, BTreeSet};

use super::keys::KEYS;
use super::{Activity, Row, Screen, Top};
use crate::analysis::leaks::Report;
use crate::analysis::metric;
use crate::analysis::neighbours::Neighbours;
use crate::analysis::summary::{Summary, ViewSettings};
use crate::profile::attribution::{Attribution, Place};
use crate::profile::{INUSE_SPACE, Profile};
use crate::render::document::{Block, Column, Document, Span, Style, Table, printable, source};
use crate::render::{leaks, run, summary, terminal, units};

/// A search finds the others.
const MOST_ROWS: usize = 300;
const LINES_AROUND: u32 = 2;

struct Rows {
    rows: Vec<Row>,
    width: usize,
}

fn link(place: Place) -> Option<Screen> {
    Some(Screen::Function {
        name: place.function.to_owned(),
        file: place.file.to_owned(),
        line: place.line,
    })
}

impl Rows {
    fn gap(&mut self) {
        if self.rows.last().is_some_and(|row| !row.spans.is_empty()) {
            self.rows.push(Row::default());
        }
    }

    /// Text that is too long for one row loses its colours, but for that of its start.
    fn line(&mut self, spans: Vec<Span>) {
        let text: String = spans.iter().map(|span| printable(&span.text)).collect();
        let wrapped = textwrap::wrap(&text, self.width);
        let row = |spans| Row { spans, link: None };
        match wrapped.len() {
            0 | 1 => self.rows.push(row(spans)),
            _ => self.rows.extend(
                wrapped
                    .into_iter()
                    .map(|part| row(vec![spans[0].style.of(part)])),
            ),
        }
    }

    fn table(&mut self, table: &Table, links: impl Iterator<Item = Option<Screen>>) {
        if !table.rows.is_empty() {
            self.gap();
            let links = std::iter::once(None)
                .chain(links)
                .chain(std::iter::repeat(None));
            let rows = terminal::lay_out(table, Some(self.width))
                .into_iter()
                .zip(links);
            self.rows
                .extend(rows.map(|(spans, link)| Row { spans, link }));
        }
    }

    fn document(&mut self, document: Document) {
        for block in document.blocks {
            self.gap();
            match block {
                Block::Lines(lines) => lines.into_iter().for_each(|line| self.line(line)),
                Block::Table(table) => self.table(&table, std::iter::empty()),
                Block::Warnings(warnings) => {
                    warnings
                        .into_iter()
                        .for_each(|text| self.line(vec![Style::Bad.of("Warning: "), text.into()]));
                }
                Block::Folded(_, inner) => self.document(inner),
            }
        }
    }
}

impl Top {
    pub(super) fn screen_rows(&self, width: usize) -> Vec<Row> {
        let mut rows = Rows {
            rows: Vec::new(),
            width,
        };
        match (&self.visits[self.at].screen, &self.profile) {
            (Screen::Help, _) => {
                let keys = KEYS
                    .iter()
                    .map(|&(key, action)| vec![Style::Code.of(key), action.into()])
                    .collect();
                rows.table(
                    &Table {
                        columns: vec![Column::text("key"), Column::text("action")],
                        rows: keys,
                    },
                    std::iter::empty(),
                );
            }
            (Screen::Output, _) => {
                let text =
                    String::from_utf8_lossy(&Vec::from(self.output.clone())).replace('\t', "    ");
                let text = anstream::adapter::strip_str(&text).to_string();
                rows.rows.extend(text.lines().map(|line| Row {
                    spans: vec![line.into()],
                    link: None,
                }));
            }
            (_, None) => {}
            (Screen::Sites, Some(profile)) => self.sites(profile, &mut rows),
            (Screen::Function { name, file, .. }, Some(profile)) => {
                self.function(profile, name, file, &mut rows)
            }
            (Screen::Holders | Screen::Root(_), Some(profile)) => self.holders(profile, &mut rows),
        }
        if rows.rows.is_empty() {
            rows.line(vec![Style::Faint.of("Nothing so far.")]);
        }
        rows.rows
    }

    pub(super) fn view_settings(&self, profile: &Profile) -> ViewSettings {
        ViewSettings {
            sort: Some(profile.sample_types[self.sort()].name.clone()),
            ..self.settings.clone()
        }
    }

    fn sites(&self, profile: &Profile, rows: &mut Rows) {
        let Ok(mut summary) = Summary::new(profile, &self.view_settings(profile)) else {
            return;
        };
        let mut remarks = Document::default();
        remarks
            .blocks
            .extend(run::ending_of(profile).blocks.into_iter().skip(1));
        summary::add_remarks(&mut remarks, &summary, summary.rows.len());

        let search = self.visits[self.at].search.to_lowercase();
        let is_found = |text: &str| text.to_lowercase().contains(&search);
        summary.rows.retain(|row| {
            search.is_empty() || is_found(row.site.function) || is_found(row.site.file)
        });
        let shown = summary
            .rows
            .iter()
            .take(MOST_ROWS)
            .take_while(|row| row.values[summary.sort] != 0)
            .count();
        let places = summary.rows[..shown]
            .iter()
            .flat_map(|row| std::iter::once(&row.site).chain(&row.callers));
        let opens = summary.by.label().is_none();
        rows.table(
            &summary::table(&summary, shown),
            places.map(|&place| link(place).filter(|_| opens)),
        );
        if shown == 0 {
            rows.line(vec![Style::Faint.of(if search.is_empty() {
                "No site has this figure."
            } else {
                "Nothing is found."
            })]);
        }
        rows.document(remarks);
    }

    fn function(&self, profile: &Profile, name: &str, file: &str, rows: &mut Rows) {
        let sort = self.sort();
        let neighbours = Neighbours::new(
            &Attribution::new(profile, &self.settings.rules),
            name,
            file,
            sort,
        );
        let (word, unit) = (
            metric::word(&profile.sample_types[sort].name),
            &profile.sample_types[sort].unit,
        );
        let total = neighbours.total[sort];
        rows.line(vec![Style::Strong.of(name)]);
        rows.line(vec![
            format!("{word} in and below it: {}", units::amount(total, unit)).into(),
        ]);

        let text = self.sources.lines(file);
        let lines = if text.is_none() {
            &neighbours.lines[..]
        } else {
            &[]
        };
        for (title, list) in [
            ("called from", &neighbours.callers[..]),
            ("calls", &neighbours.callees),
            ("lines", lines),
        ] {
            let list = list.iter().take(MOST_ROWS).filter(|(place, values)| {
                values[sort] != 0 && (title != "lines" || place.line > 0)
            });
            let row = |(place, values): &(Place, Vec<i64>)| {
                let figures = [
                    units::amount(values[sort], unit),
                    units::percent(values[sort] as f64 / total as f64),
                ];
                figures
                    .into_iter()
                    .map(Span::from)
                    .chain([Style::Name.of(place.function), source(*place)])
                    .collect()
            };
            let columns = vec![
                Column::number(word),
                Column::number("share").optional(),
                Column::text(title),
                Column::text("source"),
            ];
            let links = list
                .clone()
                .map(|(place, _)| link(*place).filter(|_| title != "lines"));
            rows.table(
                &Table {
                    columns,
                    rows: list.map(row).collect(),
                },
                links,
            );
        }

        rows.gap();
        let Some(text) = text else {
            if !file.is_empty() {
                rows.line(vec![Style::Faint.of(format!(
                    "{file} is not at hand. Name its folder with --source."
                ))]);
            }
            return;
        };
        rows.line(vec![source(Place {
            file,
            ..Place::default()
        })]);
        let figures: BTreeMap<_, _> = neighbours
            .lines
            .iter()
            .map(|(place, values)| (place.line, values[sort]))
            .collect();
        let around =
            |&line: &u32| line.saturating_sub(LINES_AROUND)..=line.saturating_add(LINES_AROUND);
        let numbers: BTreeSet<_> = figures
            .keys()
            .filter(|&&line| line > 0)
            .flat_map(around)
            .collect();
        for &number in &numbers {
            let Some(line) = number
                .checked_sub(1)
                .and_then(|position| text.get(position as usize))
            else {
                continue;
            };
            let figure = figures
                .get(&number)
                .filter(|&&value| value != 0)
                .map(|&value| units::amount(value, unit));
            let style = if figure.is_some() {
                Style::Strong
            } else {
                Style::Plain
            };
            let gutter = [
                style.of(format!("{:>10}", figure.unwrap_or_default())),
                Style::Faint.of(format!("{number:>6}  ")),
            ];
            rows.rows.push(Row {
                spans: gutter.into_iter().chain([style.of(line)]).collect(),
                link: None,
            });
            if !numbers.contains(&number.saturating_add(1)) {
                rows.gap();
            }
        }
    }

    fn holders(&self, profile: &Profile, rows: &mut Rows) {
        let Ok(report) = Report::new(profile, &self.settings.rules) else {
            let reason = match self.activity {
                _ if profile.type_index(INUSE_SPACE).is_none() => {
                    "What is live is not known, since frees are not seen."
                }
                Activity::Ended => {
                    "This profile has no scan of the memory. Record it with --leaks."
                }
                Activity::Running => "Press p to pause the guest and scan its memory.",
                _ => "Scanning the guest's memory.",
            };
            return rows.line(vec![Style::Faint.of(reason)]);
        };
        if let Screen::Root(name) = &self.visits[self.at].screen {
            let holder = report.holders.iter().find(|holder| holder.name == name);
            let links = holder.iter().flat_map(|holder| {
                holder
                    .steps
                    .iter()
                    .take(MOST_ROWS)
                    .map(|step| link(step.site))
            });
            let table = leaks::holders_table(
                holder.map(std::slice::from_ref).unwrap_or_default(),
                1,
                MOST_ROWS,
            );
            return rows.table(&table, std::iter::once(None).chain(links));
        }
        let roots = report
            .holders
            .iter()
            .take(MOST_ROWS)
            .map(|holder| Some(Screen::Root(holder.name.to_owned())));
        rows.table(&leaks::holders_table(&report.holders, MOST_ROWS, 0), roots);
        rows.table(
            &leaks::sites_table(&report, MOST_ROWS),
            report.rows.iter().take(MOST_ROWS).map(|row| link(row.site)),
        );
        let mut classes = Document::default();
        leaks::classes(&mut classes, &report);
        rows.document(classes);
    }
}
