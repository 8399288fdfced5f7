//! What the page is given. `types.d.ts` describes it for the scripts.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::documents;
use crate::analysis::interactive::{
    CallTree, Comparison, Excerpt, InteractiveReport, MarkedSamples, NodeId, SampleColumns, Site,
    SiteIndex,
};
use crate::analysis::metric;
use crate::profile::{Labels, Profile, SampleType};
use crate::render::json::Streamed;
use crate::render::{diff, leaks, names, printable, run, source, summary};

/// The most entries that a table of the leak report or of the callers has.
const LEAK_ROWS: usize = 50;
/// Stands for a sample that has no library function to keep.
const NO_LEAF: i64 = -1;

/// The lists here have an entry for each sample or node, of which there may be millions.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Data<Parents, Functions, Samples, Marks> {
    #[serde(flatten)]
    short_parts: Value,
    parents: Parents,
    node_functions: Functions,
    samples: Samples,
    before: Option<Samples>,
    marks: Marks,
}

#[derive(Serialize)]
struct Columns<'a, Leaves, Labels> {
    nodes: &'a [NodeId],
    sites: &'a [SiteIndex],
    leaves: Leaves,
    labels: Labels,
    values: &'a [Vec<i64>],
}

pub fn data(report: &InteractiveReport) -> impl Serialize {
    let profile = report.summary.profile;
    let comparison = report.comparison.as_ref();
    let mut heading = run::ending_of(profile);
    if let Some(comparison) = comparison {
        heading.append(diff::heading(&comparison.diff));
    }
    let totals = summary::totals(&report.summary, report.summary.rows.len());
    let findings = report
        .leaks
        .as_ref()
        .map(|leaks| leaks::findings(leaks, LEAK_ROWS));
    let callers = report.callers.as_ref();
    let callers = callers.map(|callers| summary::callers(callers, LEAK_ROWS));
    let nodes = &report.tree.nodes;
    let short_parts = json!({
        "title": printable(&profile.program.name),
        "heading": documents::blocks(&heading),
        "totals": documents::lines(&totals),
        "remarks": documents::blocks(&summary::remarks(&report.remarks)),
        "leaks": findings.as_ref().map(documents::blocks),
        "callers": callers.as_ref().map(documents::blocks),
        "metrics": list(&report.sample_types, metric),
        "firstMetric": report.first_metric,
        "functions": functions(&report.tree),
        "labelSets": list(&profile.label_sets, label_set),
        "changes": comparison.map(changes),
        "timeline": timeline(profile),
        "sizes": size_classes(profile),
        "sources": sources(&report.excerpts),
        "sites": list(&report.sites, site),
    });
    Data {
        short_parts,
        parents: Streamed(move || nodes.iter().map(|node| node.parent)),
        node_functions: Streamed(move || nodes.iter().map(|node| node.function.0)),
        samples: samples(&report.samples),
        before: comparison.map(|comparison| samples(&comparison.earlier_samples)),
        marks: Streamed(move || report.marks.iter().map(mark)),
    }
}

fn list<T>(items: &[T], to_json: impl Fn(&T) -> Value) -> Value {
    items.iter().map(to_json).collect()
}

fn metric(sample_type: &SampleType) -> Value {
    json!({
        "name": sample_type.name,
        "word": metric::word(&sample_type.name),
        "unit": sample_type.unit,
    })
}

fn functions(tree: &CallTree) -> Value {
    list(&tree.functions, |function| {
        let name = printable(function.name);
        json!([name, names::short(&name), function.is_own])
    })
}

fn label_set(labels: &Labels) -> Value {
    let mut object = Map::new();
    for (key, value) in labels {
        object.insert(key.clone(), printable(value).into());
    }
    Value::Object(object)
}

fn samples(columns: &SampleColumns) -> impl Serialize {
    let leaves = move || {
        let leaves = columns.leaves.iter();
        leaves.map(|leaf| leaf.map_or(NO_LEAF, |function| function.0.into()))
    };
    Columns {
        nodes: &columns.nodes,
        sites: &columns.sites,
        leaves: Streamed(leaves),
        labels: Streamed(move || columns.labels.iter().map(|set| set.index())),
        values: &columns.values,
    }
}

fn changes(comparison: &Comparison) -> Value {
    let rows = comparison.diff.rows.iter().zip(&comparison.row_sites);
    rows.map(|(row, site)| {
        let change = &row.change;
        json!({"site": site, "before": change.before, "after": change.after})
    })
    .collect()
}

fn mark(marked: &MarkedSamples) -> Value {
    let live = marked
        .live
        .as_ref()
        .map(|samples| list(samples, |sample| json!([sample.position, sample.bytes])));
    json!({
        "name": printable(&marked.mark.name),
        "title": printable(&marked.title),
        "micros": marked.mark.micros,
        "live": live,
    })
}

fn timeline(profile: &Profile) -> Value {
    let moments = profile.run.iter().flat_map(|run| &run.timeline);
    moments
        .map(|at| json!([at.micros, at.live, at.highest, at.linear_memory]))
        .collect()
}

fn size_classes(profile: &Profile) -> Value {
    let classes = profile.run.iter().flat_map(|run| &run.sizes);
    classes
        .map(|class| json!([class.objects, class.bytes]))
        .collect()
}

/// By file and then by line number.
fn sources(excerpts: &[Excerpt]) -> Value {
    let mut files = Map::new();
    for excerpt in excerpts {
        let mut lines = Map::new();
        for line in &excerpt.lines {
            lines.insert(line.number.to_string(), printable(&line.text).into());
        }
        files.insert(excerpt.file.to_owned(), Value::Object(lines));
    }
    Value::Object(files)
}

fn site(&Site { place, module }: &Site) -> Value {
    let name = printable(place.function);
    json!({
        "name": name,
        "short": names::without_arguments(&name),
        "file": place.file,
        "line": place.line,
        "source": printable(&source(place).text),
        "module": module.map(printable),
    })
}
