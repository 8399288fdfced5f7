//! What the page is given. `types.d.ts` describes it for the scripts.

use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::FxHashMap;
use serde_json::{Map, Value, json};

use crate::analysis::call_tree::CallTree;
use crate::analysis::diff::Diff;
use crate::analysis::leaks::Report;
use crate::analysis::metric;
use crate::analysis::summary::{Grouping, Summary, ViewSettings};
use crate::profile::attribution::{Attribution, Place};
use crate::profile::{INUSE_SPACE, Profile, SampleType};
use crate::render::document::{Block, Document, Span, printable, source};
use crate::render::{diff, leaks, names, run, summary};
use crate::symbols::Sources;

/// What was live at later marks is left to `summary --at`.
const MARKS_WITH_STACKS: usize = 50;
const LEAK_ROWS: usize = 50;
const LINES_AROUND: usize = 5;
const LONGEST_LINE: usize = 200;

pub struct Page<'a> {
    pub profile: &'a Profile,
    /// What to compare it with.
    pub before: Option<&'a Profile>,
    pub settings: &'a ViewSettings,
    pub sources: &'a Sources,
}

impl Page<'_> {
    pub fn data(&self) -> Result<Value> {
        let Self {
            profile, settings, ..
        } = *self;
        let summary = Summary::new(
            profile,
            &ViewSettings {
                by: Grouping::Line,
                ..settings.clone()
            },
        )?;
        let by_function = ViewSettings {
            by: Grouping::Function,
            ..settings.clone()
        };
        let diff = self
            .before
            .map(|before| Diff::new(before, profile, &by_function))
            .transpose()?;
        let types = diff
            .as_ref()
            .map_or(&profile.sample_types, |diff| &diff.sample_types);

        let (mut heading, mut remarks) = (run::ending_of(profile), Document::default());
        heading
            .blocks
            .extend(diff.iter().flat_map(|diff| diff::heading(diff).blocks));
        summary::add_remarks(&mut remarks, &summary, summary.rows.len());
        let leaks = Report::new(profile, &settings.rules)
            .ok()
            .map(|report| leaks::findings(&report, LEAK_ROWS));

        let (mut tree, attribution) = (
            CallTree::new(diff.is_some()),
            Attribution::new(profile, &settings.rules),
        );
        let mut sites = Sites::default();
        let samples = samples(&attribution, types, &mut tree, &mut sites);
        let before = self
            .before
            .map(|before| Attribution::new(before, &settings.rules));
        let before =
            before.map(|before| self::samples(&before, types, &mut tree, &mut Sites::default()));
        let changes = diff.as_ref().map(|diff| {
            let rows = diff.rows.iter().map(|row| {
                json!({"site": sites.number(row.site, None), "before": row.change.before, "after": row.change.after})
            });
            rows.collect::<Value>()
        });

        let metric = |each: &SampleType| json!({"name": each.name, "word": metric::word(&each.name), "unit": each.unit});
        let functions = tree.functions.iter().map(|function| {
            let name = printable(function.place.function);
            json!([name, names::short(&name), function.is_own])
        });
        let labels = profile.label_sets.iter().map(|set| {
            set.iter()
                .map(|(key, value)| (key.clone(), printable(value).into()))
                .collect::<Map<_, _>>()
        });
        let facts = profile.run.clone().unwrap_or_default();
        let timeline = facts
            .timeline
            .iter()
            .map(|at| json!([at.micros, at.live, at.highest, at.linear_memory]));
        Ok(json!({
            "title": printable(&profile.program.name),
            "heading": document(&heading),
            "totals": summary::totals(&summary).iter().map(|line| spans(line)).collect::<Value>(),
            "remarks": document(&remarks),
            "leaks": leaks.as_ref().map(document),
            "metrics": types.iter().map(metric).collect::<Value>(),
            "firstMetric": diff.as_ref().map_or(summary.sort, |diff| diff.sort),
            "functions": functions.collect::<Value>(),
            "parents": tree.nodes.iter().map(|node| node.0).collect::<Value>(),
            "nodeFunctions": tree.nodes.iter().map(|node| node.1).collect::<Value>(),
            "labelSets": labels.collect::<Value>(),
            "samples": samples,
            "before": before,
            "changes": changes,
            "marks": marks(&attribution),
            "timeline": timeline.collect::<Value>(),
            "sizes": facts.sizes.iter().map(|class| json!([class.objects, class.bytes])).collect::<Value>(),
            "sources": sites.excerpts(self.sources),
            "sites": sites.into_json(),
        }))
    }
}

#[derive(Default)]
struct Sites<'a> {
    /// Each with its module, where there are several.
    list: Vec<(Place<'a>, Option<&'a str>)>,
    numbers: FxHashMap<(Place<'a>, Option<&'a str>), usize>,
}

impl<'a> Sites<'a> {
    fn number(&mut self, place: Place<'a>, module: Option<&'a str>) -> usize {
        *self.numbers.entry((place, module)).or_insert_with(|| {
            self.list.push((place, module));
            self.list.len() - 1
        })
    }

