//! Copies of the unmarked target, which show how any copy errs.
//!
//! A linear copy cuts corners, and a forest flattens weak effects. Left in, those errors would pass for a tilt in
//! some direction, and drown the key's. The references know no key, so taking them out keeps the test exact.

use burn::tensor::Device;
use rand::seq::index;
use rayon::prelude::*;

use super::Design;
use super::boundary::{Answered, Place};
use crate::Result;
use crate::data::Inputs;
use crate::model::fit::table::{Examples, TableFitter};
use crate::model::fit::targets::Targets;
use crate::model::{Arch, FitOptions, Input, Output, Recipe, ViewName, Views};
use crate::support::{numbers, rng};

const COPIES: u64 = 8;
/// Each learns from so many rows, or from half of them.
const ROWS_LEARNED: usize = 1000;

/// For each family of copies, the value that they give each place on average. None has learned that very row.
pub(super) fn values(design: &Design, answered: &Answered, places: &[Place]) -> Result<Vec<Vec<f64>>> {
    let Inputs::Table(table) = &answered.inputs else { return Ok(Vec::new()) };
    let schema = table.model_schema();
    if schema.columns.is_empty() {
        return Ok(Vec::new());
    }
    let examples = Examples { cells: schema.cells_of(table)?, targets: targets(design, answered) };
    let tested = examples.pick(&Vec::from_iter(places.iter().map(|place| place.row)));
    let usual = FitOptions::default().recipe(&Input::Table(schema.clone()));
    // A few deep trees err as a random forest does.
    let like_a_forest = Recipe { trees: 12, depth: 8, ..usual.clone() };
    let boosted = Recipe { trees: 60, ..usual.clone() };
    let views = Views::new(schema, table.clone());

    let mut families = Vec::new();
    for (arch, recipe) in [(Arch::Linear, &usual), (Arch::Trees, &boosted), (Arch::Trees, &like_a_forest)] {
        let held_out_values = |seed: u64| -> Result<Vec<Option<f64>>> {
            let count = ROWS_LEARNED.min(table.len() / 2);
            let mut learned =
                index::sample(&mut rng::seeded(seed, "reference"), table.len(), count).into_vec();
            learned.sort_unstable();
            let fitter = TableFitter { views: &views, recipe, device: &Device::flex(), seed };
            let copy = fitter.fit_one(arch.clone(), ViewName::Standard, &examples.pick(&learned))?;
            let answers = copy.predict_cells(&tested.cells)?;
            let value = |(place, answer): (&Place, &[f64])| {
                learned.binary_search(&place.row).is_err().then(|| value_of(design, place, answer))
            };
            Ok(places.iter().zip(answers.chunks(design.outputs())).map(value).collect())
        };
        let copies: Vec<_> = (0..COPIES).into_par_iter().map(held_out_values).collect::<Result<_>>()?;
        let mean = |(position, place): (usize, &Place)| {
            let held_out = copies.iter().filter_map(|values| values[position]);
            numbers::mean(held_out).unwrap_or(design.scaled(place.value))
        };
        families.push(places.iter().enumerate().map(mean).collect());
    }
    Ok(families)
}

/// The labels follow the key's threshold, as those of a marked target do.
fn targets(design: &Design, answered: &Answered) -> Targets {
    if let Some(numbers) = &answered.answers.numbers {
        return Targets::plain(Output::Number, numbers.clone());
    }
    let one_hot = |scores: &[f32]| {
        let label = design.label(scores);
        (0..scores.len()).map(move |class| f64::from(class == label))
    };
    Targets::plain(
        Output::Classes(design.classes.clone()),
        answered.answers.score_rows().flat_map(one_hot).collect(),
    )
}

fn value_of(design: &Design, place: &Place, answer: &[f64]) -> f64 {
    // A copy that is very sure is no more likely to be right.
    let log = |class: usize| (answer[class] + 1e-3).ln();
    place.pair.map_or_else(|| design.scaled(answer[0]), |[top, next]| log(top) - log(next))
}
