//! How the numbers of one column are spread, and the curves that undo that spread.

use statrs::distribution::{ContinuousCDF, Normal};

use super::Curve;
use crate::support::numbers::mean_and_deviation;

/// Numbers are outliers beyond a gap that is this many times as wide as all the ordinary numbers.
const OUTLIER_GAP: f64 = 5.0;
/// A column is skewed if its skewness is above this.
const SKEWED: f64 = 0.75;
/// The knots of a logarithm lie this far apart on its own scale, which keeps it within 0.005 of the true one.
const LOG_STEP: f64 = 0.2;
/// The knots of a rank lie at the normal quantiles from −3.6 to 3.6, so that the tails have their share.
const RANK_STEP: f64 = 0.2;
const RANK_STEPS: i32 = 18;
/// A number that this share of the rows have, such as a zero, is a step in the ranks.
const HEAVY_TIE: f64 = 0.02;

pub struct Distribution {
    /// Without the missing ones. It is not empty.
    sorted: Vec<f64>,
    /// The lowest and the highest number that is no outlier.
    low: f64,
    high: f64,
    /// How many different numbers there are.
    distinct: usize,
}

impl Distribution {
    pub fn of(cells: impl Iterator<Item = f64>) -> Self {
        let mut sorted: Vec<f64> = cells.filter(|cell| !cell.is_nan()).collect();
        if sorted.is_empty() {
            sorted.push(0.0);
        }
        sorted.sort_unstable_by(f64::total_cmp);
        let mut distinct = sorted.clone();
        distinct.dedup();
        let [low, high] = ordinary_range(&distinct);
        Self { sorted, low, high, distinct: distinct.len() }
    }

    /// From 0 to 1, if the column has no more than two values. Standardising would let a rare one weigh the most.
    pub fn as_flag(&self) -> Option<Curve> {
        (self.distinct <= 2).then(|| Curve::range(self.low, self.high))
    }

    pub fn standard(&self) -> Curve {
        self.with_outliers_tamed(Curve::range(self.low, self.high))
    }

    /// ln(1 + x), and its mirror image below zero. A column of small numbers gets a smaller unit than 1.
    pub fn log(&self) -> Curve {
        let mut sizes: Vec<f64> =
            self.ordinary().iter().map(|x| x.abs()).filter(|&size| size > 0.0).collect();
        sizes.sort_unstable_by(f64::total_cmp);
        let unit = match sizes.get(sizes.len() / 2) {
            Some(&median) if median < 1.0 => sizes[sizes.len() / 10],
            _ => 1.0,
        };
        let [first, last] = [self.low, self.high].map(|x| (x.abs() / unit).ln_1p().copysign(x));
        let pieces = ((last - first) / LOG_STEP).ceil().clamp(8.0, 200.0);
        let knots = (0..=pieces as usize).map(|knot| {
            let log = first + (last - first) * knot as f64 / pieces;
            [(log.abs().exp_m1() * unit).copysign(log), log]
        });
        self.with_outliers_tamed(Curve::through(knots))
    }

    /// Whether the column has a long tail, which `log` shortens.
    pub fn is_skewed(&self, log: &Curve) -> bool {
        let logs: Vec<f64> = self.ordinary().iter().map(|&number| log.at(number)).collect();
        let own = skewness(self.ordinary()).abs();
        own > SKEWED && skewness(&logs).abs() < own
    }

    /// The share of the numbers that are lower.
    pub fn rank(&self) -> Curve {
        self.of_ranks(|rank| rank)
    }

    /// The normal quantile of that share.
    pub fn normal(&self) -> Curve {
        let least = 0.5 / self.sorted.len().max(2) as f64;
        self.of_ranks(|rank| Normal::standard().inverse_cdf(rank.clamp(least, 1.0 - least)))
    }