    /// By file and line number, the lines around each site.
    fn excerpts(&self, sources: &Sources) -> Value {
        let mut wanted = BTreeMap::<_, Vec<_>>::new();
        for (place, _) in self.list.iter().filter(|(place, _)| place.line > 0) {
            wanted
                .entry(place.file)
                .or_default()
                .push(place.line as usize);
        }
        let excerpt = |(file, sites): (&str, Vec<usize>)| {
            let text = sources.lines(file)?;
            let numbers = sites
                .into_iter()
                .flat_map(|line| line.saturating_sub(LINES_AROUND)..=line + LINES_AROUND);
            let lines = numbers.filter_map(|number| {
                let line: String = text
                    .get(number.checked_sub(1)?)?
                    .chars()
                    .take(LONGEST_LINE)
                    .collect();
                Some((number.to_string(), printable(&line).into()))
            });
            Some((file.to_owned(), Value::Object(lines.collect())))
        };
        Value::Object(wanted.into_iter().filter_map(excerpt).collect())
    }

    fn into_json(self) -> Value {
        let site = |(place, module): (Place, Option<&str>)| {
            let (name, source) = (printable(place.function), source(place).text);
            let (short, source) = (names::without_arguments(&name), printable(&source));
            json!({"name": name, "short": short, "file": place.file, "line": place.line, "source": source, "module": module.map(printable)})
        };
        self.list.into_iter().map(site).collect()
    }
}

/// In columns, which is several times smaller than in rows.
fn samples<'a>(
    attribution: &Attribution<'a>,
    types: &[SampleType],
    tree: &mut CallTree<'a>,
    sites: &mut Sites<'a>,
) -> Value {
    let (profile, graft) = (attribution.profile, &mut CallTree::graft(attribution));
    let positions: Vec<_> = types
        .iter()
        .filter_map(|each| profile.type_index(&each.name))
        .collect();
    let [mut nodes, mut site_numbers, mut leaves, mut labels] = <[Vec<Value>; 4]>::default();
    let (mut columns, module_key) = (
        vec![Vec::new(); positions.len()],
        attribution
            .profile
            .has_several_modules()
            .then_some(crate::profile::MODULE_LABEL),
    );
    for (stack, charge, values) in attribution.samples() {
        nodes.push(tree.node(attribution, graft, stack).into());
        let module = module_key.and_then(|key| profile.label(charge.labels, key));
        site_numbers.push(
            sites
                .number(attribution.site_place(charge.site), module)
                .into(),
        );
        // The one library frame that stays when the others are hidden.
        let leaf = if charge.is_own() {
            charge.via.map(Some)
        } else {
            Some(charge.site.map(|site| site.function))
        };
        leaves.push(
            leaf.map_or(-1, |function| {
                i64::from(tree.function(attribution, graft, function))
            })
            .into(),
        );
        labels.push(charge.labels.0.into());
        columns
            .iter_mut()
            .zip(&positions)
            .for_each(|(column, &position)| column.push(values[position]));
    }
    json!({"nodes": nodes, "sites": site_numbers, "leaves": leaves, "labels": labels, "values": columns})
}

fn marks(attribution: &Attribution) -> Value {
    let profile = attribution.profile;
    // The page has only the samples that pass the filters.
    let mut shown = 0..;
    let passes = |sample| attribution.passes_filters(crate::profile::SampleId(sample));
    let positions: Vec<Option<u32>> = (0..profile.samples.len() as u32)
        .map(|sample| passes(sample).then(|| shown.next()).flatten())
        .collect();
    let has_live = profile.type_index(INUSE_SPACE).is_some();
    let marks = profile.marks().into_iter().enumerate().map(|(number, crate::profile::TitledMark { title, mark })| {
        let entries = mark.samples.iter().zip(&mark.bytes);
        let live = entries.filter_map(|(&sample, bytes)| Some(json!([positions[sample as usize]?, bytes])));
        let live = (has_live && number < MARKS_WITH_STACKS && !mark.name.is_empty()).then(|| live.collect::<Value>());
        json!({"name": printable(&mark.name), "title": printable(&title), "micros": mark.micros, "live": live})
    });
    marks.collect()
}

fn spans(spans: &[Span]) -> Value {
    spans
        .iter()
        .map(|span| {
            json!([
                format!("{:?}", span.style).to_lowercase(),
                printable(&span.text)
            ])
        })
        .collect()
}

fn document(document: &Document) -> Value {
    let block = |block: &Block| match block {
        Block::Lines(lines) => {
            json!({"lines": lines.iter().map(|line| spans(line)).collect::<Value>()})
        }
        Block::Warnings(warnings) => {
            json!({"warnings": warnings.iter().map(|text| printable(text)).collect::<Value>()})
        }
        Block::Folded(_, inner) => json!({"blocks": self::document(inner)}),
        Block::Table(table) => {
            let used = table.used_columns();
            let columns = used
                .iter()
                .map(|&at| json!([table.columns[at].title, table.columns[at].is_number]));
            let rows = table
                .rows
                .iter()
                .map(|row| spans(&used.iter().map(|&at| row[at].clone()).collect::<Vec<_>>()));
            json!({"columns": columns.collect::<Value>(), "rows": rows.collect::<Value>()})
        }
    };
    document.blocks.iter().map(block).collect()
}
