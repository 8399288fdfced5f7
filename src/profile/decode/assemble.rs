//! Joins a file's samples with its tables, and checks that every reference leads somewhere.

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashMap;

use super::limits::Limit;
use super::samples::{SampleReader, UnresolvedLabel};
use crate::profile::{
    Function, FunctionId, Holdings, LabelSetId, Labels, Line, Location, LocationId, Period,
    Profile, Program, SUM_LIMIT, SampleType, proto,
};

pub fn assemble(tables: proto::Profile, samples: SampleReader) -> Result<Profile> {
    let mut profile = samples.profile;
    let type_count = tables.sample_type.len();
    ensure!(type_count > 0, "it has no sample types");
    ensure!(
        samples
            .values_per_sample
            .is_none_or(|count| count == type_count),
        "its samples do not match its sample types"
    );
    ensure_values_can_be_summed(&profile.values, type_count)?;

    let mut strings = StringTable {
        entries: &tables.string_table,
        bytes_copied: 0,
    };
    add_metadata(&mut profile, &tables, &mut strings)?;
    let functions = add_functions(&mut profile, &tables.function, &mut strings)?;
    add_locations(&mut profile, &tables, &samples.locations, &functions)?;
    add_label_sets(&mut profile, samples.label_sets, &mut strings)?;
    if let Some(mut run) = tables.run {
        run.upgrade_diagnostics();
        check_run(&mut run, profile.samples.len())?;
        profile.run = Some(run);
    }
    Ok(profile)
}

/// Turns positions into text. The copies are counted, since a great many entries could name one
/// long string.
struct StringTable<'a> {
    entries: &'a [Vec<u8>],
    bytes_copied: usize,
}

impl StringTable<'_> {
    fn text(&mut self, position: i64) -> Result<String> {
        let entry = self.entries.get(position as usize);
        let bytes = entry.context("a name is missing")?;
        self.bytes_copied += bytes.len();
        Limit::NameBytes.check(self.bytes_copied)?;
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }

    fn sample_type(&mut self, value_type: &proto::ValueType) -> Result<SampleType> {
        Ok(SampleType {
            name: self.text(value_type.r#type)?,
            unit: self.text(value_type.unit)?,
        })
    }
}

fn ensure_values_can_be_summed(values: &[i64], type_count: usize) -> Result<()> {
    for position in 0..type_count.min(values.len()) {
        let sum: u128 = values[position..]
            .iter()
            .step_by(type_count)
            .map(|value| u128::from(value.unsigned_abs()))
            .sum();
        ensure!(
            sum < u128::from(SUM_LIMIT),
            "its values are too large to add up"
        );
    }
    Ok(())
}

fn add_metadata(
    profile: &mut Profile,
    tables: &proto::Profile,
    strings: &mut StringTable,
) -> Result<()> {
    for value_type in &tables.sample_type {
        profile.sample_types.push(strings.sample_type(value_type)?);
    }
    let default_name = strings.text(tables.default_sample_type)?;
    let last_type = profile.sample_types.len() - 1;
    profile.default_type = profile.type_index(&default_name).unwrap_or(last_type);
    if let Some(period_type) = &tables.period_type {
        profile.period = Some(Period {
            sample_type: strings.sample_type(period_type)?,
            amount: tables.period,
        });
    }
    if let Some(main) = tables.mapping.first() {
        profile.program = Program {
            name: strings.text(main.filename)?,
            build_id: strings.text(main.build_id)?,
        };
    }
    profile.drop_frames = strings.text(tables.drop_frames)?;
    profile.keep_frames = strings.text(tables.keep_frames)?;
    profile.time_nanos = tables.time_nanos;
    profile.duration_nanos = tables.duration_nanos;
    Ok(())
}

/// Returns our id for each of the file's. A name and a symbol stand in for each other.
fn add_functions(
    profile: &mut Profile,
    functions: &[proto::Function],
    strings: &mut StringTable,
) -> Result<FxHashMap<u64, FunctionId>> {
    let mut ids = FxHashMap::default();
    ids.reserve(functions.len());
    for function in functions {
        let mut name = strings.text(function.name)?;
        let mut symbol = strings.text(function.system_name)?;
        let file = strings.text(function.filename)?;
        if name.is_empty() {
            name.clone_from(&symbol);
        } else if symbol.is_empty() {
            symbol.clone_from(&name);
        }
        let id = profile.push_function(Function { name, symbol, file });
        ids.insert(function.id, id);
    }
    Ok(ids)
}

/// Only the locations in `used` are kept.
fn add_locations(
    profile: &mut Profile,
    tables: &proto::Profile,
    used: &FxHashMap<u64, LocationId>,
    functions: &FxHashMap<u64, FunctionId>,
) -> Result<()> {
    profile.locations = vec![Location::default(); used.len()];
    for location in &tables.location {
        let Some(id) = used.get(&location.id) else {
            continue;
        };
        let mut lines = lines_of(location, functions)?;
        if lines.is_empty() {
            let stand_in = profile.push_function(function_named_after(location.address));
            lines.push(Line::anywhere_in(stand_in));
        }
        profile.locations[id.index()] = Location {
            address: location.address,
            lines,
        };
    }
    let mut locations = profile.locations.iter();
    ensure!(
        locations.all(|location| !location.lines.is_empty()),
        "a location is missing"
    );
    Ok(())
}

fn lines_of(
    location: &proto::Location,
    functions: &FxHashMap<u64, FunctionId>,
) -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    for line in &location.line {
        let function = functions.get(&line.function_id);
        lines.push(Line {
            function: *function.context("a function is missing")?,
            line: line.line.try_into().unwrap_or(0),
        });
    }
    Ok(lines)
}

/// Stands for the function of a location that its producer did not symbolise.
fn function_named_after(address: u64) -> Function {
    let name = format!("{address:#x}");
    Function {
        symbol: name.clone(),
        name,
        file: String::new(),
    }
}

fn add_label_sets(
    profile: &mut Profile,
    sets: FxHashMap<Vec<UnresolvedLabel>, LabelSetId>,
    strings: &mut StringTable,
) -> Result<()> {
    profile.label_sets.resize(sets.len(), Labels::new());
    for (set, id) in sets {
        let labels = &mut profile.label_sets[id.index()];
        for label in set {
            labels.push((strings.text(label.key)?, strings.text(label.value)?));
        }
    }
    Ok(())
}

fn check_run(run: &mut proto::Run, sample_count: usize) -> Result<()> {
    for mark in &run.marks {
        ensure!(mark.is_consistent(sample_count), "its marks are damaged");
    }
    if let Some(objects) = &run.script_objects {
        ensure!(
            objects.is_consistent(sample_count),
            "its table of objects is damaged"
        );
    }
    if let Some(leaks) = &run.leaks {
        ensure!(
            leaks.is_consistent(sample_count),
            "its leak scan is damaged"
        );
    }
    ensure!(
        run.holdings.as_ref().is_none_or(Holdings::is_consistent)
            && run.names_only_samples_below(sample_count),
        "the figures beside its samples are damaged"
    );
    Ok(())
}
