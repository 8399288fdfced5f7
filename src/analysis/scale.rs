//! How each site grows with the size of the input.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::fit::{Fit, SUPERLINEAR};
use super::metric;
use super::settings::{Grouping, ViewSettings};
use super::summary::Summary;
use crate::diagnostic::Diagnostic;
use crate::profile::attribution::Place;
use crate::profile::{ALLOC_OBJECTS, ALLOC_SPACE, PEAK_SPACE, Profile, SampleType};

/// The sample types that are fitted. A profile may lack the last.
const FITTED_TYPES: [&str; 3] = [ALLOC_SPACE, ALLOC_OBJECTS, PEAK_SPACE];
// Positions in `FITTED_TYPES`.
const BYTES: usize = 0;
const COUNT: usize = 1;

/// Figures are projected to this many times the largest size.
const PROJECTION_FACTOR: u64 = 10;
/// An exponent that is fitted to a few sizes is not sharper than this.
const TOLERANCE: f64 = 0.05;
/// The size is itself an argument, which the guest copies, and it gets longer.
const NOISE_BYTES: f64 = 64.0;
const NOISE_COUNT: f64 = 1.0;
/// The work of parsing and printing a size varies with its digits, by this much or by a hundredth.
const NOISE_FUEL: f64 = 1000.0;

/// One figure at every size, and the curve through it.
pub struct Series {
    /// One for each size.
    pub values: Vec<i64>,
    /// Absent if the figure rose only once, which any curve fits.
    pub fit: Option<Fit>,
    /// The figure at the projected size, or as last measured if there is no fit.
    pub projected: f64,
    /// Whether it grows faster than the limit, or than the input if there is no limit.
    pub is_too_steep: bool,
}

impl Series {
    pub fn at_largest_size(&self) -> i64 {
        self.values[self.values.len() - 1]
    }

    /// The figure at the projected size, unless there is no curve to go by.
    pub fn forecast(&self) -> Option<f64> {
        self.fit.is_some().then_some(self.projected)
    }

    /// What one element of the largest input costs, without the fixed cost.
    pub fn per_element(&self, largest_size: u64) -> Option<f64> {
        let varying = self.at_largest_size() as f64 - self.fit?.fixed;
        Some(varying.max(0.0) / largest_size as f64)
    }
}

/// A site, and how its figures grow.
pub struct Row<'a> {
    pub site: Place<'a>,
    /// One for each sample type.
    pub series: Vec<Series>,
}

impl Row<'_> {
    /// The position of the first sample type that grows too fast.
    pub fn too_steep_metric(&self) -> Option<usize> {
        self.series.iter().position(|series| series.is_too_steep)
    }
}

/// How a module's figures grow over runs at several sizes.
pub struct Scaling<'a> {
    /// In rising order.
    pub sizes: &'a [u64],
    /// The size that the figures are projected to.
    pub projected_size: u64,
    /// The limit that the user set.
    pub max_exponent: Option<f64>,
    pub sample_types: Vec<SampleType>,
    /// The position of the sample type that the rows are ranked by.
    pub sort: usize,
    pub by: Grouping,
    /// One for each sample type.
    pub totals: Vec<Series>,
    /// The instructions, if every run counted them.
    pub fuel: Option<Series>,
    /// What costs most at the projected size comes first.
    pub rows: Vec<Row<'a>>,
    pub warnings: Vec<Diagnostic>,
}

impl<'a> Scaling<'a> {
    /// There is one profile for each size.
    pub fn new(
        sizes: &'a [u64],
        profiles: &'a [Profile],
        settings: &ViewSettings,
        max_exponent: Option<f64>,
    ) -> Result<Self> {
        let positions: Vec<_> = FITTED_TYPES
            .into_iter()
            .filter_map(|name| profiles[0].type_index(name))
            .collect();
        let sample_types: Vec<_> = positions
            .iter()
            .map(|&position| profiles[0].sample_types[position].clone())
            .collect();
        let sort = match &settings.sort {
            Some(word) => metric::find(&sample_types, word)?,
            None => BYTES,
        };
        let measured = Measurements::new(profiles, &positions, settings)?;

        let fitter = Fitter {
            sizes: sizes.iter().map(|&size| size as f64).collect(),
            projected_size: sizes[sizes.len() - 1].saturating_mul(PROJECTION_FACTOR),
            max_exponent,
        };
        let mut rows = Vec::new();
        for (site, figures) in measured.by_site {
            let series = fitter.fit_all(figures, &sample_types);
            rows.push(Row { site, series });
        }
        let mut totals = fitter.fit_all(measured.totals, &sample_types);
        project_totals_by_site(&mut totals, &rows);
        let warnings = warnings(profiles, &rows);
        let cost = |row: &Row| row.series[sort].projected;
        rows.sort_by(|a, b| cost(b).total_cmp(&cost(a)));

        Ok(Self {
            sizes,
            projected_size: fitter.projected_size,
            max_exponent,
            sample_types,
            sort,
            by: settings.by,
            totals,
            fuel: fuel_of_each(profiles).map(|fuel| fitter.fit_fuel(fuel)),
            rows,
            warnings,
        })
    }

    pub fn largest_size(&self) -> u64 {
        self.sizes[self.sizes.len() - 1]
    }

