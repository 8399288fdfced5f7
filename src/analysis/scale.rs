//! How each site grows with the size of the input.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::fit::{Fit, SUPERLINEAR};
use super::metric;
use super::summary::{Summary, ViewSettings};
use crate::profile::attribution::Place;
use crate::profile::{ALLOC_OBJECTS, ALLOC_SPACE, PEAK_SPACE, Profile, SampleType};

/// A fit to a few sizes is not sharper than this.
pub const TOLERANCE: f64 = 0.05;
/// The size is itself an argument, which the guest copies, and it gets longer.
const NOISE_BYTES: f64 = 64.0;
const NOISE_COUNT: f64 = 1.0;

#[derive(Clone)]
pub struct Series {
    /// One for each size.
    pub values: Vec<i64>,
    pub fit: Option<Fit>,
    /// The figure at ten times the largest size, or as last measured if there is no fit.
    pub projected: f64,
}

pub struct Row<'a> {
    pub site: Place<'a>,
    /// One for each sample type.
    pub series: Vec<Series>,
}

pub struct Scaling<'a> {
    /// In rising order.
    pub sizes: &'a [u64],
    pub sample_types: Vec<SampleType>,
    pub sort: usize,
    pub totals: Vec<Series>,
    pub fuel: Option<Series>,
    /// What costs most at ten times the largest size comes first.
    pub rows: Vec<Row<'a>>,
    pub doubts: Vec<String>,
}

impl Series {
    fn new(sizes: &[u64], values: Vec<i64>, noise: f64, step: f64) -> Self {
        Self::fitted(
            sizes,
            Fit::new(&floats(sizes), &floats(&values), noise, step),
            values,
        )
    }

    fn fitted(sizes: &[u64], fit: Option<Fit>, values: Vec<i64>) -> Self {
        let projected = fit.map_or(values[values.len() - 1] as f64, |fit| {
            fit.at(tenfold(sizes) as f64)
        });
        Self {
            values,
            fit,
            projected,
        }
    }

    fn of_bytes(sizes: &[u64], values: Vec<i64>, counts: &[i64]) -> Self {
        if let Some(fit) = Fit::of_staircase(&floats(sizes), &floats(&values), &floats(counts)) {
            return Self::fitted(sizes, Some(fit), values);
        }
        let mean = values[0].checked_div(counts[0]).unwrap_or(0);
        let is_one_size = values
            .iter()
            .zip(counts)
            .all(|(&bytes, &count)| Some(bytes) == mean.checked_mul(count));
        Self::new(
            sizes,
            values,
            NOISE_BYTES,
            if is_one_size { mean as f64 } else { 0.0 },
        )
    }

    pub fn exceeds(&self, exponent: f64) -> bool {
        self.fit
            .is_some_and(|fit| fit.exponent > exponent + TOLERANCE)
    }

    pub fn is_superlinear(&self) -> bool {
        self.fit.is_some_and(|fit| fit.exponent > SUPERLINEAR)
    }
}

impl<'a> Scaling<'a> {
    /// There is one profile for each size.
    pub fn new(sizes: &'a [u64], profiles: &'a [Profile], settings: &ViewSettings) -> Result<Self> {
        let positions: Vec<_> = [ALLOC_SPACE, ALLOC_OBJECTS, PEAK_SPACE]
            .into_iter()
            .filter_map(|name| profiles[0].type_index(name))
            .collect();
        let sample_types: Vec<_> = positions
            .iter()
            .map(|&position| profiles[0].sample_types[position].clone())
            .collect();
        let sort = settings
            .sort
            .as_ref()
            .map_or(Ok(0), |word| metric::find(&sample_types, word))?;
        let blank = vec![vec![0; sizes.len()]; positions.len()];
        let (mut totals, mut sites) = (blank.clone(), BTreeMap::new());
        for (run, profile) in profiles.iter().enumerate() {
            for row in Summary::new(profile, settings)?.rows {
                let site = sites.entry(row.site).or_insert_with(|| blank.clone());
                for (index, &position) in positions.iter().enumerate() {
                    site[index][run] += row.values[position];
                    totals[index][run] += row.values[position];
                }
            }
        }

        ensure!(
            !sites.is_empty() || !settings.rules.has_filters(),
            "--focus and --ignore leave no site; correct the pattern"
        );

        let fit_all = |measured: Vec<Vec<i64>>| {
            let counts = measured[1].clone();
            let fit = |(values, each): (Vec<i64>, &SampleType)| match each.unit.as_str() {
                "bytes" => Series::of_bytes(sizes, values, &counts),
                _ => Series::new(sizes, values, NOISE_COUNT, 1.0),
            };
            measured
                .into_iter()
                .zip(&sample_types)
                .map(fit)
                .collect::<Vec<_>>()
        };
        let mut rows: Vec<_> = sites
            .into_iter()
            .map(|(site, measured)| Row {
                site,
                series: fit_all(measured),
            })
            .collect();
        let mut totals = fit_all(totals);
        // One curve through a sum of several falls short of the steepest.
        for (index, total) in totals.iter_mut().enumerate() {
            total.projected = rows
                .iter()
                .fold(0.0, |sum, row| sum + row.series[index].projected);
        }
        let fuel: Option<Vec<_>> = profiles
            .iter()
            .map(|profile| Some(profile.run.as_ref()?.fuel? as i64))
            .collect();
        // The work of parsing and printing a size varies a little with its digits.
        let fuel = fuel
            .map(|fuel| (fuel[0] as f64 / 100.0, fuel))
            .map(|(noise, fuel)| Series::new(sizes, fuel, noise.max(1000.0), 0.0));
        let mut doubts: Vec<_> = profiles
            .iter()
            .filter_map(|profile| profile.run.as_ref())
            .flat_map(|run| run.doubts.first().cloned())
            .take(1)
            .collect();
        if let Some(row) = rows.iter().find(|row| row.series[0].fit.is_none()) {
            doubts.push(format!(
                "{} rose only once, so how it grows was not judged; add larger sizes",
                row.site.function
            ));
        }
        rows.sort_by(|a, b| {
            b.series[sort]
                .projected
                .total_cmp(&a.series[sort].projected)
        });
        Ok(Self {
            sizes,
            sample_types,
            sort,
            totals,
            fuel,
            rows,
            doubts,
        })
    }

    pub fn tenfold_size(&self) -> u64 {
        tenfold(self.sizes)
    }

    pub fn exceeds(&self, exponent: f64) -> bool {
        self.rows
            .iter()
            .flat_map(|row| &row.series)
            .chain(&self.fuel)
            .any(|series| series.exceeds(exponent))
    }
}

fn floats<T: Copy + Into<i128>>(numbers: &[T]) -> Vec<f64> {
    numbers.iter().map(|&number| number.into() as f64).collect()
}

fn tenfold(sizes: &[u64]) -> u64 {
    sizes[sizes.len() - 1].saturating_mul(10)
}
