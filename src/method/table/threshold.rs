//! Learning the threshold of a target whose label is not always the class that scores highest.
//!
//! "The second class if its score is at least T" is the top score after a constant is added to that class's
//! logit. So are class priors and costs, for any number of classes. A copy learns the scores with those constants
//! added, and its own top score is then the target's label.

use super::transfer_set::Answer;

/// Stands in for a score of zero, which has no logarithm.
const LEAST_SCORE: f32 = 1e-12;
/// How often each class's offset is set anew, given the others.
const SWEEPS: usize = 4;

pub struct Threshold {
    /// What is added to each class's logit.
    pub offsets: Vec<f64>,
}

/// An answer's label, and the logarithms of its scores.
type Scored = (usize, Vec<f64>);

impl Threshold {
    /// The offsets are all zero unless others explain most of the labels that the top score does not.
    pub fn learn(answers: &[Answer], classes: usize) -> Self {
        let scored = scored(answers);
        let plain = Self { offsets: vec![0.0; classes] };
        let mistakes_before = plain.mistakes(&scored);
        if mistakes_before == 0 {
            return plain;
        }
        let mut learned = Self { offsets: vec![0.0; classes] };
        for class in (0..classes).rev().cycle().take(SWEEPS * classes) {
            learned.offsets[class] = learned.best_offset(class, &scored);
        }
        if 2 * learned.mistakes(&scored) < mistakes_before { learned } else { plain }
    }

    /// Whether every label follows from its scores.
    pub fn explains(&self, answers: &[Answer]) -> bool {
        self.mistakes(&scored(answers)) == 0
    }

    /// The probabilities that a copy should give. The label is the answer, so scores that still favour another
    /// class are set aside.
    pub fn target_for(&self, answer: &Answer) -> Vec<f64> {
        let classes = 0..self.offsets.len();
        let one_hot = || classes.map(|class| f64::from(class == answer.label)).collect();
        let Some(scores) = &answer.scores else { return one_hot() };
        let odds: Vec<f64> = scores
            .iter()
            .zip(&self.offsets)
            .map(|(&score, offset)| f64::from(score) * offset.exp())
            .collect();
        let own = odds[answer.label];
        if odds
            .iter()
            .enumerate()
            .any(|(class, &other)| other > own || (other == own && class < answer.label))
        {
            return one_hot();
        }
        let total: f64 = odds.iter().sum();
        odds.iter().map(|odds| odds / total).collect()
    }

    /// How far the logit of `class`, without its offset, falls short of the highest other one.
    fn shortfall(&self, class: usize, logs: &[f64]) -> f64 {
        let others = (0..logs.len()).filter(|&other| other != class);
        others.map(|other| logs[other] + self.offsets[other]).fold(f64::MIN, f64::max) - logs[class]
    }

    /// A tie is no mistake, since rounded scores have many.
    fn mistakes(&self, scored: &[Scored]) -> usize {
        scored
            .iter()
            .filter(|(label, logs)| self.shortfall(*label, logs) > self.offsets[*label] + 1e-9)
            .count()
    }

    /// The middle of the offsets with which the fewest answers are wrongly given or denied this class.
    fn best_offset(&self, class: usize, scored: &[Scored]) -> f64 {
        let shortfalls = |has_class: bool| {
            let answers = scored.iter().filter(|(label, _)| (*label == class) == has_class);
            let mut shortfalls: Vec<f64> = answers.map(|(_, logs)| self.shortfall(class, logs)).collect();
            shortfalls.sort_by(f64::total_cmp);
            shortfalls
        };
        let (own, others) = (shortfalls(true), shortfalls(false));
        let mistakes = |offset: f64| {
            let denied = own.len() - own.partition_point(|&shortfall| shortfall <= offset);
            denied + others.partition_point(|&shortfall| shortfall < offset)
        };
        let tried = own.iter().chain(&others).copied();
        let fewest = tried.clone().map(mistakes).min();
        let best = tried.filter(|&offset| Some(mistakes(offset)) == fewest);
        let (lowest, highest) = (best.clone().fold(f64::MAX, f64::min), best.fold(f64::MIN, f64::max));
        // With answers on one side only, there is no middle. The offset then moves no further than it must.
        match (own.is_empty(), others.is_empty()) {
            (true, _) => self.offsets[class].min(highest - 1e-3),
            (_, true) => self.offsets[class].max(lowest + 1e-3),
            _ => lowest.midpoint(highest),
        }
    }
}

fn scored(answers: &[Answer]) -> Vec<Scored> {
    let logs = |scores: &[f32]| scores.iter().map(|score| f64::from(score.max(LEAST_SCORE)).ln()).collect();
    answers.iter().filter_map(|answer| Some((answer.label, logs(answer.scores.as_ref()?)))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answers(scored: &[(f32, usize)]) -> Vec<Answer> {
        scored
            .iter()
            .map(|&(score, label)| Answer {
                label,
                scores: Some(vec![1.0 - score, score]),
                ..Answer::default()
            })
            .collect()
    }

    /// The odds of the two nearest answers are 2 and 8, and the middle of those is 4, or a score of 0.8.
    #[test]
    fn the_threshold_lies_in_the_middle_of_the_gap_between_the_labels() {
        let answers = answers(&[(0.1, 0), (0.6, 0), (2.0 / 3.0, 0), (8.0 / 9.0, 1), (0.99, 1)]);
        let threshold = Threshold::learn(&answers, 2);
        assert!((threshold.offsets[0] - threshold.offsets[1] - 4f64.ln()).abs() < 1e-5);
        assert!((threshold.target_for(&answers[3])[1] - 2.0 / 3.0).abs() < 1e-5);
    }

    #[test]
    fn ties_and_stray_labels_move_no_threshold() {
        for scored in [
            &[(0.4, 0), (0.5, 0), (0.5, 1), (0.9, 1)][..],
            &[(0.1, 1), (0.2, 0), (0.3, 0), (0.7, 1), (0.8, 1)],
        ] {
            assert_eq!(Threshold::learn(&answers(scored), 2).offsets, [0.0, 0.0]);
        }
        let stray = answers(&[(0.1, 1)]);
        assert_eq!(Threshold { offsets: vec![0.0; 2] }.target_for(&stray[0]), [0.0, 1.0]);
    }
}
