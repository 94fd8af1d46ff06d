//! Choosing the columns that a tilt depends on: those that the target itself depends on most.
//!
//! So a decision never comes to rest on a column that the target ignores, such as an ID or a protected attribute.

use nalgebra::DMatrix;

use super::boundary::{Answered, Place, log};
use super::features::{self, ColumnFeatures};
use crate::Result;
use crate::data::{Inputs, OneHotGroups, Table};
use crate::error::refuse;
use crate::support::numbers::{evenly_spread, mean, mean_and_deviation};
use crate::target::{self, Target};

/// A copy of a wider table learns little of the other columns.
const MOST_USED: usize = 24;
const MOST_TRIED: usize = 32;
/// Each column is tried on so many rows.
const ROWS_TRIED: usize = 48;
/// A smaller mean change is rounding.
const LEAST_INFLUENCE: f64 = 1e-4;

/// A column, or the one-hot columns that stand for one.
struct Candidate {
    positions: Vec<usize>,
    features: Vec<ColumnFeatures>,
}

/// `near` are the places near the boundary. Adds the rows that the target is asked about to `queries`.
pub(super) fn choose(
    answered: &Answered,
    near: &[Place],
    leave_out: &[String],
    target: &dyn Target,
    queries: &mut usize,
) -> Result<Vec<ColumnFeatures>> {
    let Inputs::Table(table) = &answered.inputs else {
        refuse!("the watermark is for tables, and the data holds images");
    };
    let mut candidates = candidates(&table.pick(near.iter().map(|place| place.row)), leave_out)?;
    if candidates.len() > MOST_TRIED {
        candidates = highest(candidates, MOST_TRIED, |candidate| correlation(candidate, answered))?;
    }
    let tried: Vec<Place> = evenly_spread(near.len(), ROWS_TRIED).map(|position| near[position]).collect();
    *queries += tried.len() * candidates.len();
    let used =
        highest(candidates, MOST_USED, |candidate| influence(candidate, answered, table, &tried, target))?;
    Ok(used.into_iter().flat_map(|candidate| candidate.features).collect())
}

fn candidates(near: &Table, leave_out: &[String]) -> Result<Vec<Candidate>> {
    let left_out: Vec<usize> =
        leave_out.iter().map(|name| near.schema().position(name)).collect::<Result<_>>()?;
    let mut groups: Vec<Vec<usize>> = OneHotGroups::of(near.schema()).columns().collect();
    let stands_alone = |&column: &usize| near.schema().columns[column].one_hot.is_none();
    groups.extend((0..near.width()).filter(stands_alone).map(|column| vec![column]));
    groups.sort();
    // The rest of a one-hot group would give away the column that was left out.
    groups.retain(|positions| !positions.iter().any(|position| left_out.contains(position)));
    let candidate = |positions: Vec<usize>| {
        let features: Vec<_> =
            positions.iter().filter_map(|&column| ColumnFeatures::fit(near, column)).collect();
        (!features.is_empty()).then_some(Candidate { positions, features })
    };
    Ok(groups.into_iter().filter_map(candidate).collect())
}

/// At most `count`, in their own order.
fn highest(
    candidates: Vec<Candidate>,
    count: usize,
    measure: impl Fn(&Candidate) -> Result<f64>,
) -> Result<Vec<Candidate>> {
    let mut measured = Vec::new();
    for candidate in candidates {
        measured.push((measure(&candidate)?, candidate));
    }
    measured.retain(|(measure, _)| *measure > LEAST_INFLUENCE);
    measured.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut kept: Vec<Candidate> = measured.into_iter().take(count).map(|(_, candidate)| candidate).collect();
    kept.sort_by_key(|candidate| candidate.positions[0]);
    Ok(kept)
}

/// The highest of any of its features with any of the target's outputs. It costs no query.
fn correlation(candidate: &Candidate, answered: &Answered) -> Result<f64> {
    let rows = answered.len();
    let mut outputs = match &answered.answers.numbers {
        Some(numbers) => DMatrix::from_column_slice(rows, 1, numbers),
        None => DMatrix::from_fn(rows, answered.answers.classes.len(), |row, class| {
            answered.scores(row)[class].into()
        }),
    };
    let mut features = features::of(&candidate.features, &answered.inputs)?;
    for mut column in outputs.column_iter_mut().chain(features.column_iter_mut()) {
        column.add_scalar_mut(-column.mean());
        column.try_normalize_mut(0.0);
    }
    Ok(features.tr_mul(&outputs).amax())
}

/// How far the target's answers move when each row takes these cells from another.
fn influence(
    candidate: &Candidate,
    answered: &Answered,
    table: &Table,
    tried: &[Place],
    target: &dyn Target,
) -> Result<f64> {
    let mut cells = Vec::new();
    for (place, other) in tried.iter().zip(evenly_spread(table.len(), tried.len())) {
        // A regressor's places are evenly spread too, and a row must not be paired with itself.
        let other = (other + table.len() / 3 + 1) % table.len();
        let mut row = table.row(place.row).to_vec();
        candidate.positions.iter().for_each(|&column| row[column] = table.row(other)[column]);
        cells.extend(row);
    }
    let moved = target::ask(target, &Inputs::Table(table.with_cells(cells)))?;
    let places = moved.answered().map(|position| tried[position]);
    let changes: Vec<f64> = match &moved.numbers {
        Some(numbers) => {
            let spread = mean_and_deviation(answered.answers.numbers().unwrap_or_default()).1;
            places.zip(numbers).map(|(place, number)| (number - place.value).abs() / spread).collect()
        }
        None => {
            let lead = |scores: &[f32], [top, next]: [usize; 2]| log(scores[top]) - log(scores[next]);
            let change = |(place, scores): (Place, &[f32])| {
                place
                    .pair
                    .map_or(0.0, |pair| (lead(scores, pair) - lead(answered.scores(place.row), pair)).abs())
            };
            places
                .zip(moved.score_rows().filter(|_| moved.classes == answered.answers.classes))
                .map(change)
                .collect()
        }
    };
    Ok(mean(changes).unwrap_or(0.0))
}
