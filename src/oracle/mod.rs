//! A method's only door to the target. It counts, keeps to the budget, passes each answer through the
//! defence, cuts it down to what the API reveals, and writes it in the ledger before anyone uses it.

mod ask;
mod ledger;
mod record;
mod scores;

use std::path::Path;

pub use ask::{Ask, LabelledCounterfactuals, Reply};
pub use ledger::{LedgerReader, replace_ledger};
pub use record::{Exchange, Sent};
use serde::{Deserialize, Serialize};

use self::ledger::Ledger;
use crate::data::{Inputs, Table};
use crate::defence::{Defended, Guard};
use crate::explain::{Counterfactuals, Explainer};
use crate::target::{self, Answers, Metered, Target};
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
    keeps_inputs: bool,
    keeps_scores: bool,
    journal: Option<&'a Metered>,
    guard: Guard,
    /// The target as the guard asks it, at the owner's expense.
    unmetered: &'a dyn Target,
}

/// The seed that an explainer gets for the batch that follows `spent` queries of a trial.
pub fn explainer_seed(trial_seed: u64, spent: usize) -> u64 {
    (trial_seed << 40).wrapping_add(spent as u64)
}

impl<'a> Oracle<'a> {
    /// Opens the ledger at `path`, or starts one. `seed` is for the explainer.
    pub fn open(api: Api<'a>, budget: usize, seed: u64, path: &Path) -> Result<Self> {
        Ok(Self {
            unmetered: api.target,
            guard: Guard::default(),
            api,
            ledger: Ledger::open(path)?,
            budget,
            spent: 0,
            seed,
            classes: Vec::new(),
            keeps_inputs: true,
            keeps_scores: false,
            journal: None,
        })
    }

    /// Off, the ledger holds only a hash of each input. A resumed trial that asks something else must
    /// then ask again from there, which suits only a target that costs nothing.
    pub fn keeping_inputs(self, keeps_inputs: bool) -> Self {
        Self { keeps_inputs, ..self }
    }

    /// The ledger then holds whatever scores the target gives, even where the replies have none.
    pub fn keeping_scores(self) -> Self {
        Self { keeps_scores: true, ..self }
    }

    pub fn guarded(self, guard: Guard, unmetered: &'a dyn Target) -> Self {
        Self { guard, unmetered, ..self }
    }

    /// For a target that keeps the parts of a batch in `journal` until the ledger has the whole.
    pub fn with_journal(self, journal: Option<&'a Metered>) -> Self {
        Self { journal, ..self }
    }

    fn reply(&mut self, mut exchange: Exchange, asked: Option<Inputs>) -> Result<Reply> {
        if let (Sent::Hashes(_), Some(asked)) = (&exchange.inputs, asked) {
            exchange.inputs = Sent::Inputs(asked);
        }
        self.spent += exchange.answers.asked();
        let refused = exchange.answers.refused.clone();
        let Exchange { inputs: Sent::Inputs(inputs), mut answers, counterfactuals, .. } = exchange.answered()
        else {
            unreachable!("only hashes that match what was asked are replayed")
        };
        if self.keeps_scores {
            answers = answers.labels_only();
        }
        if let Some(scores) = answers.scores.as_mut().filter(|scores| !scores.is_empty()) {
            let rows = scores.chunks_mut(answers.classes.len()).zip(&answers.labels);
            rows.for_each(|(row, &label)| scores::complete(row, label));
        }
        let (labels, their_labels) = self.number_classes(&answers, counterfactuals.as_ref())?;
        Ok(Reply {
            inputs,
            refused,
            labels,
            scores: answers.scores,
            counterfactuals: counterfactuals.map(|Counterfactuals { rows, explained, .. }| {
                LabelledCounterfactuals { rows, labels: their_labels, explained }
            }),
        })
    }

