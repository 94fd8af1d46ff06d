//! What is audited: the target, and the data split into a part to query and a part to score on.

use std::path::Path;
use std::sync::Arc;

use rand::seq::SliceRandom;

use super::keys::{self, Flat};
use super::{AuditOptions, Settings};
use crate::data::{Dataset, Inputs, Part, Table};
use crate::error::refuse;
use crate::model::Input;
use crate::oracle::{Api, Oracle, Reveal};
use crate::score::Scorer;
use crate::support::numbers::percent;
use crate::support::progress::Progress;
use crate::support::rng;
use crate::target::{self, Opened, Target};
use crate::{Error, Result};

const SCORING_BATCH: usize = 1000;

pub struct Subject {
    pub target: Arc<Opened>,
    /// The rows that may be queried. Image methods get no data.
    pub pool: Option<Table>,
    pub scoring: Dataset,
    /// All that the trials of one folder must have in common.
    pub identity: Flat,
    pub is_imagined: bool,
}

pub fn open_target(settings: &Settings) -> Result<Opened> {
    match &settings.target {
        Some(custom) => Opened::custom(Arc::clone(custom), &settings.read()),
        None => Opened::file(settings.read::<AuditOptions>().target()?, &settings.read()),
    }
}

impl Subject {
    /// Spends no query.
    pub fn load(settings: &Settings, options: &AuditOptions) -> Result<Self> {
        let target = open_target(settings)?;
        let data = target.load(options.data()?, Part::Test, &settings.read())?;

        let mut order: Vec<usize> = (0..data.inputs.len()).collect();
        order.shuffle(&mut rng::seeded(options.split_seed.into(), "split"));
        let pool = match &data.inputs {
            Inputs::Table(table) if table.len() < 2 => {
                return Err(Error::in_file(
                    options.data()?,
                    "an audit needs rows to query and others to score on",
                ));
            }
            Inputs::Table(table) => Some(table.pick(order.split_off(table.len() / 2)).detached()),
            Inputs::Images(_) => None,
        };
        order.truncate(options.score_rows.map_or(usize::MAX, |rows| rows.0));

        let mut identity = keys::flatten_options(&settings.read::<target::Options>());
        identity.extend([
            ("target".into(), target.fingerprint().into()),
            ("data".into(), data.fingerprint().into()),
            ("split_seed".into(), options.split_seed.into()),
            ("score_rows".into(), order.len().into()),
        ]);
        Ok(Self { target: Arc::new(target), pool, scoring: data.pick(&order), identity, is_imagined: false })
    }

    /// Blank inputs and a target that cannot answer, to cost an audit whose files are not at hand.
    pub fn imagined(inputs: Inputs) -> Self {
        let target = Arc::new(Opened::imagined(Input::of(&inputs)));
        let pool = if let Inputs::Table(table) = &inputs { Some(table.clone()) } else { None };
        Self {
            target,
            pool,
            scoring: Dataset { inputs, labels: None },
            identity: Flat::new(),
            is_imagined: true,
        }
    }

    /// Tries the target on `count` inputs, and returns all its classes if it gives scores.
    pub fn probe(&self, count: usize, needs_scores: bool) -> Result<Option<Vec<String>>> {
        if count == 0 {
            return Ok(None);
        }
        let answers = self.target.answer(&self.scoring.inputs.pick(0..count))?;
        if needs_scores && answers.scores.is_none() {
            refuse!("the target gives labels only; leave out --answers scores");
        }
        Ok(answers.scores.map(|_| answers.classes))
    }

    /// Has the target answer the scoring inputs, or takes its answers from `ledger`.
    /// Returns the scorer with any warnings about the target.
    pub fn scorer(&self, classes: Option<&[String]>, ledger: &Path) -> Result<(Scorer, Vec<String>)> {
        let api = Api { target: self.target.as_ref(), explainer: None, reveal: Reveal::Label };
        let total = self.scoring.inputs.len();
        let mut oracle = Oracle::open(api, total, 0, ledger)?;
        let (mut answers, progress) = (Vec::new(), Progress::new("asking about the scoring inputs", 1));
        while oracle.left() > 0 {
            let reply = oracle
                .ask(self.scoring.inputs.pick(answers.len()..total.min(answers.len() + SCORING_BATCH)))?;
            answers.extend(reply.labels.iter().map(|&label| oracle.classes()[label].clone()));
            progress.set(0, answers.len() as f64 / total as f64);
        }

        let (scorer, mismatch) = Scorer::new(self.scoring.clone(), answers, classes);
        let mut warnings = Vec::from_iter(mismatch);
        if scorer.classes().len() == 1 {
            warnings.push(
                "the target gave only one class; check that the data is in the form that it was trained on"
                    .into(),
            );
        } else if let Some(accuracy) =
            scorer.target_accuracy().filter(|&accuracy| Some(accuracy + 0.05) < scorer.guessing_accuracy())
        {
            warnings.push(format!(
                "the target's accuracy is {}, worse than guessing; check the order of the columns and of --classes, and the scaling of pixels",
                percent(accuracy)
            ));
        }
        Ok((scorer, warnings))
    }
}
