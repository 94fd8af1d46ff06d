//! Running a preset: for each row, train its target if need be, and audit it.

use std::path::{Path, PathBuf};

use indicatif::DecimalBytes;

use super::presets::targets::{self, DataPaths, TRAINING_ROWS};
use super::presets::{self, Contents, Preset, Row};
use crate::audit::Audit;
use crate::data::{Cells, Images, Inputs, Table};
use crate::error::refuse;
use crate::plan::{Plan, SplitData};
use crate::settings::{Config, Settings};
use crate::support::numbers::grouped;
use crate::support::{names, text};
use crate::target::TargetInfo;
use crate::{Error, Result};

/// The chosen rows of a preset, each with its settings.
pub struct Reproduction {
    preset: &'static Preset,
    rows: Vec<(Row, Settings)>,
    /// The first row's. The rows agree on the data, the folder and all else that the user gives.
    common: Config,
}

impl Reproduction {
    /// Every preset with its rows.
    pub fn list() -> String {
        let mut list = String::new();
        for preset in presets::all() {
            list += &format!("{}: {}\n", preset.names.join(", "), preset.about);
            let rows: Vec<&str> = preset.rows.iter().map(|row| row.name).collect();
            for line in rows.chunks(5) {
                list += &format!("    {}\n", line.join("  "));
            }
        }
        list
    }

    /// `typed` is `PRESET` or `PRESET/ROW`. `customise` lays the user's settings over the preset's.
    pub fn new(typed: &str, customise: impl Fn(Settings) -> Result<Settings>) -> Result<Self> {
        let typed = typed.to_lowercase();
        let (name, only_row) = match typed.split_once('/') {
            Some((name, row)) => (name, Some(row)),
            None => (typed.as_str(), None),
        };
        let preset = find_preset(name)?;
        let mut rows = Vec::new();
        for row in preset.rows {
            if only_row.is_none_or(|only| only == row.name) {
                rows.push((*row, customise(settings_of(name, preset, row)?)?));
            }
        }
        let Some((first_row, first_settings)) = rows.first() else {
            let known: Vec<&str> = preset.rows.iter().map(|row| row.name).collect();
            refuse!(
                "{name} has no row {:?}; choose from {}",
                only_row.unwrap_or_default(),
                names::list(&known)
            );
        };
        let common = first_settings.resolve()?;
        if rows.len() > 1 && (common.audit.target.is_some() || common.run.trial.is_some()) {
            refuse!("--target and --trial are for one row; name it, as in {name}/{}", first_row.name);
        }
        Ok(Self { preset, rows, common })
    }

    /// What `--dry-run` prints. It needs neither data nor targets.
    pub fn cost(&self) -> Result<String> {
        let mut table = vec![["row", "trials", "queries", "disk", "memory"].map(String::from).to_vec()];
        for (row, settings) in &self.rows {
            let config = for_the_audit(row, settings).resolve()?;
            let data = SplitData::placeholder(blank_inputs(row, &config));
            let plan = Plan::new(&config, &TargetInfo::any_file(), &data)?;
            if self.rows.len() == 1 {
                return Ok(plan.to_string());
            }
            let setups = || plan.trials.iter().map(|trial| &trial.setup);
            table.push(vec![
                row.name.into(),
                plan.trials.len().to_string(),
                grouped(setups().map(|setup| setup.task.budget).sum()),
                DecimalBytes(setups().map(|setup| setup.disk() as u64).sum()).to_string(),
                DecimalBytes(setups().map(|setup| setup.memory as u64).max().unwrap_or(0)).to_string(),
            ]);
        }
        let note = "Disk is for all of a row's trials, and memory for its largest. Each row also trains its target once.";
        Ok(format!("{}\n{note}\nNothing was asked or written.\n", text::columns(&table)))
    }

    /// The folder that holds each row's run folder.
    pub fn folder(&self) -> Result<PathBuf> {
        Ok(self.common.run.out()?.join(self.preset.names[0]))
    }

