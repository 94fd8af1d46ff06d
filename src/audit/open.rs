//! Opening the target and the data, and planning. Nothing is written, and no budget is spent.

use super::{Audit, input_checks};
use crate::data::{self, Inputs, Part};
use crate::plan::{self, Plan, Split};
use crate::run_dir::{RunDir, SplitRecord};
use crate::settings::{Config, Identity, StoredSpec};
use crate::support::checked::Count;
use crate::target::{Loaded, OpenedTarget, TargetInfo, Task};
use crate::{Error, Result};

/// The calling program's own target, or else what `--target` names.
pub fn open_target(config: &Config) -> Result<OpenedTarget> {
    match &config.live.target {
        Some(custom) => OpenedTarget::custom(custom.clone(), &config.target),
        None => OpenedTarget::named(
            config.audit.target()?,
            &config.target,
            &config.http,
            config.trial.files.encoder_folder(),
        ),
    }
}

impl Audit {
    /// The target may be asked about a few rows, to settle what a file's text leaves open.
    pub fn open(config: Config) -> Result<Self> {
        Self::open_asking(config, true)
    }

    /// What `--dry-run` prints. The target is asked nothing, and no encoder is downloaded.
    pub fn dry_run(config: Config) -> Result<Plan> {
        Ok(Self::open_asking(config, false)?.plan)
    }

    fn open_asking(config: Config, may_ask: bool) -> Result<Self> {
        let target = open_target(&config)?;
        let path = config.audit.data()?;
        let Loaded { data: mut all_data, queries: queries_to_read } =
            target.load_counting(path, Part::Test, &config.data, may_ask)?;
        let mut warnings = config.live.notes.clone();
        warnings.extend(data::find_structure(&mut all_data.inputs, path, &config.data)?);
        let mut trusted_sign = None;
        if may_ask && let Inputs::Table(table) = &all_data.inputs {
            trusted_sign = input_checks::stop_unless_trusted(&config, target.many_unknown_levels(table))?;
        }
        warnings.extend(trusted_sign.clone());

        let info = target.info();
        let mut identity = Identity {
            target: info.fingerprint.clone(),
            data: all_data.fingerprint(),
            structure: all_data.structure_fingerprint(),
            split: config.split.clone(),
            target_options: config.target.clone(),
        };
        // Saying that a classifier is one changes nothing.
        identity.target_options.form.task = info.is_regressor.then_some(Task::Regression);
        let split = stored_or_new_split(&config, identity.stored(), &all_data.inputs, &info)?;
        identity.split.score_rows = Some(Count(split.split.scoring.len()));

        let data = split.split.apply(&all_data);
        drop(all_data);
        let make_plan = if may_ask { Plan::new } else { Plan::without_downloads };
        let mut plan = make_plan(&config, &info, &data)?;
        plan.warnings.extend(warnings);
        Ok(Self { config, target, plan, data, split, identity, queries_to_read, trusted_sign })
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
    // The first release stored no split, and scored on all the images.
    let is_of_the_first_release = |run: RunDir| run.scoring().exists() && !run.split().exists();
    let holds_images = plan::holds_images(config, inputs)
        && !config.run.out().map(RunDir::new).is_ok_and(is_of_the_first_release);
    match Split::draw(inputs, &config.split, target, holds_images) {
        Ok(split) => Ok(SplitRecord { drawn_for, split }),
        Err(cause) => Err(Error::in_file(config.audit.data()?, cause)),
    }
}
