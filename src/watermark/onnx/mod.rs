//! Writing a tilt into the user's ONNX file, with the same inputs and outputs.
//!
//! `terms` adds the nodes that compute the tilt, `outputs` those that apply it, and `splice` puts them into the file.
//! ONNX Runtime then runs the result on the owner's rows, and it is kept only if it answers as [`Tilt::apply`] does.

mod outputs;
mod splice;
mod terms;

use std::path::Path;

use prost::Message;

use self::splice::Splice;
use super::{Answered, Tilt};
use crate::error::refuse;
use crate::model::export::Builder;
use crate::onnx::WATERMARK_PREFIX;
use crate::support::access::Access;
use crate::support::{files, names};
use crate::target::{self, Answers, OpenedTarget, OutputLayout};
use crate::{Error, Result};

/// Scores in half precision may be off by this much.
const ROUNDING: f32 = 2e-3;

/// Marks the file at `source`, which `open` makes a target of. The tilt must have the file's own threshold.
pub fn write_marked(
    source: &Path,
    out: &Path,
    tilt: &Tilt,
    strength: Option<f64>,
    answered: &Answered,
    open: impl Fn(&Path) -> Result<OpenedTarget>,
) -> Result<()> {
    let unmarked = open(source)?;
    let mut expected = target::ask(&unmarked, &answered.inputs)?;
    let layout = unmarked.output_layout().map_err(|cause| Error::in_file(source, cause))?;
    let signature = unmarked.signature(&answered.inputs)?;
    let threshold = tilt.design.threshold;
    tilt.apply(&answered.inputs, &mut expected, strength)?;

    let scratch = files::scratch_folder()?;
    let draft = scratch.path().join("marked.onnx");
    for form in outputs::Form::candidates(&layout, tilt) {
        let mut splice = Splice::open(source)?;
        let mut graph = Builder::with_prefix(WATERMARK_PREFIX);
        let added = terms::add(&mut graph, tilt, strength.unwrap_or(tilt.design.strength), &signature)?;
        outputs::add(&mut graph, &mut splice, &layout, form, &added, threshold)
            .map_err(|cause| Error::in_file(source, cause))?;
        files::write(&draft, &splice.finish(graph).encode_to_vec(), Access::Private)?;
        if agree(&expected, &target::ask(&open(&draft)?, &answered.inputs)?, threshold) {
            warn_of_other_outputs(&layout);
            return files::copy(&draft, out, Access::Private);
        }
    }
    refuse!(
        "{}: its scores are in a form that cannot be marked, so nothing was written; export it with probabilities",
        source.display()
    )
}

/// A label may differ only where rounding decides it.
fn agree(expected: &Answers, given: &Answers, threshold: Option<f32>) -> bool {
    if let (Some(expected), Some(given)) = (&expected.numbers, &given.numbers) {
        let largest = expected.iter().fold(0.0, |largest, number| number.abs().max(largest));
        return expected.iter().zip(given).all(|(a, b)| (a - b).abs() <= f64::from(ROUNDING) * largest);
    }
    let row_agrees = |(row, (scores, given_scores)): (usize, (&[f32], &[f32]))| {
        let (label, given_label) = (expected.labels[row], given.labels[row]);
        let gap = threshold.map_or(scores[label] - scores[given_label], |threshold| scores[1] - threshold);
        scores.iter().zip(given_scores).all(|(a, b)| (a - b).abs() <= ROUNDING)
            && (label == given_label || gap.abs() <= ROUNDING)
    };
    let mut rows = expected.score_rows().zip(given.score_rows()).enumerate();
    given.scores.is_some() && given.classes == expected.classes && rows.all(row_agrees)
}

fn warn_of_other_outputs(layout: &OutputLayout) {
    if !layout.others.is_empty() {
        tracing::warn!("the outputs {} stay unmarked, so do not serve them", names::list(&layout.others));
    }
}
