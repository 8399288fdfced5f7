//! Fits `fixed + factor × size^exponent` to a figure that was measured at a few sizes.

/// Above this a figure grows faster than the input. `n log n` stays below it.
pub const SUPERLINEAR: f64 = 1.25;
/// A square misses the best line by twice this share of its rise.
const LINE_SLACK: f64 = 0.04;
const LARGEST_EXPONENT: f64 = 5.0;
/// A lower term, as in n(n - 1), moves an exponent by less than this.
const NEARLY_WHOLE: f64 = 0.025;
const STEPS_PER_UNIT: f64 = 200.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fit {
    pub fixed: f64,
    pub factor: f64,
    pub exponent: f64,
}

impl Fit {
    pub fn at(&self, size: f64) -> f64 {
        self.fixed + self.factor * size.powf(self.exponent)
    }

    /// `values` follow `sizes`, which rise. A change of at most `noise` is none, and the figure moves in
    /// steps of `step`. None if it rose only once, which any curve fits.
    pub fn new(sizes: &[f64], values: &[f64], noise: f64, step: f64) -> Option<Self> {
        let (first, last) = (values[0], values[values.len() - 1]);
        if last - first <= noise {
            return Some(Self {
                fixed: values.iter().copied().fold(0.0, f64::max),
                factor: 0.0,
                exponent: 0.0,
            });
        }
        if values.windows(2).filter(|pair| pair[1] > pair[0]).count() < 2 {
            return None;
        }
        // Code that starts to run at some size is judged from there on.
        let flat = values
            .iter()
            .take_while(|&&value| (value - first).abs() <= (last - first) / 1000.0)
            .count();
        let start = if first == 0.0 || flat > 1 {
            flat.min(values.len() - 2)
        } else {
            0
        };
        let start = start.max(values.iter().take_while(|&&value| value == 0.0).count());
        let (sizes, values) = (&sizes[start..], &values[start..]);
        let best = match values.len() {
            2 => Self::with_exponent(sizes, values, slope(sizes, values)).0,
            _ => {
                let exponents = (1..=(LARGEST_EXPONENT * STEPS_PER_UNIT) as u32)
                    .map(|step| f64::from(step) / STEPS_PER_UNIT);
                exponents
                    .map(|exponent| Self::with_exponent(sizes, values, exponent))
                    .min_by(|a, b| a.1.total_cmp(&b.1))?
                    .0
            }
        };
        // A curve through a few points bends to every bump in them, so a line that comes close is preferred.
        let (line, _) = Self::with_exponent(sizes, values, 1.0);
        let slack = step.max(LINE_SLACK * (last - values[0]));
        if best.exponent > SUPERLINEAR
            && sizes
                .iter()
                .zip(values)
                .all(|(&size, value)| (line.at(size) - value).abs() <= slack)
        {
            return Some(line);
        }
        let whole = best.exponent.round().max(1.0);
        Some(if (best.exponent - whole).abs() < NEARLY_WHOLE {
            Self::with_exponent(sizes, values, whole).0
        } else {
            best
        })
    }

    /// For a buffer that grows by a factor, whose steps fall anywhere between the sizes and would bend a free fit.
    pub fn of_staircase(sizes: &[f64], values: &[f64], counts: &[f64]) -> Option<Self> {
        let is_doubling = |pair: &[f64]| {
            let doublings = (pair[1] / pair[0]).log2();
            doublings >= 0.0 && (doublings - doublings.round()).abs() < 0.12
        };
        // It makes few more allocations for a much larger input.
        let more = counts.last()? - counts[0];
        let is_one_buffer = more <= 4.0 * (sizes.last()? / sizes[0]).log2();
        let is_staircase =
            0.0 < more && more < counts[0] && (is_one_buffer || values.windows(2).all(is_doubling));
        let slope = slope(sizes, values);
        (is_staircase && slope.is_finite() && slope > 0.4)
            .then(|| Self::with_exponent(sizes, values, (slope - 0.01).round().max(1.0)).0)
    }

    /// Least squares on the relative error, with no part below zero. Also returns that error.
    fn with_exponent(sizes: &[f64], values: &[f64], exponent: f64) -> (Self, f64) {
        let (largest, floor) = (sizes[sizes.len() - 1], values[values.len() - 1] / 1000.0);
        let points: Vec<_> = sizes
            .iter()
            .zip(values)
            .map(|(size, &y)| ((size / largest).powf(exponent), y, y.max(floor).powi(-2)))
            .collect();
        let sum = |term: &dyn Fn(f64, f64) -> f64| {
            points
                .iter()
                .map(|&(x, y, weight)| weight * term(x, y))
                .sum::<f64>()
        };
        let (mean_x, mean_y) = (
            sum(&|x, _| x) / sum(&|_, _| 1.0),
            sum(&|_, y| y) / sum(&|_, _| 1.0),
        );
        let slope =
            (sum(&|x, y| (x - mean_x) * (y - mean_y)) / sum(&|x, _| (x - mean_x).powi(2))).max(0.0);
        let (fixed, slope) = match mean_y - slope * mean_x {
            fixed if fixed >= 0.0 => (fixed, slope),
            _ => (0.0, sum(&|x, y| x * y) / sum(&|x, _| x * x)),
        };
        (
            Self {
                fixed,
                factor: slope / largest.powf(exponent),
                exponent,
            },
            sum(&|x, y| (fixed + slope * x - y).powi(2)),
        )
    }
}

/// The exponent from the first point to the last, if there is no fixed cost.
fn slope(sizes: &[f64], values: &[f64]) -> f64 {
    (values[values.len() - 1] / values[0]).ln() / (sizes[sizes.len() - 1] / sizes[0]).ln()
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
