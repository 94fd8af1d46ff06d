//! How far apart two rows lie: each number in its column's unit, and 1 for any other change.

use crate::data::{Domain, Schema, Table, same};

#[derive(Clone)]
pub struct Metric {
    /// For each column the change that counts as 1, if it holds numbers.
    pub units: Vec<Option<f64>>,
}

/// How widely a numeric column varies in the training rows, in its own units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    /// The median absolute deviation. That is zero for a column that mostly holds one value, where DiCE takes
    /// the whole range and makes any change nearly free; this takes the mean absolute deviation.
    pub unit: f64,
    /// The largest change that counts as small.
    pub small: f64,
}

impl Metric {
    /// With no rows to go by, a column's unit is its range.
    pub fn of_ranges(schema: &Schema) -> Self {
        let unit = |domain: &Domain| match *domain {
            Domain::Numeric { min, max, .. } => Some(if max > min { max - min } else { 1.0 }),
            Domain::Categorical { .. } => None,
        };
        Self { units: schema.columns.iter().map(|column| unit(&column.domain)).collect() }
    }

    pub fn of_rows(rows: &Table) -> Self {
        let mut metric = Self::of_ranges(rows.schema());
        metric.use_spreads(&spreads(rows, 0.0));
        metric
    }

    /// Takes the units of the numeric columns from their spreads.
    pub fn use_spreads(&mut self, spreads: &[Spread]) {
        for (unit, spread) in self.units.iter_mut().zip(spreads) {
            if unit.is_some() {
                *unit = Some(spread.unit);
            }
        }
    }

    pub fn between(&self, a: &[f64], b: &[f64]) -> f64 {
        let along = |((&a, &b), unit): ((&f64, &f64), &Option<f64>)| match unit {
            Some(unit) if !(a - b).is_nan() => (a - b).abs() / unit,
            _ => f64::from(!same(a, b)),
        };
        a.iter().zip(b).zip(&self.units).map(along).sum()
    }
}

/// How many cells differ.
pub fn changes(a: &[f64], b: &[f64]) -> usize {
    a.iter().zip(b).filter(|&(&a, &b)| !same(a, b)).count()
}

/// One for each column. Those of categorical columns mean nothing.
pub fn spreads(training: &Table, small_quantile: f64) -> Vec<Spread> {
    let of_column = |column: usize| {
        let values = training.column(column).filter(|value| !value.is_nan());
        spread(values.collect(), small_quantile)
    };
    (0..training.width()).map(of_column).collect()
}

/// As in DiCE, a small change is at most that quantile of the distinct values' deviations.
fn spread(mut values: Vec<f64>, small_quantile: f64) -> Spread {
    if values.is_empty() {
        values.push(0.0);
    }
    values.sort_by(f64::total_cmp);
    let all_deviations = deviations(&values);
    let median_deviation = quantile(&all_deviations, 0.5);
    let mean_deviation = all_deviations.iter().sum::<f64>() / all_deviations.len() as f64;
    let unit = [median_deviation, mean_deviation].into_iter().find(|&unit| unit > 0.0).unwrap_or(1.0);
    if small_quantile <= 0.0 {
        return Spread { unit, small: 0.0 };
    }
    values.dedup();
    let at_most = if median_deviation > 0.0 { median_deviation } else { 1.0 };
    Spread { unit, small: quantile(&deviations(&values), small_quantile).min(at_most) }
}

/// Distances from the median, sorted like the values.
fn deviations(sorted: &[f64]) -> Vec<f64> {
    let median = quantile(sorted, 0.5);
    let mut deviations: Vec<f64> = sorted.iter().map(|value| (value - median).abs()).collect();
    deviations.sort_by(f64::total_cmp);
    deviations
}

/// Interpolated as in NumPy.
fn quantile(sorted: &[f64], share: f64) -> f64 {
    let position = share * (sorted.len() - 1) as f64;
    let below = sorted[position.floor() as usize];
    let above = sorted[position.ceil() as usize];
    below + (above - below) * position.fract()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Value::{Missing, Number};

    #[test]
    fn spreads_follow_dice() {
        // First column: median 4, deviations 3 3 2 0 2 6 16. Its distinct values have median 5 and
        // deviations 1 1 3 4 5 15, whose 0.3-quantile lies halfway from 1 to 3.
        let rows = [(1, 0), (1, 0), (2, 0), (4, 0), (6, 0), (10, 50), (20, 90)];
        let mut rows = rows.map(|(a, b)| vec![Number(a.into()), Number(b.into())]).to_vec();
        rows.push(vec![Missing; 2]);
        assert_eq!(
            spreads(&Table::new(&["a", "b"], &rows).unwrap(), 0.3),
            [Spread { unit: 3.0, small: 2.0 }, Spread { unit: 20.0, small: 1.0 }]
        );
    }

    #[test]
    fn a_level_or_a_missing_value_that_changes_counts_as_one() {
        let metric = Metric { units: vec![Some(4.0), None, Some(1.0), Some(1.0)] };
        assert_eq!(metric.between(&[1.0, 0.0, f64::NAN, f64::NAN], &[3.0, 5.0, f64::NAN, 70.0]), 2.5);
    }
}
