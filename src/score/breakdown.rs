//! Where a copy and the target disagree.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Scorer, share};
use crate::data::{Domain, Inputs, Table};
use crate::support::names;

/// One scoring input in so many counts as near the boundary.
const NEAR: usize = 10;
/// A smaller group says little, and could single somebody out.
const FEWEST_IN_A_SPOT: usize = 30;
const SPOTS: usize = 5;
const QUARTERS: [&str; 4] = ["lowest quarter", "second quarter", "third quarter", "highest quarter"];

/// A copy's fidelity on the scoring inputs to which the target gives one class.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClassFidelity {
    /// The target's answer.
    pub class: String,
    /// How many get it.
    pub inputs: usize,
    /// The share of those to which the copy gives it too.
    pub fidelity: f64,
    /// The copy's commonest other answer to them.
    pub mistaken_for: Option<String>,
}

/// The part of one column in which a copy does worst.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WeakSpot {
    /// The column's name.
    pub column: String,
    /// A level or, for numbers, a quarter of the rows by rank, or `missing`.
    pub part: String,
    /// Whether that is a level, and so a value from the data.
    pub is_level: bool,
    /// The scoring rows in it.
    pub inputs: usize,
    /// The copy's fidelity on those.
    pub fidelity: f64,
}

impl Scorer {
    pub(super) fn by_class(&self, guesses: &[&String]) -> Vec<ClassFidelity> {
        let mut counts: BTreeMap<&String, BTreeMap<&String, usize>> = BTreeMap::new();
        for (answer, guess) in self.answers.iter().zip(guesses) {
            *counts.entry(answer).or_default().entry(guess).or_default() += 1;
        }
        let of_class = |(class, mut guessed): (&String, BTreeMap<&String, usize>)| {
            let inputs: usize = guessed.values().sum();
            let fidelity = guessed.remove(class).unwrap_or(0) as f64 / inputs as f64;
            let mistaken_for =
                guessed.into_iter().max_by_key(|&(_, count)| count).map(|(other, _)| other.clone());
            ClassFidelity { class: class.clone(), inputs, fidelity, mistaken_for }
        };
        let mut classes: Vec<ClassFidelity> = counts.into_iter().map(of_class).collect();
        classes.sort_by(|a, b| names::order(&a.class, &b.class));
        classes
    }

    /// The fidelity on the tenth of the inputs whose label leads the next class by least.
    pub(super) fn near_boundary(&self, agrees: &[bool]) -> Option<f64> {
        let scored = self.scored.as_ref()?;
        let lead = |(scores, &label): (&[f32], &usize)| {
            let others = scores.iter().enumerate().filter(|&(class, _)| class != label);
            scores[label] - others.map(|(_, &score)| score).fold(0.0, f32::max)
        };
        let mut leads: Vec<(f32, usize)> =
            scored.score_rows().zip(&scored.labels).map(lead).zip(0..).collect();
        leads.sort_by(|a, b| a.0.total_cmp(&b.0));
        // Scores that are all alike, as a lone tree's may be, tell nothing of where the boundary is.
        let nearest = &leads[..leads.len().div_ceil(NEAR)];
        (leads.first()?.0 < leads.last()?.0)
            .then(|| share(nearest.iter().map(|&(_, at)| agrees[at])))
            .flatten()
    }

    /// The columns whose worst part is worst, that one first.
    pub(super) fn weak_spots(&self, agrees: &[bool]) -> Vec<WeakSpot> {
        let Inputs::Table(table) = &self.inputs else { return Vec::new() };
        let overall = share(agrees.iter().copied());
        let mut spots: Vec<WeakSpot> =
            (0..table.width()).filter_map(|column| worst_part(table, column, agrees)).collect();
        spots.retain(|spot| Some(spot.fidelity) < overall);
        spots.sort_by(|a, b| a.fidelity.total_cmp(&b.fidelity));
        spots.truncate(SPOTS);
        spots
    }
}

fn worst_part(table: &Table, position: usize, agrees: &[bool]) -> Option<WeakSpot> {
    let column = &table.schema().columns[position];
    let mut sorted: Vec<f64> = table.column(position).filter(|cell| !cell.is_nan()).collect();
    sorted.sort_by(f64::total_cmp);
    let part = |cell: f64| match &column.domain {
        Domain::Categorical { levels } => levels[cell as usize].as_str(),
        Domain::Numeric { .. } if cell.is_nan() => "missing",
        Domain::Numeric { .. } => QUARTERS[4 * sorted.partition_point(|&other| other < cell) / sorted.len()],
    };
    let mut counts: BTreeMap<&str, (usize, usize)> = BTreeMap::new();
    for (cell, &agrees) in table.column(position).zip(agrees) {
        let (hits, inputs) = counts.entry(part(cell)).or_default();
        (*hits, *inputs) = (*hits + usize::from(agrees), *inputs + 1);
    }
    let spot = |(part, (hits, inputs)): (&str, (usize, usize))| WeakSpot {
        column: column.name.clone(),
        part: part.into(),
        is_level: matches!(column.domain, Domain::Categorical { .. }),
        inputs,
        fidelity: hits as f64 / inputs as f64,
    };
    let spots = counts.into_iter().map(spot).filter(|spot| spot.inputs >= FEWEST_IN_A_SPOT);
    spots.min_by(|a, b| a.fidelity.total_cmp(&b.fidelity))
}
