//! What the page is given. `types.d.ts` describes it for the scripts.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{findings, tables};
use crate::analysis::interactive::{
    Bands, CallTree, InteractiveReport, MarkedSamples, NodeId, SampleColumns,
};
use crate::analysis::metric;
use crate::profile::{Labels, Profile, SampleType};
use crate::render::json::Streamed;
use crate::render::{names, printable};

/// Stands for a sample that has no library function to keep.
const NO_LEAF: i64 = -1;

/// The lists here have an entry for each sample or node, of which there may be millions.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Data<Parents, Functions, Lines, Samples, Tables, Marks> {
    #[serde(flatten)]
    findings: Value,
    #[serde(flatten)]
    short_parts: Value,
    parents: Parents,
    node_functions: Functions,
    node_lines: Lines,
    samples: Samples,
    before: Option<Samples>,
    tables: Tables,
    marks: Marks,
}

#[derive(Serialize)]
struct Columns<'a, Leaves, Labels> {
    nodes: &'a [NodeId],
    leaves: Leaves,
    labels: Labels,
    values: &'a [Vec<i64>],
}

pub fn data(report: &InteractiveReport, inputs: Option<[&str; 2]>) -> impl Serialize {
    let profile = report.summary.profile;
    let comparison = report.comparison.as_ref();
    let nodes = &report.tree.nodes;
    let short_parts = json!({
        "title": printable(&profile.program.name),
        "metrics": list(&report.sample_types, metric),
        "firstMetric": report.first_metric,
        "functions": functions(&report.tree),
        "labelSets": list(&profile.label_sets, label_set),
        "timeline": timeline(profile),
        "sizes": size_classes(profile),
        "bands": bands(&report.bands),
        "sources": tables::sources(&report.excerpts),
    });
    Data {
        findings: findings::all(report, inputs),
        short_parts,
        parents: Streamed(move || nodes.iter().map(|node| node.parent)),
        node_functions: Streamed(move || nodes.iter().map(|node| node.function.0)),
        node_lines: Streamed(move || nodes.iter().map(|node| node.line)),
        samples: samples(&report.samples),
        before: comparison.map(|comparison| samples(&comparison.earlier_samples)),
        tables: Streamed(move || {
            report
                .tables
                .iter()
                .zip(&report.excerpts.states)
                .map(tables::table)
        }),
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
        let (short, file) = (names::short(&name), printable(function.file));
        json!([name, short, file, function.is_own, function.language])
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
        leaves: Streamed(leaves),
        labels: Streamed(move || columns.labels.iter().map(|set| set.index())),
        values: &columns.values,
    }
}

fn bands(bands: &Bands) -> Value {
    let sites = list(
        &bands.bands,
        |band| json!({"row": band.row, "bytes": band.bytes}),
    );
    json!({"micros": bands.micros, "sites": sites})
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
