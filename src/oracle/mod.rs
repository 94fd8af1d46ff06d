//! A method's only door to the target. It counts, keeps to the budget, cuts each answer down to
//! what the API reveals, and writes it in the ledger before anyone uses it.

mod ledger;
mod record;

pub use ledger::Entries;
pub use record::Exchange;

use std::path::Path;

use serde::{Deserialize, Serialize};

use self::ledger::Ledger;
use crate::data::{Inputs, Table};
use crate::explain::Explainer;
use crate::target::{self, Target};
use crate::{Error, Result};

/// What `--answers` lets a method see.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reveal {
    #[default]
    #[serde(alias = "labels")]
    Label,
    Scores,
}

/// The API under audit, as one trial meets it.
pub struct Api<'a> {
    pub target: &'a dyn Target,
    /// If there is one, every query comes back with its counterfactuals.
    pub explainer: Option<&'a dyn Explainer>,
    pub reveal: Reveal,
}

pub struct Oracle<'a> {
    api: Api<'a>,
    ledger: Ledger,
    budget: usize,
    spent: usize,
    seed: u64,
    classes: Vec<String>,
}

/// The answers to a batch. Classes are positions in [`Oracle::classes`].
pub struct Reply {
    /// What was really sent, and what a method must learn from. These are the inputs that it asked
    /// about, unless a resumed trial asks something else than it did before: then they are the
    /// inputs already paid for.
    pub inputs: Inputs,
    pub labels: Vec<usize>,
    /// One probability for each input and class.
    pub scores: Option<Vec<f32>>,
    pub counterfactuals: Option<(Table, Vec<usize>)>,
}

impl<'a> Oracle<'a> {
    /// Opens the ledger at `path`, or starts one. `seed` is for the explainer.
    pub fn open(api: Api<'a>, budget: usize, seed: u64, path: &Path) -> Result<Self> {
        Ok(Self { api, ledger: Ledger::open(path)?, budget, spent: 0, seed, classes: Vec::new() })
    }

    pub fn spent(&self) -> usize {
        self.spent
    }

    pub fn left(&self) -> usize {
        self.budget.saturating_sub(self.spent)
    }

    /// The classes seen so far, in order of first appearance. Scores show them all at once.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// Spends one query on each input.
    pub fn ask(&mut self, inputs: Inputs) -> Result<Reply> {
        if inputs.len() > self.left() {
            return Err(Error::OverBudget { asked: inputs.len(), left: self.left() });
        }
        let exchange = match self.ledger.replay()? {
            Some(paid_for) => paid_for,
            None => {
                let exchange = self.send(inputs)?;
                self.ledger.append(&exchange)?;
                exchange
            }
        };
        self.spent += exchange.inputs.len();
        self.number_classes(exchange)
    }

    fn send(&self, inputs: Inputs) -> Result<Exchange> {
        let counterfactuals = match (self.api.explainer, &inputs) {
            (Some(explainer), Inputs::Table(rows)) => {
                let found = explainer.explain(rows, (self.seed << 40).wrapping_add(self.spent as u64))?;
                if found.rows.columns() != rows.columns()
                    || found.explained.iter().any(|&row| row >= rows.len())
                {
                    return Err(Error::target(
                        "its explainer gave other columns or rows than it was asked about",
                    ));
                }
                // Its schema could tell a method of ranges and levels that no answer has shown.
                Some(crate::Counterfactuals { rows: found.rows.detached(), ..found })
            }
            _ => None,
        };
        let answers = target::ask(self.api.target, &inputs)?;
        let answers = match self.api.reveal {
            Reveal::Label => answers.labels_only(),
            Reveal::Scores if answers.scores.is_none() => {
                return Err(Error::target("it stopped giving scores"));
            }
            Reveal::Scores => answers,
        };
        Ok(Exchange { inputs, answers, counterfactuals })
    }

    fn number_classes(&mut self, exchange: Exchange) -> Result<Reply> {
        let Exchange { inputs, answers, counterfactuals } = exchange;
        let labels = answers.labels_among(&mut self.classes);
        let counterfactuals = counterfactuals.map(|found| {
            (found.rows, crate::Answers::from_labels(&found.labels).labels_among(&mut self.classes))
        });
        if answers.scores.is_some() && answers.classes != self.classes {
            return Err(Error::target("its classes changed between one answer and another"));
        }
        Ok(Reply { inputs, labels, scores: answers.scores, counterfactuals })
    }
}

#[cfg(test)]
mod tests;
