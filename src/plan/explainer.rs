//! The explainer that a trial will use, chosen and checked before any query.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::CopierData;
use super::planner::Planner;
use crate::Result;
use crate::data::Table;
use crate::error::refuse;
use crate::explain::{self, Background, BuiltIn, Explainer, HostedExplainer, Proposer};
use crate::settings::{CustomExplainer, ExplainerSpec, TrialOptions};
use crate::target::Metered;

pub enum PlannedExplainer {
    BuiltIn {
        explainer: BuiltIn,
        has_training_rows: bool,
    },
    Python {
        proposer: Arc<dyn Proposer>,
        /// Those of our settings that it reads.
        settings: Map<String, Value>,
    },
    Rust(Arc<dyn Explainer>),
}

/// A search of ours changes one column at a time, and would take hours on a wider table.
const MOST_COLUMNS: usize = 500;

/// Whether the methods that use an explainer run when none is named.
pub fn is_available(planner: &Planner, options: &TrialOptions) -> bool {
    is_named(planner, &options.explainer) || (is_wanted(planner, options) && !is_too_wide(planner))
}

/// The warning for an audit that goes without explanations only because its table is wide.
pub fn left_out(planner: &Planner, options: &TrialOptions) -> Option<String> {
    let is_left_out = planner.config.audit.method.is_empty()
        && is_wanted(planner, options)
        && !is_available(planner, options);
    is_left_out.then(|| {
        format!("with over {MOST_COLUMNS} columns, what explanations give away is measured only if you name an --explainer")
    })
}

fn is_named(planner: &Planner, options: &explain::Options) -> bool {
    planner.config.live.explainer.is_some() || options.explainer.is_some()
}

fn is_wanted(planner: &Planner, options: &TrialOptions) -> bool {
    !planner.target.is_regressor
        && !is_only_text(planner)
        && BuiltIn::is_wanted(planner.target, &options.explainer)
}

/// Our searches can only swap one whole text for another, which no real explainer does.
fn is_only_text(planner: &Planner) -> bool {
    matches!(&planner.data.for_copier, CopierData::Table { pool } if pool.is_only_text())
}

fn is_too_wide(planner: &Planner) -> bool {
    matches!(&planner.data.for_copier, CopierData::Table { pool } if pool.width() > MOST_COLUMNS)
}

/// `None` if the audit has no explainer. Without `training_rows` it knows only the pool's ranges and levels.
pub fn plan(
    planner: &Planner,
    options: &explain::Options,
    pool: &Table,
    training_rows: Option<&Table>,
) -> Result<Option<PlannedExplainer>> {
    if planner.target.is_regressor {
        if is_named(planner, options) {
            refuse!("an explainer needs classes, and the target gives numbers; leave it out");
        }
        return Ok(None);
    }
    let planned = match &planner.config.live.explainer {
        Some(CustomExplainer::Rust(explainer)) => PlannedExplainer::Rust(Arc::clone(explainer)),
        Some(CustomExplainer::Python(proposer)) => {
            let all = json!(options);
            let settings = proposer.reads().iter().map(|key| (key.clone(), all[key].clone())).collect();
            PlannedExplainer::Python { proposer: Arc::clone(proposer), settings }
        }
        None if is_only_text(planner) && !is_named(planner, options) => return Ok(None),
        None if BuiltIn::is_wanted(planner.target, options) => {
            let background =
                training_rows.map_or(Background::RangesAndLevels(pool), Background::TrainingRows);
            let explainer = BuiltIn::new(planner.target, background, options)?;
            let has_training_rows = training_rows.is_some() && matches!(explainer, BuiltIn::Local(_));
            PlannedExplainer::BuiltIn { explainer, has_training_rows }
        }
        None => return Ok(None),
    };
    Ok(Some(planned))
}

impl PlannedExplainer {
    pub fn spec(&self) -> ExplainerSpec {
        let (custom, settings) = match self {
            Self::BuiltIn { explainer, .. } => (None, explainer.settings()),
            Self::Python { proposer, settings } => (Some(proposer.fingerprint()), json!(settings)),
            Self::Rust(explainer) => (Some(explainer.fingerprint()), json!({})),
        };
        ExplainerSpec { custom, settings }
    }

    /// The counterfactuals that a query should get, where that is ours to say.
    pub fn k(&self) -> Option<usize> {
        match self {
            Self::BuiltIn { explainer, .. } => explainer.k(),
            Self::Python { settings, .. } => settings.get("k")?.as_u64().map(|k| k as usize),
            Self::Rust(_) => None,
        }
    }

    pub fn has_training_rows(&self) -> bool {
        matches!(self, Self::BuiltIn { has_training_rows: true, .. })
    }

    /// The explainer at work on `target`, which is known to give `classes`.
    pub fn on(&self, target: &Metered, classes: &[String]) -> Arc<dyn Explainer> {
        match self {
            Self::BuiltIn { explainer, .. } => Arc::new(explainer.on(target, classes)),
            Self::Python { proposer, settings } => {
                Arc::new(HostedExplainer::new(proposer, settings.clone(), target))
            }
            Self::Rust(explainer) => Arc::clone(explainer),
        }
    }
}
