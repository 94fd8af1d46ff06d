//! A copy's score without the scoring inputs whose answers it was handed, by a log or as training rows.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::{Scorer, guesses, share};
use crate::Result;
use crate::model::Model;

/// The lists have a count for each class that the target gave, in the report's order. A regressor's are empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HeldOut {
    /// The scoring inputs that count.
    pub inputs: usize,
    /// 0 if none does.
    pub fidelity: f64,
    /// How often the target gives the class, how often the copy does, and how often both do.
    pub given: Vec<usize>,
    pub guessed: Vec<usize>,
    pub agreed: Vec<usize>,
}

impl Scorer {
    /// The score on the inputs at `positions`.
    pub fn held_out(&self, copy: &Model, positions: &[usize]) -> Result<HeldOut> {
        if positions.is_empty() {
            return Ok(HeldOut::default());
        }
        let inputs = self.inputs.pick(positions.iter().copied());
        let Some(numbers) = &self.numbers else {
            return Ok(self.count_classes(positions.iter().copied().zip(guesses(copy, &inputs)?)));
        };
        let guesses = copy.predict(&inputs)?;
        Ok(count_agreements(positions.iter().zip(guesses).map(|(&at, guess)| numbers.agrees(at, guess))))
    }

    /// The positions of the scoring inputs that are not among those `handed_over`.
    pub fn all_but(&self, handed_over: &HashSet<usize>) -> Vec<usize> {
        (0..self.len()).filter(|position| !handed_over.contains(position)).collect()
    }

    /// Each of `guesses` comes with its input's position.
    pub(super) fn count_classes<'a>(&self, guesses: impl Iterator<Item = (usize, &'a String)>) -> HeldOut {
        let numbers: HashMap<&String, usize> = self.classes.iter().zip(0..).collect();
        let [mut given, mut guessed, mut agreed] = [0; 3].map(|zero| vec![zero; numbers.len()]);
        for (position, guess) in guesses {
            let answer = numbers[&self.answers[position]];
            given[answer] += 1;
            if let Some(&guess) = numbers.get(guess) {
                guessed[guess] += 1;
                agreed[guess] += usize::from(guess == answer);
            }
        }
        let inputs: usize = given.iter().sum();
        let fidelity = agreed.iter().sum::<usize>() as f64 / inputs.max(1) as f64;
        HeldOut { inputs, fidelity, given, guessed, agreed }
    }
}

pub(super) fn count_agreements(agrees: impl ExactSizeIterator<Item = bool>) -> HeldOut {
    HeldOut { inputs: agrees.len(), fidelity: share(agrees).unwrap_or(0.0), ..HeldOut::default() }
}
