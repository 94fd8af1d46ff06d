//! A method's only door to the target. It counts queries, keeps to the budget, cuts each answer down
//! to what `--answers` reveals, and writes it in the ledger before anyone uses it.

mod api;
mod ask;
mod averaging;
mod ledger;
mod pbayes;
mod record;
mod recovery;
mod scores;

use std::path::Path;

pub use api::{Api, Response};
pub use ask::{Ask, LabelledCounterfactuals, Reply};
pub use averaging::Averaging;
pub use ledger::{LedgerReader, cut_ledger, replace_ledger};
pub use pbayes::PBayes;
pub use record::{Exchange, Sent};
pub use recovery::Recovery;
use serde::{Deserialize, Serialize};

use self::ledger::Ledger;
use crate::data::Inputs;
use crate::explain::Counterfactuals;
use crate::support::cancel;
use crate::target::Answers;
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

pub struct Oracle<'a> {
    api: &'a dyn Api,
    reveal: Reveal,
    ledger: Ledger,
    budget: usize,
    spent: usize,
    /// Those seen so far, in order of first appearance.
    classes: Vec<String>,
    keeps_inputs: bool,
    keeps_scores: bool,
}

impl<'a> Oracle<'a> {
    /// Opens the ledger at `ledger`, or starts one.
    pub fn open(api: &'a dyn Api, reveal: Reveal, budget: usize, ledger: &Path) -> Result<Self> {
        Ok(Self {
            api,
            reveal,
            ledger: Ledger::open(ledger)?,
            budget,
            spent: 0,
            classes: Vec::new(),
            keeps_inputs: true,
            keeps_scores: false,
        })
    }

    /// Off, the ledger holds only a hash of each input. A resumed trial that asks something else must
    /// then ask again from there, which suits only a target that costs nothing.
    pub fn keeping_inputs(self, keeps_inputs: bool) -> Self {
        Self { keeps_inputs, ..self }
    }

    /// The ledger then holds whatever scores the target gives, while the replies have labels only.
    pub fn keeping_scores(self) -> Self {
        Self { keeps_scores: true, ..self }
    }

    /// Sends new queries, and returns what the ledger is to hold of them.
    fn send(&self, inputs: &Inputs) -> Result<Exchange> {
        let Response { answers, counterfactuals, state } = self.api.respond(inputs, self.spent)?;
        let answers = match self.reveal {
            Reveal::Label if self.keeps_scores => answers,
            Reveal::Label => answers.labels_only(),
            Reveal::Scores if answers.scores.is_none() && answers.numbers.is_none() => {
                return Err(Error::target("it stopped giving a score for each of its classes"));
            }
            Reveal::Scores => answers,
        };
        // Their schema could tell a method of ranges and levels that no answer has shown.
        let counterfactuals =
            counterfactuals.map(|found| Counterfactuals { rows: found.rows.detached(), ..found });
        let inputs = if self.keeps_inputs {
            Sent::Inputs(inputs.clone())
        } else {
            Sent::Hashes(inputs.hashes().collect())
        };
        Ok(Exchange { inputs, answers, counterfactuals, api_state: state })
    }

    /// Counts an exchange against the budget, and turns it into what a method gets. It must hold its inputs.
    fn reply(&mut self, exchange: Exchange) -> Result<Reply> {
        self.spent += exchange.answers.asked();
        let refused = exchange.answers.refused.clone();
        let Exchange { inputs: Sent::Inputs(inputs), mut answers, counterfactuals, .. } = exchange.answered()
        else {
            unreachable!("hashes are replaced by their inputs first")
        };
        if self.keeps_scores {
            answers = answers.labels_only();
        }
        if let Some(scores) = answers.scores.as_mut().filter(|scores| !scores.is_empty()) {
            for (row, &label) in scores.chunks_mut(answers.classes.len()).zip(&answers.labels) {
                scores::complete(row, label);
            }
        }
        let (labels, counterfactual_labels) = self.number_classes(&answers, counterfactuals.as_ref())?;
        let counterfactuals = counterfactuals.map(|found| LabelledCounterfactuals {
            rows: found.rows,
            labels: counterfactual_labels,
            explained: found.explained,
        });
        Ok(Reply {
            inputs,
            refused,
            labels,
            scores: answers.scores,
            numbers: answers.numbers,
            counterfactuals,
        })
    }

    /// The labels of the answers and of the counterfactuals, as positions among the classes.
    fn number_classes(
        &mut self,
        answers: &Answers,
        counterfactuals: Option<&Counterfactuals>,
    ) -> Result<(Vec<usize>, Vec<usize>)> {
        // A batch that was refused whole tells of no class.
        if answers.labels.is_empty() {
            return Ok((Vec::new(), Vec::new()));
        }
        let labels = answers.labels_among(&mut self.classes);
        let of_counterfactuals = Answers::from_labels(counterfactuals.iter().flat_map(|found| &found.labels));
        let counterfactual_labels = of_counterfactuals.labels_among(&mut self.classes);
        if answers.scores.is_some() && answers.classes != self.classes {
            return Err(Error::target("its classes changed between one answer and another"));
        }
        Ok((labels, counterfactual_labels))
    }
}

impl Ask for Oracle<'_> {
    fn ask(&mut self, inputs: Inputs) -> Result<Reply> {
        cancel::check()?;
        if inputs.len() > self.left() {
            return Err(Error::OverBudget { asked: inputs.len(), left: self.left() });
        }
        // Stored inputs serve whatever is asked now. Hashes serve only the very same question.
        let is_usable = |paid_for: &Exchange| match &paid_for.inputs {
            Sent::Inputs(_) => true,
            Sent::Hashes(hashes) => inputs.hashes().eq(hashes.iter().copied()),
        };
        let mut exchange = match self.ledger.replay(is_usable)? {
            Some(paid_for) => {
                self.api.restore(&paid_for.api_state);
                paid_for
            }
            None => {
                let exchange = self.send(&inputs)?;
                self.ledger.append(&exchange)?;
                exchange
            }
        };
        if let Sent::Hashes(_) = exchange.inputs {
            exchange.inputs = Sent::Inputs(inputs);
        }
        self.reply(exchange)
    }

    fn recall(&mut self) -> Result<Reply> {
        match self.ledger.replay(|paid_for| matches!(paid_for.inputs, Sent::Inputs(_)))? {
            Some(paid_for) => self.reply(paid_for),
            None => Err(Error::Input("the trial's ledger ended early; run the audit again".into())),
        }
    }

    fn skip_to(&mut self, spent: usize) -> Result<bool> {
        let mut state = Vec::new();
        while self.spent < spent {
            cancel::check()?;
            let Some(exchange) = self.ledger.replay(|_| true)? else { break };
            self.spent += exchange.answers.asked();
            let exchange = exchange.answered();
            self.number_classes(&exchange.answers, exchange.counterfactuals.as_ref())?;
            state.extend(exchange.api_state);
        }
        if self.spent == spent {
            self.api.restore(&state);
            return Ok(true);
        }
        self.spent = 0;
        self.classes.clear();
        self.ledger.rewind()?;
        Ok(false)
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
}

#[cfg(test)]
mod tests;
