//! A defence at work on one caller's queries.

use std::sync::Arc;

use rand::SeedableRng;

use super::dawn::{self, Draw};
use super::scores::ScoreDefence;
use super::{ColumnLimits, Defence, explanations, scores};
use crate::data::{Inputs, Table};
use crate::explain::{Counterfactuals, Explainer};
use crate::support::numbers::argmax;
use crate::support::rng::Rng;
use crate::target::{self, Answers, Target, Threshold};
use crate::watermark::Tilt;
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

/// The default guard changes nothing. Clones share their memory.
#[derive(Clone, Default)]
pub struct Guard {
    defence: Defence,
    limits: ColumnLimits,
    randomness: Randomness,
    memory: Arc<scores::Memory>,
    tilt: Option<Arc<Tilt>>,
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

    /// A defence that has the watermark needs this. Any other ignores it.
    pub fn with_tilt(self, tilt: Option<Arc<Tilt>>) -> Self {
        Self { tilt: tilt.filter(|_| self.defence.watermark.is_some()), ..self }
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
        self.mark(inputs, &mut answers)?;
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
                        if let Some(threshold) = self.threshold
                            && !matches!(defence, ScoreDefence::Dawn { .. })
                        {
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

    fn mark(&self, inputs: &Inputs, answers: &mut Answers) -> Result<()> {
        match &self.tilt {
            Some(tilt) if answers.len() > 0 => tilt.apply(inputs, answers, self.defence.watermark_strength()),
            _ => Ok(()),
        }
    }

    /// For a copier's own guard: what it makes of some `scores` for one of the inputs, as query `number`.
    pub fn imitate(&self, scores: &mut [f32], inputs: &Inputs, row: usize, number: usize) {
        let (randomness, state_to_store) = (self.randomness, &mut GuardState::new());
        let mut query =
            scores::Query { inputs, row, number, randomness, memory: &self.memory, state_to_store };
        let mut label = argmax(scores);
        for defence in &self.defence.on_scores {
            defence.apply(scores, &mut label, &mut query);
        }
    }

    /// The label of scores from which the defence was taken away. `None` if it cannot have changed the one given.
    pub fn label_of(&self, scores: &[f32]) -> Option<usize> {
        let label = self.threshold.map_or_else(|| argmax(scores), |threshold| threshold.label(scores));
        self.defence.on_scores.iter().any(ScoreDefence::may_change_label).then_some(label)
    }

    /// DAWN's test. Each of the distinct `queries` has its hash, the label that it was given, and the suspect's.
    pub fn dawn_p(&self, queries: &[(blake3::Hash, usize, Option<usize>)], classes: usize) -> Option<f64> {
        let rate = self.defence.dawn_rate()?;
        let outcome = |&(hash, given, suspects): &(blake3::Hash, usize, Option<usize>)| {
            let Draw { is_marked, wrong } = Draw::new(self.randomness, hash, given, classes, rate);
            (is_marked, suspects == Some(if is_marked { given } else { wrong }))
        };
        Some(dawn::p(&Vec::from_iter(queries.iter().map(outcome))))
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
        if self.tilt.is_some() && !counterfactuals.rows.is_empty() {
            counterfactuals = self.valid_when_marked(unmetered, rows, answers, counterfactuals)?;
        }
        Ok(counterfactuals)
    }

    /// An explainer searches the unmarked target, so the marked one may contradict what it finds.
    fn valid_when_marked(
        &self,
        unmetered: &dyn Target,
        rows: &Table,
        answers: &Answers,
        mut found: Counterfactuals,
    ) -> Result<Counterfactuals> {
        let mut of_queries = answers.clone();
        self.mark(&Inputs::Table(rows.clone()), &mut of_queries)?;
        let inputs = Inputs::Table(found.rows.clone());
        let mut of_found = target::ask(unmetered, &inputs)?;
        self.mark(&inputs, &mut of_found)?;
        found.evaluations += inputs.len() as u64;
        let [of_queries, of_found] =
            [&of_queries, &of_found].map(|answers| Vec::from_iter(answers.each_label()));
        Ok(found.only(|at| {
            of_found[at] == Some(&found.labels[at]) && of_found[at] != of_queries[found.explained[at]]
        }))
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