    /// A flag for the low outliers and one for the high ones, where there are any.
    pub fn outlier_flags(&self) -> Vec<Curve> {
        let Self { low, high, .. } = *self;
        let span = high - low;
        let [below, above] = self.outliers();
        let mut flags = Vec::new();
        if !below.is_empty() {
            flags.push(Curve::through([[low - 2.0 * span, 1.0], [low - span, 1.0], [low, 0.0], [high, 0.0]]));
        }
        if !above.is_empty() {
            flags.push(Curve::through([
                [low, 0.0],
                [high, 0.0],
                [high + span, 1.0],
                [high + 2.0 * span, 1.0],
            ]));
        }
        flags
    }

    fn ordinary(&self) -> &[f64] {
        let [below, above] = self.outliers();
        &self.sorted[below.len()..self.sorted.len() - above.len()]
    }

    /// The low ones, and the high ones.
    fn outliers(&self) -> [&[f64]; 2] {
        let first = self.sorted.partition_point(|&number| number < self.low);
        let end = self.sorted.partition_point(|&number| number <= self.high);
        [&self.sorted[..first], &self.sorted[end..]]
    }

    /// Standardises a curve of the ordinary numbers, and makes it flat where there are outliers. They count as the
    /// nearest ordinary number. One value that recurs is a sentinel for "missing", and counts as the mean.
    fn with_outliers_tamed(&self, curve: Curve) -> Curve {
        let Self { low, high, .. } = *self;
        let span = high - low;
        let curve = curve.standardised(self.ordinary());
        let height = (curve.at(high) - curve.at(low)).abs();
        // The knots beyond one end, going outward by `step`.
        let beyond = |outliers: &[f64], end: f64, step: f64| {
            let nearest = curve.at(end);
            match outliers {
                // Other rows may go somewhat further, or have an outlier that these do not.
                [] => {
                    let reach = end + OUTLIER_GAP * step;
                    let rise = (curve.at(reach) - nearest).clamp(-OUTLIER_GAP * height, OUTLIER_GAP * height);
                    vec![[reach, nearest + rise], [reach + step, nearest], [reach + 2.0 * step, nearest]]
                }
                [first, .., last] if first == last => vec![[end + step, 0.0], [end + 2.0 * step, 0.0]],
                _ => vec![[end + step, nearest], [end + 2.0 * step, nearest]],
            }
        };
        let [below, above] = self.outliers();
        let (before, after) = (beyond(below, low, -span), beyond(above, high, span));
        Curve::through(before.into_iter().rev().chain(curve.knots).chain(after))
    }

    /// As in scikit-learn, the lowest number has rank 0 and the highest 1, however many rows have them.
    fn of_ranks(&self, feature: impl Fn(f64) -> f64) -> Curve {
        let sorted = &self.sorted[..];
        let last = sorted.len() - 1;
        let tie_of = |number: f64| {
            sorted.partition_point(|&other| other < number)..sorted.partition_point(|&other| other <= number)
        };
        let mut numbers = vec![sorted[0], self.low, self.high, sorted[last]];
        for step in -RANK_STEPS..=RANK_STEPS {
            let share = Normal::standard().cdf(f64::from(step) * RANK_STEP);
            let number = sorted[(share * last as f64).round() as usize];
            numbers.push(number);
            let tie = tie_of(number);
            if tie.len() as f64 > HEAVY_TIE * sorted.len() as f64 {
                numbers.extend([sorted[tie.start.saturating_sub(1)], sorted[tie.end.min(last)]]);
            }
        }
        numbers.sort_unstable_by(f64::total_cmp);

        let rank = |number: f64| match tie_of(number) {
            tie if tie.start == 0 => 0.0,
            tie if tie.end > last => 1.0,
            tie => (tie.start + tie.end - 1) as f64 / (2 * last) as f64,
        };
        let span = sorted[last] - sorted[0];
        let flat_start = [sorted[0] - span, feature(0.0)];
        let flat_end = [sorted[last] + span, feature(1.0)];
        let knots = numbers.into_iter().map(|number| [number, feature(rank(number))]);
        Curve::through([flat_start].into_iter().chain(knots).chain([flat_end])).standardised(sorted)
    }
}

