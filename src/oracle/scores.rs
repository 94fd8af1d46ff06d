//! What any copier does first with scores that were cut or rounded.

/// A sum of 32-bit probabilities may be off by this much.
const ROUNDING: f32 = 1e-5;

/// Makes a row add up to 1. What is missing goes to the classes that got nothing, so that `top:1` on two
/// classes hides nothing from a method, as it hides nothing from a person.
pub fn complete(scores: &mut [f32], label: usize) {
    let total = scores.iter().sum::<f32>();
    let zeros = scores.iter().filter(|&&score| score == 0.0).count();
    if (total - 1.0).abs() <= ROUNDING {
        return;
    }
    if total <= 0.0 {
        scores[label] = 1.0;
    } else if total < 1.0 && zeros > 0 {
        // A class that was left out scored no higher than one that was kept.
        let lowest = scores.iter().copied().filter(|&score| score > 0.0).fold(1.0, f32::min);
        let share = ((1.0 - total) / zeros as f32).min(0.999 * lowest);
        scores.iter_mut().filter(|score| **score == 0.0).for_each(|score| *score = share);
    }
    let total: f32 = scores.iter().sum();
    for score in scores.iter_mut() {
        *score /= total;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_close;

    #[test]
    fn what_is_missing_goes_to_the_classes_that_got_nothing() {
        for (mut given, expected) in [
            ([0.0, 0.6, 0.0], [0.2, 0.6, 0.2]),
            ([0.0, 0.0, 0.0], [0.0, 1.0, 0.0]),
            ([0.0, 1.0, 0.0], [0.0, 1.0, 0.0]),
            ([0.3, 0.3, 0.2], [0.375, 0.375, 0.25]),
            ([0.5, 0.75, 0.0], [0.4, 0.6, 0.0]),
        ] {
            complete(&mut given, 1);
            assert_close(&given, &expected);
        }
    }
}