    fn send(&self, inputs: &Inputs) -> Result<Exchange> {
        self.journal.map(|journal| journal.begin_batch(self.spent)).transpose()?;
        let explained = match (self.api.explainer, inputs) {
            (Some(explainer), Inputs::Table(rows)) => Some((rows, self.explain(explainer, rows)?)),
            _ => None,
        };
        let answers = target::ask(self.api.target, inputs)?;
        let curbed = explained
            .map(|(rows, found)| self.guard.defend_explanations(self.unmetered, rows, &answers, found));
        // Its schema could tell a method of ranges and levels that no answer has shown.
        let counterfactuals =
            curbed.transpose()?.map(|found| Counterfactuals { rows: found.rows.detached(), ..found });
        let Defended { answers, state_to_store: centroids } =
            self.guard.defend_scores(inputs, answers, self.spent)?;
        let answers = match self.api.reveal {
            Reveal::Label if self.keeps_scores => answers,
            Reveal::Label => answers.labels_only(),
            Reveal::Scores if answers.scores.is_none() => {
                return Err(Error::target("it stopped giving a score for each of its classes"));
            }
            Reveal::Scores => answers,
        };
        let inputs = if self.keeps_inputs {
            Sent::Inputs(inputs.clone())
        } else {
            Sent::Hashes(inputs.hashes().collect())
        };
        Ok(Exchange { inputs, answers, counterfactuals, centroids })
    }

    fn explain(&self, explainer: &dyn Explainer, rows: &Table) -> Result<Counterfactuals> {
        let found = self.guard.explain(explainer, rows, explainer_seed(self.seed, self.spent))?;
        if found.rows.columns() != rows.columns() || found.explained.iter().any(|&row| row >= rows.len()) {
            return Err(Error::target("its explainer gave other columns or rows than it was asked about"));
        }
        Ok(found)
    }

    /// The labels of the answers and of the counterfactuals, as positions among the classes.
    fn number_classes(
        &mut self,
        answers: &Answers,
        found: Option<&Counterfactuals>,
    ) -> Result<(Vec<usize>, Vec<usize>)> {
        let labels = answers.labels_among(&mut self.classes);
        let their_labels = Answers::from_labels(found.iter().flat_map(|found| &found.labels))
            .labels_among(&mut self.classes);
        if answers.scores.is_some() && answers.classes != self.classes {
            return Err(Error::target("its classes changed between one answer and another"));
        }
        Ok((labels, their_labels))
    }
}

impl Ask for Oracle<'_> {
    fn skip_to(&mut self, spent: usize) -> Result<bool> {
        let mut remembered = Vec::new();
        while self.spent < spent {
            let Some(exchange) = self.ledger.replay(|_| true)? else { break };
            self.spent += exchange.answers.asked();
            let Exchange { answers, counterfactuals, centroids, .. } = exchange.answered();
            self.number_classes(&answers, counterfactuals.as_ref())?;
            remembered.extend(centroids);
        }
        if self.spent == spent {
            self.guard.restore(&remembered);
            return Ok(true);
        }
        (self.spent, self.classes) = (0, Vec::new());
        self.ledger.rewind().map(|()| false)
    }

    fn spent(&self) -> usize {
        self.spent
    }

    fn left(&self) -> usize {
        self.budget.saturating_sub(self.spent)
    }

    fn classes(&self) -> &[String] {
        &self.classes
    }

    fn ask(&mut self, inputs: Inputs) -> Result<Reply> {
        if inputs.len() > self.left() {
            return Err(Error::OverBudget { asked: inputs.len(), left: self.left() });
        }
        let applies = |paid_for: &Exchange| match &paid_for.inputs {
            Sent::Inputs(_) => true,
            Sent::Hashes(hashes) => inputs.hashes().eq(hashes.iter().copied()),
        };
        let exchange = match self.ledger.replay(applies)? {
            Some(paid_for) => {
                self.guard.restore(&paid_for.centroids);
                paid_for
            }
            None => {
                let exchange = self.send(&inputs)?;
                self.ledger.append(&exchange)?;
                exchange
            }
        };
        self.reply(exchange, Some(inputs))
    }

    fn recall(&mut self) -> Result<Reply> {
        match self.ledger.replay(|paid_for| matches!(paid_for.inputs, Sent::Inputs(_)))? {
            Some(paid_for) => self.reply(paid_for, None),
            None => Err(Error::Input("the trial's ledger ended early; run the audit again".into())),
        }
    }
}

#[cfg(test)]
mod tests;