/// Starts with the middle half of the `distinct` numbers, and takes in more until a wide gap comes on each side.
fn ordinary_range(distinct: &[f64]) -> [f64; 2] {
    let mut first = distinct.len() / 4;
    let mut last = distinct.len() - 1 - first;
    loop {
        let widest_gap = OUTLIER_GAP * (distinct[last] - distinct[first]);
        if first > 0 && distinct[first] - distinct[first - 1] <= widest_gap {
            first -= 1;
        } else if distinct.get(last + 1).is_some_and(|next| next - distinct[last] <= widest_gap) {
            last += 1;
        } else {
            return [distinct[first], distinct[last]];
        }
    }
}

fn skewness(numbers: &[f64]) -> f64 {
    let (mean, deviation) = mean_and_deviation(numbers);
    numbers.iter().map(|number| ((number - mean) / deviation).powi(3)).sum::<f64>() / numbers.len() as f64
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn assert_features(curve: &Curve, numbers: &[f64], expected: &[f64]) {
        for (&number, expected) in numbers.iter().zip(expected) {
            assert!((curve.at(number) - expected).abs() < 5e-3, "{number}: {}", curve.at(number));
        }
    }

    /// 1 to 7 have a mean of 4 and a deviation of 2.
    #[test]
    fn a_sentinel_counts_as_the_mean_and_other_outliers_as_the_nearest_number() {
        let column = Distribution::of((1..=7).map(f64::from).chain([-1e10, -1e10, 900.0, 1000.0, f64::NAN]));
        let numbers = [-1e10, 1.0, 6.0, 1000.0, f64::NAN];
        assert_features(&column.standard(), &numbers, &[0.0, -1.5, 1.0, 1.5, 0.0]);
        let without_outliers = Distribution::of((1..=7).map(f64::from)).standard();
        assert_features(&without_outliers, &[-1e10, -10.0, 20.0, 1e10], &[-1.5, -7.0, 8.0, 1.5]);
        let [low, high] = &column.outlier_flags()[..] else { panic!("each side has outliers") };
        assert_features(low, &numbers, &[1.0, 0.0, 0.0, 0.0, 0.0]);
        assert_features(high, &numbers, &[0.0, 0.0, 0.0, 1.0, 0.0]);
    }

    /// ln(1 + x) of these is 1 to 7 times ln 2.
    #[test]
    fn logarithms_and_ranks_undo_a_heavy_tail() {
        let numbers = [1.0, 3.0, 7.0, 15.0, 31.0, 63.0, 127.0];
        let column = Distribution::of(numbers.into_iter());
        assert!(column.is_skewed(&column.log()));
        for curve in [column.log(), column.rank()] {
            assert_features(&curve, &numbers, &[-1.5, -1.0, -0.5, 0.0, 0.5, 1.0, 1.5]);
        }
        assert_features(&column.rank(), &[-50.0, 1e9], &[-1.5, 1.5]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded_cases(300))]

        #[test]
        fn any_column_gives_sound_curves_and_ranks_that_never_fall(
            numbers in prop::collection::vec(prop_oneof![Just(0.0), Just(-3e38), -1e-9..1e-9, -5.0..5.0, 0.0..1e30], 0..40),
        ) {
            let column = Distribution::of(numbers.iter().copied());
            let mut curves = vec![column.standard(), column.log(), column.rank(), column.normal()];
            curves.extend(column.outlier_flags());
            for curve in &curves {
                prop_assert!(curve.is_sound());
                prop_assert!(numbers.iter().all(|&number| curve.at(number).abs() < 100.0));
            }
            let ranks = Vec::from_iter(column.sorted.iter().map(|&number| curves[2].at(number)));
            prop_assert!(ranks.windows(2).all(|pair| pair[0] <= pair[1] + 1e-12));
        }
    }
}
