//! A defence at work on one caller's queries.

use rand::SeedableRng;

use super::{ColumnLimits, Defence, explanations, scores};
use crate::data::{Inputs, Table};
use crate::explain::{Counterfactuals, Explainer};
use crate::support::rng::Rng;
use crate::target::{Answers, Target, Threshold};
use crate::{Error, Result};

/// What a guard learnt from some queries and needs for later ones. Only the guard can read it.
///
/// The states of several batches may be joined end to end. Ledgers store this type as it is.
pub type GuardState = Vec<Vec<f32>>;

/// A batch of answers that has been through a guard.
pub struct Defended {
    /// What the caller gets.
    pub answers: Answers,
    /// To be kept with the answers, and handed to [`Guard::restore`] when they are replayed.
    pub state_to_store: GuardState,
}

/// The default guard changes nothing.
#[derive(Default)]
pub struct Guard {
    defence: Defence,
    limits: ColumnLimits,
    randomness: Randomness,
    memory: scores::Memory,
    threshold: Option<Threshold>,
}

impl Guard {
    pub fn new(defence: Defence, limits: ColumnLimits, seed: u64) -> Self {
        Self { defence, limits, randomness: Randomness { seed }, ..Self::default() }
    }

    /// Where a defence moves the scores, the label then follows this, and not the top score.
    pub fn with_threshold(self, threshold: Option<Threshold>) -> Self {
        Self { threshold, ..self }
    }

    pub fn defence(&self) -> &Defence {
        &self.defence
    }

    /// Applies the defences on scores to the target's own `answers`, for a caller who has made
    /// `queries_before` queries.
    pub fn defend_scores(
        &self,
        inputs: &Inputs,
        mut answers: Answers,
        queries_before: usize,
    ) -> Result<Defended> {
        let mut state_to_store = GuardState::new();
        if !self.defence.is_on_scores() || answers.len() == 0 {
            return Ok(Defended { answers, state_to_store });
        }
        // A refused input has no answer, so an answer's position is not that of its input.
        let answered_rows: Vec<usize> = answers.answered().collect();
        for (position, row) in answered_rows.into_iter().enumerate() {
            let mut query = scores::Query {
                inputs,
                row,
                number: queries_before + row,
                randomness: self.randomness,
                memory: &self.memory,
                state_to_store: &mut state_to_store,
            };
            for defence in &self.defence.on_scores {
                match (&mut answers.numbers, &mut answers.scores) {
                    (Some(numbers), _) => {
                        numbers[position] = defence.defended_number(numbers[position], &query)
                    }
                    (None, Some(scores)) => {
                        let classes = answers.classes.len();
                        let scores = &mut scores[position * classes..][..classes];
                        let label = &mut answers.labels[position];
                        let label_before = *label;
                        defence.apply(scores, label, &mut query);
                        if let Some(threshold) = self.threshold {
                            *label = if defence.may_change_label() {
                                threshold.label(scores)
                            } else {
                                label_before
                            };
                        }
                    }
                    (None, None) => {
                        return Err(Error::target("it gave no scores for the defence to work on"));
                    }
                }
            }
        }
        Ok(Defended { answers, state_to_store })
    }

    /// Takes back the state that an earlier run of this trial stored.
    pub fn restore(&self, stored: &[Vec<f32>]) {
        self.memory.restore(stored);
    }

    /// All that `explainer` finds, unless the defence would withhold it anyway.
    pub fn explain(&self, explainer: &dyn Explainer, rows: &Table, seed: u64) -> Result<Counterfactuals> {
        if self.defence.withholds_explanations() {
            Counterfactuals::new(rows.pick([]), Vec::new(), Vec::new())
        } else {
            explainer.explain(rows, seed)
        }
    }

    /// Applies the defences on explanations to the counterfactuals of `rows`.
    ///
    /// `answers` are the target's own to `rows`. `unmetered` is the target as the owner asks it, outside
    /// the caller's budget.
    pub fn defend_explanations(
        &self,
        unmetered: &dyn Target,
        rows: &Table,
        answers: &Answers,
        mut counterfactuals: Counterfactuals,
    ) -> Result<Counterfactuals> {
        let queries = explanations::Queries {
            rows,
            labels: answers.each_label().collect(),
            unmetered,
            limits: &self.limits,
            randomness: self.randomness,
        };
        for defence in &self.defence.on_explanations {
            counterfactuals = defence.apply(counterfactuals, &queries)?;
        }
        Ok(counterfactuals)
    }
}

/// The source of a guard's random numbers.
#[derive(Clone, Copy, Default)]
pub(super) struct Randomness {
    seed: u64,
}

impl Randomness {
    /// One key always gives the same numbers, so neither batches nor a resume change them.
    pub fn keyed_to(self, key: &[u8]) -> Rng {
        Rng::from_seed(blake3::derive_key("defence", &[&self.seed.to_le_bytes(), key].concat()))
    }
}
