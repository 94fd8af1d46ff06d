//! DiCE's sparsity pass: undo small numeric changes as far as the counterfactual stays valid.
//!
//! DiCE steps back one unit at a time by default. This is its bisecting variant, which needs far
//! fewer evaluations, except that it ends on the last valid value and not on the last one tried.

use super::local::{Candidate, Problem};
use super::space::Allowed;
use crate::Result;
use crate::data::{Table, round_to};

/// How widely a numeric column varies in the training rows, in its own units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    /// The median absolute deviation, which is zero for a column that mostly holds one value.
    pub deviation: f64,
    /// The largest change that counts as small.
    pub small: f64,
}

/// One for each column. Those of categorical columns mean nothing.
pub fn spreads(training: &Table, small_quantile: f64) -> Vec<Spread> {
    let spread = |column: usize| {
        let mut values: Vec<f64> = training.column(column).collect();
        values.sort_by(f64::total_cmp);
        let deviation = quantile(&deviations(&values), 0.5);
        values.dedup();
        let small =
            quantile(&deviations(&values), small_quantile).min(if deviation > 0.0 { deviation } else { 1.0 });
        Spread { deviation, small: if small_quantile > 0.0 { small } else { 0.0 } }
    };
    (0..training.width()).map(spread).collect()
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
    let (below, above) = (sorted[position.floor() as usize], sorted[position.ceil() as usize]);
    below + (above - below) * position.fract()
}

pub fn undo_small_changes(problem: &Problem, candidates: &mut [Candidate]) -> Result<()> {
    let Some(spreads) = &problem.space.spreads else { return Ok(()) };
    let mut columns: Vec<usize> = (0..spreads.len()).collect();
    columns.sort_by(|&a, &b| spreads[b].small.total_cmp(&spreads[a].small));
    for column in columns {
        let Allowed::Interval { low, high, decimals } = problem.space.allowed[column] else { continue };
        // For each candidate still moving: the value to try, and the nearest one known to fail.
        let mut moving: Vec<(usize, f64, f64)> = Vec::new();
        for (index, candidate) in candidates.iter().enumerate() {
            let (own, changed) = (problem.rows.row(candidate.row)[column], candidate.cells[column]);
            let goal = own.clamp(low, high);
            if changed != goal && (changed - own).abs() <= spreads[column].small {
                moving.push((index, goal, goal));
            }
        }
        while !moving.is_empty() {
            let attempt = |&(index, value, _): &(usize, f64, f64)| {
                let mut cells = candidates[index].cells.clone();
                cells[column] = value;
                Candidate { row: candidates[index].row, cells }
            };
            let verdicts = problem.judge(&moving.iter().map(attempt).collect::<Vec<_>>())?;
            let mut verdicts = verdicts.into_iter();
            moving.retain_mut(|(index, tried, invalid)| {
                let valid = &mut candidates[*index].cells[column];
                *(if verdicts.next().flatten().is_some() { &mut *valid } else { &mut *invalid }) = *tried;
                *tried = round_to(valid.midpoint(*invalid), decimals);
                valid.min(*invalid) < *tried && *tried < valid.max(*invalid)
            });
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Value::Number;

    #[test]
    fn spreads_follow_dice() {
        // First column: median 4, deviations 3 3 2 0 2 6 16. Its distinct values have median 5 and
        // deviations 1 1 3 4 5 15, whose 0.3-quantile lies halfway from 1 to 3.
        let rows = [(1, 0), (1, 0), (2, 0), (4, 0), (6, 0), (10, 50), (20, 90)];
        let rows = rows.map(|(a, b)| vec![Number(a.into()), Number(b.into())]);
        let spreads = spreads(&Table::new(&["a", "b"], &rows).unwrap(), 0.3);
        assert_eq!(spreads, [Spread { deviation: 3.0, small: 2.0 }, Spread { deviation: 0.0, small: 1.0 }]);
    }
}
