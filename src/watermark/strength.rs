//! The default strength: the highest that is expected to cost honest callers little.
//!
//! One value in logits would not serve all targets. It would cost a point where most rows lie near the boundary,
//! and leave no trace where few do. The expectation is over keys, so the design stays apart from the key.

use statrs::distribution::{ContinuousCDF, Normal};

use super::Design;
use super::boundary::{Answered, Place, log};
use crate::Result;
use crate::error::refuse;

const ACCURACY_LOST: f64 = 0.0033;
const MOST_CHANGED: f64 = 0.07;
/// Accuracy says little of a rare class, so each that has some rows keeps most of them.
const MOST_OF_A_CLASS: f64 = 0.2;
const ROWS_OF_A_CLASS: f64 = 20.0;
const STRONGEST: f64 = 1.5;
/// With fewer labels changed among the owner's rows, a copier would hardly meet one.
const FEWEST_CHANGED: f64 = 0.5;
/// A regressor's, in standard deviations of its numbers. That is a quarter of the usual tolerance.
const OF_NUMBERS: f64 = 0.06;

/// A row's chance to change its label, and what that would cost.
struct Risk {
    class: usize,
    /// Its margin, in standard deviations of a tilt of strength 1.
    distance: f64,
    accuracy_at_stake: f64,
}

pub(super) fn usual(design: &Design, answered: &Answered, places: &[Place]) -> Result<f64> {
    let effects = design.effects(&answered.inputs.pick(places.iter().map(|place| place.row)), places)?;
    let sharpness = sharpness(answered, places);
    let mut risks = Vec::new();
    for (place, effects) in places.iter().zip(effects.row_iter()) {
        let Some([top, next]) = place.pair else { return Ok(OF_NUMBERS) };
        let scores = answered.scores(place.row);
        let deviation = effects.norm() / (design.dimension() as f64).sqrt();
        risks.push(Risk {
            class: top,
            distance: place.value / deviation.max(1e-9),
            accuracy_at_stake: f64::from(scores[top] + scores[next]) * (sharpness * place.value / 2.0).tanh(),
        });
    }

    // The costs rise with the strength, so it is found by bisection.
    let (mut affordable, mut too_high) = (0.0, STRONGEST);
    for _ in 0..12 {
        let middle = f64::midpoint(affordable, too_high);
        if is_affordable(&risks, design.classes.len(), middle) {
            affordable = middle
        } else {
            too_high = middle
        }
    }
    if affordable < 0.01 || risks.iter().map(|risk| risk.chance(affordable)).sum::<f64>() < FEWEST_CHANGED {
        refuse!(
            "the target's scores put too few rows near its boundary for a watermark to change any label; \
             give more rows, and ones that it was not trained on"
        );
    }
    Ok((affordable * 1000.0).round() / 1000.0)
}

impl Risk {
    fn chance(&self, strength: f64) -> f64 {
        Normal::standard().sf(self.distance / strength)
    }
}

fn is_affordable(risks: &[Risk], classes: usize, strength: f64) -> bool {
    let (mut rows, mut changed, mut lost) = (vec![0.0f64; classes], vec![0.0; classes], 0.0);
    for risk in risks {
        let chance = risk.chance(strength);
        rows[risk.class] += 1.0;
        changed[risk.class] += chance;
        lost += chance * risk.accuracy_at_stake;
    }
    let all = risks.len() as f64;
    lost <= ACCURACY_LOST * all
        && changed.iter().sum::<f64>() <= MOST_CHANGED * all
        && rows
            .iter()
            .zip(changed)
            .all(|(rows, changed)| changed <= MOST_OF_A_CLASS * rows.max(ROWS_OF_A_CLASS))
}

/// What the target's logits must be multiplied by to be true, as in temperature scaling. It is 1 without true labels.
fn sharpness(answered: &Answered, places: &[Place]) -> f64 {
    let Some(truth) = answered.true_classes() else { return 1.0 };
    let lead_of_truth = |place: &Place| {
        let ([top, next], class) = (place.pair?, truth[place.row]?);
        let scores = answered.scores(place.row);
        let lead = log(scores[top]) - log(scores[next]);
        (place.value < 2.0 && [top, next].contains(&class)).then_some(if class == top { lead } else { -lead })
    };
    let leads: Vec<f64> = places.iter().filter_map(lead_of_truth).collect();
    // The last term holds it near 1 where the rows are few.
    let loss = |factor: f64| {
        leads.iter().map(|lead| (-factor * lead).exp().ln_1p()).sum::<f64>() + factor.ln().powi(2)
    };
    let tried = (-30..=80).map(|step| 1.05f64.powi(step)).map(|factor| (loss(factor), factor));
    tried.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(1.0, |(_, factor)| factor)
}
