//! `collage`'s choice of queries: the candidates that its copy is least sure of, evenly by class.

use crate::model::nn::loss;
use crate::support::numbers::{argmax, softmax};

/// The deviation that each candidate's logits are scaled to.
const SPREAD: f32 = 1.5;

/// Orders candidates by `probabilities`, which are `[candidates, classes]`: each class's most doubted one,
/// then each class's next, and so on. `answers` says how many each class has had.
pub fn most_doubted(probabilities: &[f32], answers: &[usize]) -> Vec<usize> {
    let (first_choices, confidences): (Vec<usize>, Vec<f32>) =
        probabilities.chunks(answers.len()).map(|row| first_choice(row, answers)).unzip();
    let mut order: Vec<usize> = (0..confidences.len()).collect();
    order.sort_by(|&a, &b| confidences[a].total_cmp(&confidences[b]));

    let mut seen_of_class = vec![0; answers.len()];
    let mut rank_in_class = vec![0; order.len()];
    for &candidate in &order {
        let class = first_choices[candidate];
        rank_in_class[candidate] = seen_of_class[class];
        seen_of_class[class] += 1;
    }
    order.sort_by_key(|&candidate| rank_in_class[candidate]);
    order
}

/// A candidate's likeliest class, and the confidence in it.
fn first_choice(probabilities: &[f32], answers: &[usize]) -> (usize, f32) {
    let mut logits = probabilities.to_vec();
    loss::to_pseudo_logits(&mut logits);
    // A nearly blank picture speaks for no class, and teaches little. At one spread it no longer looks doubtful.
    // Two logits have nothing but their spread, so they stay as they are.
    let spread = (logits.iter().map(|logit| logit * logit).sum::<f32>() / logits.len() as f32).sqrt();
    let scale = if logits.len() > 2 { SPREAD / (spread + 1e-3) } else { 1.0 };
    // The copy learns every class equally often, and so expects a rare one too often. This mends half of that.
    for (logit, &count) in logits.iter_mut().zip(answers) {
        *logit += (count.max(1) as f32).ln() / 2.0;
    }
    let first = argmax(&logits);
    let scaled: Vec<f32> = logits.iter().map(|logit| (logit - logits[first]) * scale).collect();
    (first, softmax(&scaled)[first])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_class_takes_its_turn_with_its_most_doubted_candidate() {
        let probabilities = [[0.9, 0.1], [0.55, 0.45], [0.2, 0.8], [0.6, 0.4], [0.05, 0.95]];
        assert_eq!(most_doubted(probabilities.as_flattened(), &[7, 7]), [1, 2, 3, 4, 0]);
    }

    #[test]
    fn a_near_tie_of_two_strong_classes_comes_before_a_picture_that_speaks_for_none() {
        let probabilities = [[0.4, 0.3, 0.3], [0.55, 0.44, 0.01]];
        assert_eq!(most_doubted(probabilities.as_flattened(), &[7, 7, 7]), [1, 0]);
    }

    #[test]
    fn a_class_that_comes_nine_times_as_often_is_expected_three_times_as_much() {
        let (class, confidence) = first_choice(&[0.6, 0.4], &[10, 90]);
        assert!(class == 1 && (confidence - 2.0 / 3.0).abs() < 1e-6, "{class}, {confidence}");
    }
}
