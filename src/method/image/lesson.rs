//! What one training step learns from, and how the target's answers become a loss.

use burn::tensor::{Device, Tensor};
use serde::{Deserialize, Serialize};

use super::batch::Answers;
use crate::model::nn::{loss, tensor, transfer};
use crate::support::numbers::{self, argmax};

/// How a student learns the target's answers.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Objective {
    /// Cross-entropy against the scores, or against the labels where there are none.
    CrossEntropy,
    /// The same, with labels smoothed toward an even spread and scores softened by a temperature.
    Softened { smoothing: f32, temperature: f32 },
    /// The error against the logits behind the scores. Labels alone are learned by cross-entropy.
    Logits(LogitError),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogitError {
    Squared,
    Absolute,
}

pub struct Lesson {
    /// `[batch, pixels]`
    pub images: Tensor<2>,
    /// What a student should give, `[batch, classes]`.
    targets: Tensor<2>,
    /// With none, the loss is cross-entropy.
    error: Option<LogitError>,
}

impl Lesson {
    /// Moves them all to `device` together.
    pub fn upload<'a>(lessons: impl IntoIterator<Item = &'a mut Self>, device: &Device) {
        let tensors = lessons.into_iter().flat_map(|lesson| [&mut lesson.images, &mut lesson.targets]);
        transfer::upload(tensors, device);
    }

    /// The same for more lessons than memory holds: as many at a time as fill an upload, or on the CPU one.
    pub fn stream(lessons: impl IntoIterator<Item = Self>, device: &Device) -> impl Iterator<Item = Self> {
        let size =
            |lesson: &Self| lesson.images.shape().num_elements() + lesson.targets.shape().num_elements();
        let limit = if transfer::is_gpu(device) { transfer::MOST_VALUES } else { 0 };
        transfer::pieces(lessons, size, limit).flat_map(|mut some| {
            Self::upload(&mut some, device);
            some
        })
    }

    /// From `[batch, classes]` to `[batch, 1]`.
    pub fn losses(&self, logits: Tensor<2>) -> Tensor<2> {
        let targets = self.targets.clone();
        match self.error {
            Some(LogitError::Squared) => loss::squared_error(logits, targets),
            Some(LogitError::Absolute) => loss::absolute_error(logits, targets),
            None => loss::cross_entropy(logits, targets),
        }
    }
}

impl Objective {
    /// `images` are `[batch, pixels]`, and the student has an output for each of `classes`.
    pub fn lesson(self, images: Tensor<2>, answers: &Answers, classes: usize) -> Lesson {
        let error = match (self, &answers.scores) {
            (Self::Logits(error), Some(_)) => Some(error),
            _ => None,
        };
        Lesson { images, targets: tensor::matrix(self.targets(answers, classes), classes), error }
    }

    fn targets(self, answers: &Answers, classes: usize) -> Vec<f32> {
        let Some(scores) = &answers.scores else {
            let mut targets = loss::one_hot(&answers.labels, classes);
            if let Self::Softened { smoothing, .. } = self {
                loss::smooth(&mut targets, classes, smoothing);
            }
            return targets;
        };
        let mut targets = scores.clone();
        for row in targets.chunks_mut(classes) {
            match self {
                Self::CrossEntropy => {}
                Self::Softened { temperature, .. } => soften(row, temperature),
                Self::Logits(_) => loss::to_pseudo_logits(row),
            }
        }
        targets
    }
}

/// Divides the logits behind one row of probabilities by `temperature`.
fn soften(row: &mut [f32], temperature: f32) {
    loss::to_pseudo_logits(row);
    let top = row[argmax(row)];
    let logits: Vec<f32> = row.iter().map(|logit| (logit - top) / temperature).collect();
    row.copy_from_slice(&numbers::softmax(&logits));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_close;

    /// For one image of the first of two classes.
    fn targets(objective: Objective, scores: Option<[f32; 2]>) -> Vec<f32> {
        objective.targets(&Answers { labels: vec![0], scores: scores.map(Vec::from) }, 2)
    }

    #[test]
    fn each_objective_has_the_targets_worked_out_by_hand() {
        let eight_to_one = [8.0 / 9.0, 1.0 / 9.0];
        assert_close(&targets(Objective::CrossEntropy, None), &[1.0, 0.0]);
        assert_close(&targets(Objective::CrossEntropy, Some(eight_to_one)), &eight_to_one);

        let softened = Objective::Softened { smoothing: 0.05, temperature: 3.0 };
        assert_close(&targets(softened, None), &[0.975, 0.025]);
        assert_close(&targets(softened, Some(eight_to_one)), &[2.0 / 3.0, 1.0 / 3.0]);

        let logits = Objective::Logits(LogitError::Squared);
        assert_close(&targets(logits, None), &[1.0, 0.0]);
        // Half of ln 8 on each side of zero.
        assert_close(&targets(logits, Some(eight_to_one)), &[1.039_721, -1.039_721]);
    }
}
