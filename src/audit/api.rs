//! The API that a trial meets: the target, its explainer, and the defence before both.

use std::sync::Arc;

use super::watch::{Asker, Watch};
use crate::data::{Inputs, Table};
use crate::defence::{Defended, Guard};
use crate::explain::{Counterfactuals, Explainer};
use crate::oracle::{Api, Response};
use crate::target::{self, Metered, Purpose};
use crate::{Error, Result};

pub struct AuditedApi<'a> {
    pub target: &'a Metered,
    /// If there is one, every query comes back with its counterfactuals.
    pub explainer: Option<Arc<dyn Explainer>>,
    pub guard: Guard,
    /// The trial's seed.
    pub seed: u64,
    pub watch: &'a Watch,
    pub asker: Asker,
}

/// The seed that an explainer gets for the batch that follows `spent` queries of a trial.
pub fn explainer_seed(trial_seed: u64, spent: usize) -> u64 {
    (trial_seed << 40).wrapping_add(spent as u64)
}

impl<'a> AuditedApi<'a> {
    pub fn for_scoring(target: &'a Metered, watch: &'a Watch) -> Self {
        Self { target, explainer: None, guard: Guard::default(), seed: 0, watch, asker: Asker::Scoring }
    }

    fn explain(&self, explainer: &dyn Explainer, rows: &Table, spent: usize) -> Result<Counterfactuals> {
        let found = self.guard.explain(explainer, rows, explainer_seed(self.seed, spent))?;
        if found.rows.columns() != rows.columns() || found.explained.iter().any(|&row| row >= rows.len()) {
            return Err(Error::target("its explainer gave other columns or rows than it was asked about"));
        }
        Ok(found)
    }
}

impl Api for AuditedApi<'_> {
    fn respond(&self, inputs: &Inputs, spent: usize) -> Result<Response> {
        self.watch.begin_batch(&self.asker, spent)?;
        self.target.begin_batch(spent)?;
        let explained = match (&self.explainer, inputs) {
            (Some(explainer), Inputs::Table(rows)) => Some((rows, self.explain(&**explainer, rows, spent)?)),
            _ => None,
        };
        let answers = target::ask(self.target, inputs)?;

        let mut counterfactuals = None;
        if let Some((rows, found)) = explained {
            // What the defence asks is the owner's expense, and comes out of no budget.
            let outside_budget = self.target.counted_as(Purpose::Explainer);
            counterfactuals = Some(self.guard.defend_explanations(&outside_budget, rows, &answers, found)?);
        }
        self.watch.end_batch(&self.asker, spent, inputs, &answers)?;
        let Defended { answers, state_to_store } = self.guard.defend_scores(inputs, answers, spent)?;
        Ok(Response { answers, counterfactuals, state: state_to_store })
    }

    fn restore(&self, state: &[Vec<f32>]) {
        self.guard.restore(state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Value;
    use crate::defence::Defence;
    use crate::oracle::{Ask, Oracle, Reveal};
    use crate::settings::Settings;
    use crate::target::{Answers, Target};

    /// Its input is the score of "b".
    struct Ramp;

    impl Target for Ramp {
        fn answer(&self, inputs: &Inputs) -> Result<Answers> {
            let Inputs::Table(table) = inputs else { unreachable!() };
            Answers::from_scores(
                ["a", "b"],
                table.column(0).flat_map(|x| [1.0 - x as f32, x as f32]).collect(),
            )
        }

        fn fingerprint(&self) -> String {
            String::new()
        }
    }

    #[test]
    fn a_defences_memory_outlives_a_resume_from_the_ledger_or_a_checkpoint() {
        let config = Settings::new().with_target(Arc::new(Ramp)).resolve().unwrap();
        let target = Metered::unrecorded(&crate::audit::open_target(&config).unwrap());
        let watch = Watch::default();
        let new_api = || {
            let guard = Guard::new(Defence::parse("modelguard-s:0.5").unwrap(), Default::default(), 0);
            AuditedApi { guard, ..AuditedApi::for_scoring(&target, &watch) }
        };
        let row = |x| Inputs::Table(Table::new(&["x"], &[vec![Value::Number(x)]]).unwrap());
        for has_checkpoint in [false, true] {
            let folder = tempfile::tempdir().unwrap();
            let ledger = folder.path().join("ledger.bin");
            Oracle::open(&new_api(), Reveal::Scores, 2, &ledger).unwrap().ask(row(0.75)).unwrap();

            let api = new_api();
            let mut resumed = Oracle::open(&api, Reveal::Scores, 2, &ledger).unwrap();
            if has_checkpoint {
                assert!(resumed.skip_to(1).unwrap());
            } else {
                resumed.ask(row(0.75)).unwrap();
            }
            assert_eq!(resumed.ask(row(0.875)).unwrap().scores.unwrap(), [0.25, 0.75]);
        }
    }
}
