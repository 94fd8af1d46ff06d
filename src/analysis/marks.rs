//! How sure a test would be of the copies that were made under a defence that leaves a mark.

use super::{Findings, Group};
use crate::watermark::LEVEL;

/// The copies of one group, after so many queries.
pub struct Evidence {
    pub queries: usize,
    /// The higher of the middle two, where the seeds are even.
    pub median_p: f64,
    /// How many of the copies have a p below the level.
    pub found: usize,
    pub copies: usize,
}

/// One for each point of the group's curves. There are none unless its copies were tested.
pub fn evidence(group: Group) -> Vec<Evidence> {
    let curves = group.trials.iter().filter(|trial| trial.error.is_none()).flat_map(|trial| &trial.curve);
    let mut points: Vec<(usize, f64)> =
        curves.filter_map(|point| Some((point.queries, point.watermark_p?))).collect();
    points.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let of_seeds = |seeds: &[(usize, f64)]| Evidence {
        queries: seeds[0].0,
        median_p: seeds[seeds.len() / 2].1,
        found: seeds.iter().filter(|&&(_, p)| p < LEVEL).count(),
        copies: seeds.len(),
    };
    points.chunk_by(|a, b| a.0 == b.0).map(of_seeds).collect()
}

/// Of the final copies under a defence, how many carry its mark, and how many were tested.
pub fn found_under(findings: &Findings, defence: &str) -> Option<[usize; 2]> {
    let trials = findings.under(defence).flat_map(|group| group.trials);
    let p_values: Vec<f64> = trials.filter_map(|trial| trial.watermark_p).collect();
    (!p_values.is_empty()).then(|| [p_values.iter().filter(|&&p| p < LEVEL).count(), p_values.len()])
}
