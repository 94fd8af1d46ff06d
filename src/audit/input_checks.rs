//! Signs that the target is asked wrongly. Each stops the audit before its budget is spent, since the
//! figures would describe another model.

use super::Audit;
use super::recheck::SCORE_NOISE;
use crate::Result;
use crate::data::{InputSpec, Inputs};
use crate::error::refuse;
use crate::score::{Disagreement, Scorer};
use crate::settings::Config;
use crate::support::numbers::percent;
use crate::target;

/// How many of the user's own inputs a Python model is asked about.
const OWN_INPUTS: usize = 200;

/// Stops with the `sign`, unless the user knows better. Then it is a warning for the report.
pub fn stop_unless_trusted(config: &Config, sign: Option<String>) -> Result<Option<String>> {
    match sign {
        Some(sign) if !config.audit.trust_inputs => {
            refuse!("{sign}. If the inputs are right as they are, pass --trust-inputs")
        }
        sign => Ok(sign),
    }
}

/// Whether a Python model answers the user's own inputs as it did when they came through Mimetry.
/// `answered` are the scoring inputs that it did not refuse. Also returns the queries that this took.
pub fn own_inputs_differ(
    audit: &Audit,
    scorer: &Scorer,
    answered: &[usize],
) -> Result<(Option<String>, usize)> {
    if audit.config.http.noisy {
        return Ok((None, 0));
    }
    let count = answered.len().min(OWN_INPUTS);
    let positions: Vec<usize> =
        answered[..count].iter().map(|&input| audit.split.split.scoring[input]).collect();
    let Some(own) = audit.target.answer_own(&positions)? else { return Ok((None, 0)) };
    if own.differences(&scorer.target_answers(), SCORE_NOISE) == 0 {
        return Ok((None, count));
    }
    // A model that draws random numbers differs from itself too, and another looks at the whole batch.
    let inputs = scorer.examples().0.pick(0..count);
    let ours = target::ask(&audit.target, &inputs)?;
    let is_steady =
        audit.target.answer_own(&positions)?.is_some_and(|again| again.differences(&own, SCORE_NOISE) == 0);
    let differing = own.differences(&ours, SCORE_NOISE);
    let sign = (is_steady && differing > 0).then(|| {
        format!(
            "the model answers {differing} of {count} of your inputs differently when they come through Mimetry; \
             it may read the frame's index, or a column that --label or --ignore takes away"
        )
    });
    Ok((sign, 3 * count))
}

/// Whether the true labels name the target's classes, and its answers tell nothing about them.
pub fn answers_miss_the_labels(audit: &Audit, scorer: &Scorer) -> Option<String> {
    let accuracy = percent(scorer.target_accuracy()?);
    // Where the classes are colours, swapped channels look just like swapped classes.
    let or_colours = match &audit.data.scoring.inputs {
        Inputs::Images(images) if images.shape.channels == 3 => {
            ", or if it takes blue first, --channel-order bgr"
        }
        _ => "",
    };
    Some(match scorer.disagreement_with_truth()? {
        Disagreement::Misnumbered(names) => format!(
            "the target's accuracy is {accuracy}, and it seems to number its classes in another way than the data; pass --classes {:?}{or_colours}",
            names.join(",")
        ),
        Disagreement::Unrelated => {
            let causes = match (&audit.data.scoring.inputs, audit.target.input_spec()) {
                (Inputs::Images(_), _) => {
                    "the scaling of pixels (--pixel-max, --pixel-mean, --pixel-std), the order of the channels (--channel-order bgr)"
                }
                (Inputs::Table(_), InputSpec::Named(_)) => {
                    "that numbers have the scale and levels the codes (--codes) that it was trained on"
                }
                (Inputs::Table(_), _) => {
                    "the order of the columns (--columns), that numbers have the scale and levels the codes (--codes) that it was trained on"
                }
            };
            format!(
                "the target's answers tell nothing about the true labels (its accuracy is {accuracy}), so it does not seem to get \
                 its inputs as it expects them; check {causes}, and the numbering of the classes (--classes)"
            )
        }
    })
}
