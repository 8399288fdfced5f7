//! Fits `fixed + factor × size^exponent` to a figure that was measured at a few sizes.
//!
//! A slope on a log-log plot would be misled by the fixed cost: 10 MB + 24n² bytes looks nearly
//! constant from n = 100 to 300. For a given exponent, though, the curve is a straight line in
//! `size^exponent`, which least squares finds at once. So every exponent is tried in small steps,
//! and the one with the least error wins.
//!
//! A curve through three or four points follows every bump in them. So a straight line that comes
//! close is preferred to it, and an exponent that is nearly whole is made whole.

/// Above this exponent a figure grows faster than the input. `n log n` stays below it.
pub const SUPERLINEAR: f64 = 1.25;
/// A line may miss a point by this share of the figure's rise. A square misses by twice as much.
const LINE_SLACK: f64 = 0.04;
const LARGEST_EXPONENT: u32 = 5;
/// How many exponents are tried from one whole number to the next.
const STEPS_PER_UNIT: u32 = 200;
/// A lower term, as in n(n - 1), moves an exponent by less than this.
const NEARLY_WHOLE: f64 = 0.025;
/// One part in this many of a figure is as good as nothing.
const NEGLIGIBLE_PARTS: f64 = 1000.0;

/// A ratio whose base-2 logarithm is this close to a whole number counts as a power of two.
const NEARLY_DOUBLING: f64 = 0.12;
/// One growing buffer is allocated at most this often more, each time the input doubles.
const ALLOCATIONS_PER_DOUBLING: f64 = 4.0;
/// A figure with a lower slope than this is not made of growing buffers.
const LEAST_STAIRCASE_SLOPE: f64 = 0.4;
/// Makes a slope of exactly 1.5 round down.
const ROUNDING_BIAS: f64 = 0.01;

/// The curve `fixed + factor × size^exponent`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fit {
    pub fixed: f64,
    pub factor: f64,
    pub exponent: f64,
}

impl Fit {
    /// The curve's value at a size.
    pub fn at(&self, size: f64) -> f64 {
        self.fixed + self.factor * size.powf(self.exponent)
    }

    /// `values` has one for each of `sizes`, which rise. A change of at most `noise` is none, and
    /// the figure moves in steps of `step`. Gives nothing if it rose only once, which any curve
    /// fits.
    pub fn new(sizes: &[f64], values: &[f64], noise: f64, step: f64) -> Option<Self> {
        let all = Points { sizes, values };
        if all.rise() <= noise {
            return Some(Self {
                fixed: values.iter().copied().fold(0.0, f64::max),
                factor: 0.0,
                exponent: 0.0,
            });
        }
        let times_risen = values.windows(2).filter(|pair| pair[1] > pair[0]).count();
        if times_risen < 2 {
            return None;
        }

        let points = all.without_flat_start();
        let best = points.best_curve()?;
        let line = points.least_squares(1.0).fit;
        let slack = step.max(LINE_SLACK * points.rise());
        if best.exponent > SUPERLINEAR && points.lie_near(&line, slack) {
            return Some(line);
        }
        let whole = best.exponent.round().max(1.0);
        if (best.exponent - whole).abs() < NEARLY_WHOLE {
            return Some(points.least_squares(whole).fit);
        }
        Some(best)
    }

    /// The fit for the bytes of buffers that grow by a factor, with a whole exponent. Their steps
    /// fall anywhere between the sizes, and would bend a free fit. `counts` has the number of
    /// allocations at each size. Gives nothing for any other figure.
    pub fn of_staircase(sizes: &[f64], values: &[f64], counts: &[f64]) -> Option<Self> {
        // Such buffers take few more allocations for a much larger input.
        let added_count = counts.last()? - counts[0];
        let has_few_more = 0.0 < added_count && added_count < counts[0];
        let input_doublings = (sizes.last()? / sizes[0]).log2();
        let is_one_buffer = added_count <= ALLOCATIONS_PER_DOUBLING * input_doublings;
        let only_doubles = values
            .windows(2)
            .all(|pair| is_near_power_of_two(pair[1] / pair[0]));
        let is_staircase = has_few_more && (is_one_buffer || only_doubles);

        let points = Points { sizes, values };
        let slope = points.log_slope();
        if !(is_staircase && slope.is_finite() && slope > LEAST_STAIRCASE_SLOPE) {
            return None;
        }
        let exponent = (slope - ROUNDING_BIAS).round().max(1.0);
        Some(points.least_squares(exponent).fit)
    }
}

fn is_near_power_of_two(ratio: f64) -> bool {
    let doublings = ratio.log2();
    doublings >= 0.0 && (doublings - doublings.round()).abs() < NEARLY_DOUBLING
}

/// A figure at rising sizes.
#[derive(Clone, Copy)]
struct Points<'a> {
    sizes: &'a [f64],
    values: &'a [f64],
}

/// The best curve of one exponent.
struct Attempt {
    fit: Fit,
    /// The sum of the squares of its relative errors.
    error: f64,
}

