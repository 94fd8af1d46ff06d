//! Signs that the target is asked wrongly. Each stops the audit before its budget is spent, since the
//! figures would describe another model.

use super::Audit;
use super::recheck::SCORE_NOISE;
use crate::Result;
use crate::data::{InputSpec, Inputs};
use crate::error::refuse;
use crate::score::{Disagreement, Scorer, z_of_order};
use crate::settings::Config;
use crate::support::names;
use crate::support::numbers::percent;
use crate::target;

/// How many of the user's own inputs a Python model is asked about.
const OWN_INPUTS: usize = 200;

/// With more numbers than this as labels, they may be quantities. With ten times as many, they likely are.
const MANY_CLASSES: usize = 15;
/// In standard deviations. Classes that are numbered at random pass it once in a thousand times.
const CLEARLY_IN_ORDER: f64 = 3.1;

/// Refuses to take a table's regressor for a classifier: for one of many classes, which no copy would match,
/// or for one of the number's sign.
pub fn refuse_a_likely_regressor(audit: &Audit, scorer: &Scorer) -> Result<()> {
    let options = &audit.config.target;
    let is_told = options.form.task.is_some() || options.form.scores.is_some() || !options.classes.is_empty();
    let ((Inputs::Table(table), labels), false) = (scorer.examples(), is_told) else { return Ok(()) };
    let remedy =
        "pass --task regression if it gives quantities, or --task classification if it gives classes";

    if scorer.target_answers().scores.is_some() {
        let truth = many_numbers(audit.data.scoring.labels.as_deref().unwrap_or_default());
        if let Some(truth) = truth.filter(|_| scorer.all_classes() == ["0", "1"]) {
            refuse!(
                "the true labels are {} different numbers, and the target is read as giving two classes; {remedy}",
                truth.len()
            );
        }
        return Ok(());
    }
    let Some(numbers) = many_numbers(labels) else { return Ok(()) };
    let counts_off =
        |number: &f64| number.fract() == 0.0 && (0.0..=1.2 * numbers.len() as f64).contains(number);
    let position = |label: &String| numbers.partition_point(|&number| Some(number) < names::as_number(label));
    if numbers.len() > 10 * MANY_CLASSES
        || !numbers.iter().all(counts_off)
        || z_of_order(table, &Vec::from_iter(labels.iter().map(position)), numbers.len())? > CLEARLY_IN_ORDER
    {
        refuse!("the target gave {} different numbers as labels; {remedy}", numbers.len());
    }
    Ok(())
}

/// The different labels in rising order, if they are many and all are numbers.
fn many_numbers(labels: &[String]) -> Option<Vec<f64>> {
    let mut numbers: Vec<f64> = labels.iter().map(|label| names::as_number(label)).collect::<Option<_>>()?;
    numbers.sort_by(f64::total_cmp);
    numbers.dedup();
    (numbers.len() > MANY_CLASSES).then_some(numbers)
}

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
    let disagreement = scorer.disagreement_with_truth()?;
    let (its_accuracy, or_numbering) = match scorer.target_accuracy() {
        Some(accuracy) => (percent(accuracy), ", and the numbering of the classes (--classes)"),
        None => (String::new(), ""),
    };
    // Where the classes are colours, swapped channels look just like swapped classes.
    let or_colours = match &audit.data.scoring.inputs {
        Inputs::Images(images) if images.shape.channels == 3 => {
            ", or if it takes blue first, --channel-order bgr"
        }
        _ => "",
    };
    Some(match disagreement {
        Disagreement::Misnumbered(names) => format!(
            "the target's accuracy is {its_accuracy}, and it seems to number its classes in another way than the data; pass --classes {:?}{or_colours}",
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
            let remark = if its_accuracy.is_empty() {
                its_accuracy
            } else {
                format!(" (its accuracy is {its_accuracy})")
            };
            format!(
                "the target's answers tell nothing about the true labels{remark}, so it does not seem to get \
                 its inputs as it expects them; check {causes}{or_numbering}"
            )
        }
    })
}