    /// The rows that have a figure which grows too fast.
    pub fn steep_rows(&self) -> impl Iterator<Item = &Row<'a>> {
        let rows = self.rows.iter();
        rows.filter(|row| row.too_steep_metric().is_some())
    }

    /// The instructions, if they grow too fast.
    pub fn steep_fuel(&self) -> Option<&Series> {
        self.fuel.as_ref().filter(|fuel| fuel.is_too_steep)
    }

    /// Whether every site and the instructions keep to the limit. Gives nothing without a limit.
    pub fn passes(&self) -> Option<bool> {
        self.max_exponent?;
        Some(self.steep_rows().next().is_none() && self.steep_fuel().is_none())
    }
}

/// By fitted sample type, and then by size.
type Figures = Vec<Vec<i64>>;

struct Measurements<'a> {
    by_site: BTreeMap<Place<'a>, Figures>,
    totals: Figures,
}

impl<'a> Measurements<'a> {
    /// `positions` says where each fitted sample type is in the profiles.
    fn new(profiles: &'a [Profile], positions: &[usize], settings: &ViewSettings) -> Result<Self> {
        let zeros = vec![vec![0; profiles.len()]; positions.len()];
        let mut by_site = BTreeMap::new();
        let mut totals = zeros.clone();
        for (size, profile) in profiles.iter().enumerate() {
            for row in Summary::new(profile, settings)?.rows {
                let figures = by_site.entry(row.site).or_insert_with(|| zeros.clone());
                for (metric, &position) in positions.iter().enumerate() {
                    figures[metric][size] += row.values[position];
                    totals[metric][size] += row.values[position];
                }
            }
        }
        ensure!(
            !by_site.is_empty() || !settings.rules.has_filters(),
            "--focus and --ignore leave no site; correct the pattern"
        );
        Ok(Self { by_site, totals })
    }
}

fn fuel_of_each(profiles: &[Profile]) -> Option<Vec<i64>> {
    profiles
        .iter()
        .map(|profile| Some(profile.run.as_ref()?.fuel? as i64))
        .collect()
}

/// One curve through a sum of several falls short of the steepest, so the sites are added up.
fn project_totals_by_site(totals: &mut [Series], rows: &[Row]) {
    for (metric, total) in totals.iter_mut().enumerate() {
        total.projected = 0.0;
        for row in rows {
            total.projected += row.series[metric].projected;
        }
    }
}

/// The runs repeat each other, so one warning of each kind is enough.
fn warnings(profiles: &[Profile], rows: &[Row]) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    if let Some(doubt) = profiles.iter().flat_map(Profile::doubts).next() {
        warnings.push(doubt);
    }
    if let Some(row) = rows.iter().find(|row| row.series[BYTES].fit.is_none()) {
        warnings.push(Diagnostic::GrowthNotJudged {
            function: row.site.function.to_owned(),
        });
    }
    warnings
}

/// Makes a [`Series`] of each kind of figure.
struct Fitter {
    sizes: Vec<f64>,
    projected_size: u64,
    max_exponent: Option<f64>,
}

impl Fitter {
    fn fit_all(&self, figures: Figures, types: &[SampleType]) -> Vec<Series> {
        let counts = figures[COUNT].clone();
        let typed_figures = figures.into_iter().zip(types);
        typed_figures
            .map(|(values, sample_type)| match sample_type.unit.as_str() {
                "bytes" => self.fit_bytes(values, &counts),
                _ => self.fit_count(values),
            })
            .collect()
    }

    fn fit_count(&self, counts: Vec<i64>) -> Series {
        let fit = Fit::new(&self.sizes, &floats(&counts), NOISE_COUNT, 1.0);
        self.series(counts, fit)
    }

    fn fit_bytes(&self, bytes: Vec<i64>, counts: &[i64]) -> Series {
        let values = floats(&bytes);
        let step = common_block_size(&bytes, counts).unwrap_or(0) as f64;
        let fit = Fit::of_staircase(&self.sizes, &values, &floats(counts))
            .or_else(|| Fit::new(&self.sizes, &values, NOISE_BYTES, step));
        self.series(bytes, fit)
    }

    fn fit_fuel(&self, fuel: Vec<i64>) -> Series {
        let noise = (fuel[0] as f64 / 100.0).max(NOISE_FUEL);
        let fit = Fit::new(&self.sizes, &floats(&fuel), noise, 0.0);
        self.series(fuel, fit)
    }

    fn series(&self, values: Vec<i64>, fit: Option<Fit>) -> Series {
        let projected = match fit {
            Some(fit) => fit.at(self.projected_size as f64),
            None => values[values.len() - 1] as f64,
        };
        let steepest = match self.max_exponent {
            Some(limit) => limit + TOLERANCE,
            None => SUPERLINEAR,
        };
        Series {
            values,
            fit,
            projected,
            is_too_steep: fit.is_some_and(|fit| fit.exponent > steepest),
        }
    }
}

/// The size of a block, if it is the same at every size of the input.
fn common_block_size(bytes: &[i64], counts: &[i64]) -> Option<i64> {
    let size = bytes[0].checked_div(counts[0])?;
    let mut runs = bytes.iter().zip(counts);
    let is_common = runs.all(|(&bytes, &count)| size.checked_mul(count) == Some(bytes));
    is_common.then_some(size)
}

fn floats(numbers: &[i64]) -> Vec<f64> {
    numbers.iter().map(|&number| number as f64).collect()
}
