//! The tables of sites and of other groups, for the page.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::analysis::Grouping;
use crate::analysis::holding::Derived;
use crate::analysis::interactive::{Excerpts, FileVersion, Row, RowId, SourceState, Table};
use crate::render::grouping::{name_column, row_noun};
use crate::render::json::Streamed;
use crate::render::{holding, names, printable, source, source_notes};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TableData<'a, Rows> {
    noun: &'static str,
    name_title: &'static str,
    rows: Rows,
    after: &'a [RowId],
    before: &'a [RowId],
}

/// A page may have a hundred thousand, so what is empty is left out.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RowData {
    name: String,
    short: String,
    /// The end of `short`, which says most.
    tail: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    source: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    module: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    excerpt: Option<(String, u32)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source_note: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    facts: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    tag: Option<&'static str>,
}

pub fn table<'a>((table, states): (&'a Table, &'a Vec<SourceState>)) -> impl Serialize {
    let rows = move || table.rows.iter().zip(states);
    TableData {
        noun: row_noun(table.by),
        name_title: name_column(table.by).0,
        rows: Streamed(move || rows().map(move |(it, &state)| row(it, table.by, state))),
        after: &table.row_of_sample,
        before: &table.row_of_earlier_sample,
    }
}

fn row(row: &Row, by: Grouping, state: SourceState) -> RowData {
    let place = row.place;
    let name = printable(place.function).into_owned();
    let is_shown = matches!(state, SourceState::Shown(_));
    let (short, tail) = if by.has_names_as_rows() {
        (name.clone(), name.clone())
    } else {
        (names::without_arguments(&name), names::short(&name))
    };
    RowData {
        tail: if short.ends_with(&tail) {
            tail
        } else {
            short.clone()
        },
        short,
        name,
        source: printable(&source(place).text).into_owned(),
        module: row.module.map(|module| printable(module).into_owned()),
        excerpt: is_shown.then(|| (source_key(FileVersion::of(row)), place.line)),
        source_note: source_note(state, by),
        facts: facts(row),
        tag: match (row.is_gone, row.is_new) {
            (true, _) => Some("gone"),
            (_, true) => Some("new"),
            _ => None,
        },
    }
}

fn source_note(state: SourceState, by: Grouping) -> Option<String> {
    match state {
        SourceState::NoLine if by != Grouping::Line => None,
        SourceState::NoLine => Some("The module has no source line for it.".to_owned()),
        SourceState::NotWanted => Some("The page was made with --no-source.".to_owned()),
        SourceState::NotFound => Some(source_notes::not_found("The file")),
        SourceState::Changed => Some(source_notes::changed("The file")),
        SourceState::Shown(doubt) => doubt.map(|it| source_notes::doubt(it).to_owned()),
    }
}

/// The figures of a whole run that do not add up, and so are in no column.
fn facts(row: &Row) -> String {
    let mut facts = Vec::new();
    if let Some(via) = row.via {
        facts.push(format!("via {}", printable(&names::short(via))));
    }
    for (derived, words) in [
        (Derived::Max, "most held at once"),
        (
            Derived::Lifetime,
            "mean lifetime, in bytes allocated meanwhile",
        ),
    ] {
        let figure = row.holding.map(|it| holding::figure(derived, &it));
        if let Some(figure) = figure.filter(|it| !it.is_empty()) {
            facts.push(format!("{words}: {figure}"));
        }
    }
    facts.join(" · ")
}

/// By file and then by line number.
pub fn sources(excerpts: &Excerpts) -> Value {
    let mut files = Map::new();
    for (&version, numbered) in &excerpts.lines {
        let mut lines = Map::new();
        for (number, text) in numbered {
            lines.insert(number.to_string(), printable(text).into());
        }
        files.insert(source_key(version), Value::Object(lines));
    }
    Value::Object(files)
}

fn source_key(FileVersion { file, is_earlier }: FileVersion) -> String {
    let side = if is_earlier { "before" } else { "after" };
    format!("{side} {file}")
}
