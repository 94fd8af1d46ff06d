//! What is audited: the target, and the data split into a part to query and a part to score on.

use std::sync::Arc;

use rand::seq::SliceRandom;

use crate::data::{self, Dataset, Inputs, Part, Table};
use crate::explain::Proposer;
use crate::model::Input;
use crate::settings::keys::Flat;
use crate::settings::options::AuditOptions;
use crate::settings::{Settings, keys};
use crate::support::rng;
use crate::target::{self, OpenedTarget, Target};
use crate::{Error, Result};

const SCORING_ROWS_OF_A_URL: usize = 2000;

pub struct Subject {
    pub target: OpenedTarget,
    /// The rows that may be queried. Image methods get no data.
    pub pool: Option<Table>,
    pub scoring: Dataset,
    /// All that the trials of one folder must have in common.
    pub identity: Flat,
    pub is_imagined: bool,
    /// Whether its first answers must show that the target is the one that it was: a file has a hash for that.
    pub is_known_by_its_answers: bool,
    /// Whether its answers vary by design.
    pub is_noisy: bool,
    pub proposer: Option<Arc<dyn Proposer>>,
    /// How its other data is read.
    pub reading: data::Options,
}

pub fn open_target(settings: &Settings) -> Result<OpenedTarget> {
    match &settings.target {
        Some(custom) => OpenedTarget::custom(custom.clone(), &settings.read()),
        None => {
            OpenedTarget::named(settings.read::<AuditOptions>().target()?, &settings.read(), &settings.read())
        }
    }
}

impl Subject {
    /// Spends no query.
    pub fn load(settings: &Settings, options: &AuditOptions) -> Result<Self> {
        let target = open_target(settings)?;
        let data = target.load(options.data()?, Part::Test, &settings.for_data())?;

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
        let usual = if target.info().is_url() { SCORING_ROWS_OF_A_URL } else { usize::MAX };
        order.truncate(options.score_rows.map_or(usual, |rows| rows.0));

        let mut identity = keys::flatten_options(&settings.read::<target::Options>());
        identity.extend([
            ("target".into(), target.fingerprint().into()),
            ("data".into(), data.fingerprint().into()),
            ("split_seed".into(), options.split_seed.into()),
            ("score_rows".into(), order.len().into()),
        ]);
        let is_noisy = settings.read::<target::http::Options>().noisy;
        let is_known_by_its_answers = !target.info().is_file() && !is_noisy;
        let proposer = settings.proposer.clone();
        let (scoring, reading) = (data.pick(&order), settings.for_data().for_other_tables());
        Ok(Self {
            target,
            pool,
            scoring,
            identity,
            is_imagined: false,
            is_known_by_its_answers,
            is_noisy,
            proposer,
            reading,
        })
    }

    /// Blank inputs and a target that cannot answer, to cost an audit whose files are not at hand.
    pub fn imagined(inputs: Inputs) -> Self {
        let target = OpenedTarget::imagined(Input::of(&inputs));
        let pool = if let Inputs::Table(table) = &inputs { Some(table.clone()) } else { None };
        Self {
            target,
            pool,
            scoring: Dataset { inputs, labels: None },
            identity: Flat::new(),
            is_imagined: true,
            is_known_by_its_answers: false,
            is_noisy: false,
            proposer: None,
            reading: data::Options::default(),
        }
    }
}
