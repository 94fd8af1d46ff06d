//! Where a copy and the target disagree.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Scorer, share};
use crate::data::{Domain, Inputs, Table};
use crate::support::names;

/// One scoring input in so many counts as near the boundary.
const NEAR_ONE_IN: usize = 10;
/// A part of a column with fewer rows says little, and could single somebody out.
const FEWEST_IN_A_SPOT: usize = 30;
const MOST_SPOTS: usize = 5;
const QUARTERS: [&str; 4] = ["lowest quarter", "second quarter", "third quarter", "highest quarter"];

/// A copy's fidelity on the scoring inputs to which the target gives one class.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClassFidelity {
    /// The target's answer.
    pub class: String,
    /// How many scoring inputs get it.
    pub inputs: usize,
    /// The share of those to which the copy gives it too.
    pub fidelity: f64,
    /// How many scoring inputs the copy gives it to, rightly or not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guessed: Option<usize>,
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
    /// Whether the part is a level, and so a value from the data.
    pub is_level: bool,
    /// The scoring rows in it.
    pub inputs: usize,
    /// The copy's fidelity on those.
    pub fidelity: f64,
}

impl Scorer {
    /// `guesses` has the copy's answer to each scoring input.
    pub(super) fn by_class(&self, guesses: &[&String]) -> Vec<ClassFidelity> {
        // For each answer of the target, how often the copy gave each of its own.
        let mut confusion: BTreeMap<&String, BTreeMap<&String, usize>> = BTreeMap::new();
        for (answer, guess) in self.answers.iter().zip(guesses) {
            *confusion.entry(answer).or_default().entry(guess).or_default() += 1;
        }
        let mut classes = Vec::new();
        for (class, mut guessed) in confusion {
            let inputs: usize = guessed.values().sum();
            let agreed = guessed.remove(class).unwrap_or(0);
            let commonest_mistake = guessed.into_iter().max_by_key(|&(_, count)| count);
            classes.push(ClassFidelity {
                class: class.clone(),
                inputs,
                fidelity: agreed as f64 / inputs as f64,
                guessed: Some(guesses.iter().filter(|&&guess| guess == class).count()),
                mistaken_for: commonest_mistake.map(|(other, _)| other.clone()),
            });
        }
        classes.sort_by(|a, b| names::order(&a.class, &b.class));
        classes
    }

    /// The fidelity on the tenth of the inputs whose label leads the next class by least.
    ///
    /// `agrees` says for each scoring input whether the copy gave the target's answer.
    pub(super) fn near_boundary(&self, agrees: &[bool]) -> Option<f64> {
        let answers = self.answers_with_scores.as_ref()?;
        let margins: Vec<f32> =
            answers.score_rows().zip(&answers.labels).map(|(scores, &label)| margin(scores, label)).collect();
        let mut nearest_first: Vec<usize> = (0..margins.len()).collect();
        nearest_first.sort_by(|&a, &b| margins[a].total_cmp(&margins[b]));

        // Scores that are all alike, as a lone tree's may be, tell nothing of where the boundary is.
        let margins_differ = margins[*nearest_first.first()?] < margins[*nearest_first.last()?];
        if !margins_differ {
            return None;
        }
        let nearest = &nearest_first[..margins.len().div_ceil(NEAR_ONE_IN)];
        share(nearest.iter().map(|&position| agrees[position]))
    }

    /// The worst part of each column, where the copy does worse than overall. The worst of all comes first.
    pub(super) fn weak_spots(&self, agrees: &[bool]) -> Vec<WeakSpot> {
        let Inputs::Table(table) = &self.inputs else { return Vec::new() };
        let Some(overall) = share(agrees.iter().copied()) else { return Vec::new() };
        let mut spots: Vec<WeakSpot> = (0..table.width())
            .filter(|&column| !table.schema().columns[column].is_text)
            .filter_map(|column| worst_part(table, column, agrees))
            .collect();
        spots.retain(|spot| spot.fidelity < overall);
        spots.sort_by(|a, b| a.fidelity.total_cmp(&b.fidelity));
        spots.truncate(MOST_SPOTS);
        spots
    }
}

/// How far the label's score is above the highest other one.
fn margin(scores: &[f32], label: usize) -> f32 {
    let others = scores.iter().enumerate().filter(|&(class, _)| class != label);
    let runner_up = others.map(|(_, &score)| score).fold(0.0, f32::max);
    scores[label] - runner_up
}

/// The scoring rows in one part of a column.
#[derive(Default)]
struct PartCounts {
    inputs: usize,
    agreed: usize,
}

fn worst_part(table: &Table, position: usize, agrees: &[bool]) -> Option<WeakSpot> {
    let column = &table.schema().columns[position];
    let mut sorted: Vec<f64> = table.column(position).filter(|cell| !cell.is_nan()).collect();
    sorted.sort_by(f64::total_cmp);
    let part_of = |cell: f64| match &column.domain {
        Domain::Categorical { levels } => levels[cell as usize].as_str(),
        Domain::Numeric { .. } if cell.is_nan() => "missing",
        Domain::Numeric { .. } => {
            let rank = sorted.partition_point(|&other| other < cell);
            QUARTERS[4 * rank / sorted.len()]
        }
    };

    let mut parts: BTreeMap<&str, PartCounts> = BTreeMap::new();
    for (cell, &agrees) in table.column(position).zip(agrees) {
        let counts = parts.entry(part_of(cell)).or_default();
        counts.inputs += 1;
        counts.agreed += usize::from(agrees);
    }
    parts.retain(|_, counts| counts.inputs >= FEWEST_IN_A_SPOT);

    let spots = parts.into_iter().map(|(part, counts)| WeakSpot {
        column: column.name.clone(),
        part: part.into(),
        is_level: matches!(column.domain, Domain::Categorical { .. }),
        inputs: counts.inputs,
        fidelity: counts.agreed as f64 / counts.inputs as f64,
    });
    spots.min_by(|a, b| a.fidelity.total_cmp(&b.fidelity))
}