    /// Hands `run` the name and the audit of each row whose data is there.
    pub fn for_each_audit(&self, mut run: impl FnMut(&str, &Audit) -> Result<()>) -> Result<()> {
        let root = self.common.audit.data()?;
        let folder = self.folder()?;
        for (row, settings, data) in self.rows_with_data(root)? {
            let for_training = settings.resolve()?;
            let mut audited = for_the_audit(row, settings);
            let data = match row.data.contents {
                Contents::Images { .. } => DataPaths { training: data.clone(), held_out: data },
                Contents::Table { .. } => {
                    let parts = targets::split_table(row, &data, &for_training)?;
                    audited.given.replace("train_data", TRAINING_ROWS, &parts.training.display().to_string());
                    parts
                }
            };
            if self.common.audit.target.is_none() {
                let target = targets::train_once(row, &data.training, &for_training)?;
                audited = audited.set("target", target.display())?;
            }
            let audited =
                audited.set("data", data.held_out.display())?.set("out", folder.join(row.name).display())?;
            run(row.name, &Audit::open(audited.resolve()?)?)?;
        }
        Ok(())
    }

    /// The rows whose data set is under `root`, each with its path. For a single row, `root` may be the set itself.
    fn rows_with_data(&self, root: &Path) -> Result<Vec<(&Row, &Settings, PathBuf)>> {
        let mut present = Vec::new();
        let mut missing = Vec::new();
        for (row, settings) in &self.rows {
            let path = root.join(row.data.name);
            if path.exists() {
                present.push((row, settings, path));
            } else if self.rows.len() == 1 {
                present.push((row, settings, root.to_owned()));
            } else {
                missing.push(row.data.name);
            }
        }
        missing.dedup();
        if present.is_empty() {
            let cause = format!("it has none of {}; put the data sets there", names::list(&missing));
            return Err(Error::in_file(root, cause));
        }
        if !missing.is_empty() {
            tracing::warn!("{} has no {}, so those rows are left out", root.display(), names::list(&missing));
        }
        Ok(present)
    }
}

fn find_preset(name: &str) -> Result<&'static Preset> {
    let without_hyphens = name.replace('-', "");
    if let Some(preset) = presets::all().find(|preset| preset.names.contains(&without_hyphens.as_str())) {
        return Ok(preset);
    }
    let known: Vec<&str> = presets::all().flat_map(|preset| preset.names).copied().collect();
    refuse!("there is no preset {name:?}; choose from {}", names::list(&known))
}

/// The preset's file, then what follows from the row's data set, then the row's own settings.
fn settings_of(name: &str, preset: &Preset, row: &Row) -> Result<Settings> {
    let mut settings = Settings::new();
    settings.given.set_from_toml(Path::new(name), preset.settings)?;
    let settings = match row.data.contents {
        Contents::Table { label, .. } => settings.set("label", label)?,
        Contents::Images { shape, augment } => settings
            .set("copy", row.target)?
            .set("shape", shape)?
            .set("fit.recipe", "paper")?
            .set("fit.augment", augment)?,
    };
    settings.set("budget", row.data.budget)?.set_all(row.settings)
}

/// Without the settings that are for training the target alone.
fn for_the_audit(row: &Row, settings: &Settings) -> Settings {
    let mut settings = settings.clone();
    settings.given.unset(match row.data.contents {
        // The other `fit` settings also hold for a table's copies.
        Contents::Table { .. } => "fit.epochs",
        Contents::Images { .. } => "fit.",
    });
    settings
}

/// As many inputs as would score the copies, all zero.
fn blank_inputs(row: &Row, config: &Config) -> Inputs {
    let count = row.data.scoring;
    match row.data.contents {
        Contents::Images { shape, .. } => {
            let shape = config.data.shape.unwrap_or(shape);
            Inputs::Images(Images::new(shape, vec![0; count * shape.values()]))
        }
        Contents::Table { columns, .. } => {
            let column = |position: usize| (position.to_string(), Cells::Numbers(vec![0.0; count]));
            Inputs::Table(Table::from_columns((0..columns).map(column).collect()))
        }
    }
}
