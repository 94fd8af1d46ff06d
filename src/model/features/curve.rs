//! One feature of a number, as a line with bends. Every scaling, flag and part of a date is one.

use serde::{Deserialize, Serialize};

use crate::support::numbers::mean_and_deviation;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Curve {
    /// Numbers in rising order, each with its feature. Beyond the ends, the first and last pieces go straight on.
    pub knots: Vec<[f64; 2]>,
    /// The feature of a missing number.
    pub missing: f64,
    /// If set, the curve is applied to the remainder after dividing by this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub period: Option<f64>,
}

impl Curve {
    /// Knots whose number does not rise, as rounding may make them, are left out.
    pub fn through(knots: impl IntoIterator<Item = [f64; 2]>) -> Self {
        let mut knots: Vec<[f64; 2]> = knots.into_iter().collect();
        knots.dedup_by(|later, earlier| later[0] <= earlier[0]);
        if let [[_, feature]] = knots[..] {
            knots = vec![[0.0, feature], [1.0, feature]];
        }
        Self { knots, missing: 0.0, period: None }
    }

    /// From 0 at `min` to 1 at `max`.
    pub fn range(min: f64, max: f64) -> Self {
        Self::through([[min, 0.0], [if max > min { max } else { min + 1.0 }, 1.0]])
    }

    /// 1 for a missing number, and otherwise 0.
    pub fn is_missing() -> Self {
        Self { missing: 1.0, ..Self::through([[0.0, 0.0]]) }
    }

    pub fn at(&self, mut number: f64) -> f64 {
        if number.is_nan() {
            return self.missing;
        }
        if let Some(period) = self.period {
            number -= (number / period).floor() * period;
        }
        let bends = &self.knots[1..self.knots.len() - 1];
        let piece = bends.partition_point(|knot| knot[0] <= number);
        let [from, low] = self.knots[piece];
        let [to, high] = self.knots[piece + 1];
        low + (number - from) / (to - from) * (high - low)
    }

    /// The same curve, moved and stretched to a mean of 0 and a deviation of 1 over `numbers`.
    /// A missing number counts as the mean.
    pub fn standardised(mut self, numbers: &[f64]) -> Self {
        let features: Vec<f64> = numbers.iter().map(|&number| self.at(number)).collect();
        let (mean, deviation) = mean_and_deviation(&features);
        for [_, feature] in &mut self.knots {
            *feature = if deviation > 0.0 { (*feature - mean) / deviation } else { 0.0 };
        }
        self
    }

    /// Whether a curve from a file can be used.
    pub fn is_sound(&self) -> bool {
        let knots_rise = self.knots.windows(2).all(|pair| pair[0][0] < pair[1][0]);
        self.knots.len() >= 2 && knots_rise && self.period.is_none_or(|period| period > 0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_curve_joins_its_knots_and_goes_straight_on_beyond_them() {
        let mut curve = Curve::through([[0.0, 1.0], [2.0, 5.0], [2.0, 9.0], [4.0, 4.0]]);
        curve.missing = 7.0;
        let features = [-1.0, 1.0, 2.0, 3.0, 6.0, f64::NAN].map(|number| curve.at(number));
        assert_eq!(features, [-1.0, 3.0, 5.0, 4.5, 3.0, 7.0]);
        curve.period = Some(4.0);
        assert_eq!([-1.0, 9.0].map(|number| curve.at(number)), [4.5, 3.0]);
    }
}