impl Points<'_> {
    fn largest_size(self) -> f64 {
        self.sizes[self.sizes.len() - 1]
    }

    fn last_value(self) -> f64 {
        self.values[self.values.len() - 1]
    }

    fn rise(self) -> f64 {
        self.last_value() - self.values[0]
    }

    /// The exponent from the first point to the last, if there is no fixed cost.
    fn log_slope(self) -> f64 {
        (self.last_value() / self.values[0]).ln() / (self.largest_size() / self.sizes[0]).ln()
    }

    /// Code that starts to run at some size is judged from there on.
    fn without_flat_start(self) -> Self {
        let Self { sizes, values } = self;
        let negligible = self.rise() / NEGLIGIBLE_PARTS;
        let flat = values
            .iter()
            .take_while(|&&value| (value - values[0]).abs() <= negligible)
            .count();
        let zeros = values.iter().take_while(|&&value| value == 0.0).count();
        let start = if zeros > 0 || flat > 1 {
            flat.min(values.len() - 2).max(zeros)
        } else {
            0
        };
        Self {
            sizes: &sizes[start..],
            values: &values[start..],
        }
    }

    fn lie_near(self, fit: &Fit, slack: f64) -> bool {
        let mut points = self.sizes.iter().zip(self.values);
        points.all(|(&size, value)| (fit.at(size) - value).abs() <= slack)
    }

    fn best_curve(self) -> Option<Fit> {
        // Two points cannot tell a fixed cost from an exponent.
        if self.values.len() == 2 {
            return Some(self.least_squares(self.log_slope()).fit);
        }
        let best = (1..=LARGEST_EXPONENT * STEPS_PER_UNIT)
            .map(|step| self.least_squares(f64::from(step) / f64::from(STEPS_PER_UNIT)))
            .min_by(|a, b| a.error.total_cmp(&b.error))?;
        Some(best.fit)
    }

    /// Least squares on the relative error, with no part of the curve below zero.
    fn least_squares(self, exponent: f64) -> Attempt {
        let points = WeightedPoints::new(self, exponent);
        let total_weight = points.sum(|_, _| 1.0);
        let mean_x = points.sum(|x, _| x) / total_weight;
        let mean_y = points.sum(|_, y| y) / total_weight;
        let covariance = points.sum(|x, y| (x - mean_x) * (y - mean_y));
        let variance = points.sum(|x, _| (x - mean_x).powi(2));

        let mut slope = (covariance / variance).max(0.0);
        let mut fixed = mean_y - slope * mean_x;
        if fixed < 0.0 || fixed.is_nan() {
            // The best line through the origin.
            fixed = 0.0;
            slope = points.sum(|x, y| x * y) / points.sum(|x, _| x * x);
        }
        Attempt {
            fit: Fit {
                fixed,
                factor: slope / self.largest_size().powf(exponent),
                exponent,
            },
            error: points.sum(|x, y| (fixed + slope * x - y).powi(2)),
        }
    }
}

/// Points on which a curve of one exponent is a straight line.
struct WeightedPoints(Vec<WeightedPoint>);

struct WeightedPoint {
    /// The size as a share of the largest, to the power of the exponent.
    x: f64,
    y: f64,
    /// Turns the square of an error into that of a relative error.
    weight: f64,
}

impl WeightedPoints {
    fn new(points: Points, exponent: f64) -> Self {
        // Without a floor, a value near zero would outweigh all others.
        let floor = points.last_value() / NEGLIGIBLE_PARTS;
        let pairs = points.sizes.iter().zip(points.values);
        let weighted = pairs.map(|(size, &value)| WeightedPoint {
            x: (size / points.largest_size()).powf(exponent),
            y: value,
            weight: value.max(floor).powi(-2),
        });
        Self(weighted.collect())
    }

    /// The weighted sum of a term in x and y.
    fn sum(&self, term: impl Fn(f64, f64) -> f64) -> f64 {
        let points = self.0.iter();
        points.map(|at| at.weight * term(at.x, at.y)).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::Fit;

    const SIZES: [f64; 4] = [100.0, 300.0, 500.0, 2000.0];

    #[test]
    fn the_fixed_cost_does_not_hide_the_exponent() {
        for (fixed, factor, exponent) in [
            (0.0, 16.0, 1.0),
            (1e7, 24.0, 2.0),
            (5e4, 3.0, 1.0),
            (900.0, 0.01, 3.0),
        ] {
            let fit = Fit::new(
                &SIZES,
                &SIZES.map(|size| {
                    Fit {
                        fixed,
                        factor,
                        exponent,
                    }
                    .at(size)
                }),
                0.0,
                0.0,
            )
            .unwrap();
            assert!(
                fit.exponent == exponent
                    && (fit.factor / factor - 1.0).abs() < 1e-6
                    && (fit.fixed - fixed).abs() < 1.0,
                "{fit:?}"
            );
        }
    }

    #[test]
    fn noise_is_constant_one_step_is_unknown_and_doubling_is_linear() {
        assert_eq!(
            Fit::new(&SIZES, &[46.0, 46.0, 46.0, 47.0], 64.0, 0.0)
                .unwrap()
                .exponent,
            0.0
        );
        assert_eq!(Fit::new(&SIZES, &[0.0, 0.0, 0.0, 4096.0], 64.0, 0.0), None);
        assert_eq!(
            Fit::of_staircase(
                &[1000.0, 2000.0, 5000.0],
                &[8176.0, 16368.0, 65520.0],
                &[9.0, 10.0, 12.0]
            )
            .unwrap()
            .exponent,
            1.0
        );
    }

    #[test]
    fn chunks_and_a_threshold_are_linear() {
        assert_eq!(
            Fit::new(&[1000.0, 2000.0, 4000.0], &[2.0, 3.0, 6.0], 1.0, 1.0)
                .unwrap()
                .exponent,
            1.0
        );
        assert_eq!(
            Fit::new(&SIZES, &[0.0, 0.0, 8000.0, 32000.0], 64.0, 0.0)
                .unwrap()
                .exponent,
            1.0
        );
    }
}
