//! Opening the target and the data, and planning. No query is spent and nothing is written.

use super::Audit;
use crate::data::{Inputs, Part};
use crate::plan::{Plan, Split};
use crate::run_dir::{RunDir, SplitRecord};
use crate::settings::{Config, Identity, StoredSpec};
use crate::support::checked::Count;
use crate::target::{OpenedTarget, TargetInfo};
use crate::{Error, Result};

/// The calling program's own target, or else what `--target` names.
pub fn open_target(config: &Config) -> Result<OpenedTarget> {
    match &config.live.target {
        Some(custom) => OpenedTarget::custom(custom.clone(), &config.target),
        None => OpenedTarget::named(config.audit.target()?, &config.target, &config.http),
    }
}

impl Audit {
    pub fn open(config: Config) -> Result<Self> {
        let target = open_target(&config)?;
        let all_data = target.load(config.audit.data()?, Part::Test, &config.data)?;
        let info = target.info();
        let mut identity = Identity {
            target: info.fingerprint.clone(),
            data: all_data.fingerprint(),
            split: config.split.clone(),
            target_options: config.target.clone(),
        };
        let split = stored_or_new_split(&config, identity.stored(), &all_data.inputs, &info)?;
        identity.split.score_rows = Some(Count(split.split.scoring.len()));

        let data = split.split.apply(&all_data);
        let plan = Plan::new(&config, &info, &data)?;
        Ok(Self { config, target, plan, data, split, identity })
    }
}

/// The run folder's own split, if that was drawn for the same target, data and settings.
fn stored_or_new_split(
    config: &Config,
    drawn_for: StoredSpec,
    inputs: &Inputs,
    target: &TargetInfo,
) -> Result<SplitRecord> {
    // A dry run needs no folder.
    if let Ok(run) = config.run.out().map(RunDir::new)
        && let Some(stored) = SplitRecord::read(&run)?
        && stored.drawn_for.change_to(&drawn_for).is_none()
    {
        if !stored.split.fits(inputs) {
            return Err(Error::in_file(&run.split(), "it does not fit the data; restore it from a backup"));
        }
        return Ok(stored);
    }
    match Split::draw(inputs, &config.split, target) {
        Ok(split) => Ok(SplitRecord { drawn_for, split }),
        Err(cause) => Err(Error::in_file(config.audit.data()?, cause)),
    }
}
