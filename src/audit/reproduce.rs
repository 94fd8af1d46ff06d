//! Running a preset: for each row, train its target if need be, and audit it.

use std::path::{Path, PathBuf};

use indicatif::DecimalBytes;

use super::presets::{PRESETS, Preset, Row};
use super::subject::Subject;
use super::{AuditOptions, Plan, Settings};
use crate::data::{self, Part, Wanted};
use crate::error::refuse;
use crate::model::{self, Arch};
use crate::support::numbers::grouped;
use crate::support::{names, text, threads};
use crate::{Error, Result};

/// The chosen rows of a preset, each with its settings.
pub struct Reproduction {
    preset: &'static Preset,
    rows: Vec<(Row, Settings)>,
}

impl Reproduction {
    /// Every preset with its rows.
    pub fn list() -> String {
        let entry = |preset: &Preset| {
            let rows: Vec<&str> = preset.rows.iter().map(|row| row.name).collect();
            let lines: String = rows.chunks(5).map(|rows| format!("    {}\n", rows.join("  "))).collect();
            format!("{}: {}\n{lines}", preset.names.join(", "), preset.about)
        };
        PRESETS.iter().map(entry).collect()
    }

    /// `name` is `PRESET` or `PRESET/ROW`. `customise` lays the user's settings over the preset's.
    pub fn new(name: &str, customise: impl Fn(Settings) -> Result<Settings>) -> Result<Self> {
        let name = name.to_lowercase();
        let (name, wanted) = name.split_once('/').map_or((&name[..], None), |(name, row)| (name, Some(row)));
        let Some(preset) =
            PRESETS.iter().find(|preset| preset.names.contains(&name.replace('-', "").as_str()))
        else {
            let known: Vec<&str> = PRESETS.iter().flat_map(|preset| preset.names).copied().collect();
            refuse!("there is no preset {name:?}; choose from {}", names::list(&known));
        };
        let mut rows = Vec::new();
        for &row in preset.rows.iter().filter(|row| wanted.is_none_or(|wanted| wanted == row.name)) {
            let shape = row.set.shape.to_string();
            let usual = [
                ("budget", row.set.budget),
                ("copy", row.target),
                ("shape", &shape),
                ("fit.recipe", "paper"),
                ("fit.augment", row.set.augment),
            ];
            let base = Settings::new().set_from_toml(Path::new(name), preset.settings)?;
            let settings = usual
                .iter()
                .chain(row.settings)
                .try_fold(base, |settings, (key, value)| settings.set(key, value))?;
            rows.push((row, customise(settings)?));
        }
        let Some((_, first)) = rows.first() else {
            let known: Vec<&str> = preset.rows.iter().map(|row| row.name).collect();
            refuse!(
                "{name} has no row {:?}; choose from {}",
                wanted.unwrap_or_default(),
                names::list(&known)
            );
        };
        let options: AuditOptions = first.read();
        if rows.len() > 1 && (options.target.is_some() || options.trial.is_some()) {
            refuse!("--target and --trial are for one row; name it, as in {name}/{}", rows[0].0.name);
        }
        Ok(Self { preset, rows })
    }

    /// What `--dry-run` prints. It needs neither data nor targets.
    pub fn cost(&self) -> Result<String> {
        let mut table = vec![["row", "trials", "queries", "disk", "memory"].map(String::from).to_vec()];
        for (row, settings) in &self.rows {
            let shape = settings.read::<data::Options>().shape.unwrap_or(row.set.shape);
            let plan = Plan::of(Subject::imagined(shape, row.set.test_images), &for_the_audit(settings))?;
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

    /// Hands `audit` the name and plan of each row whose data is there.
    pub fn run(&self, mut audit: impl FnMut(&str, &Plan) -> Result<()>) -> Result<()> {
        let options: AuditOptions = self.rows[0].1.read();
        let (root, out) = (options.data()?, options.out()?);
        let folder = |row: &Row| match root.join(row.set.folder) {
            folder if folder.exists() => Some(folder),
            _ => (self.rows.len() == 1).then(|| root.clone()),
        };
        let (present, absent): (Vec<_>, Vec<_>) =
            self.rows.iter().partition(|(row, _)| folder(row).is_some());
        let mut missing: Vec<&str> = absent.iter().map(|(row, _)| row.set.folder).collect();
        missing.dedup();
        if present.is_empty() {
            let cause =
                format!("it has none of the folders {}; put the data sets there", names::list(&missing));
            return Err(Error::in_file(root, cause));
        } else if !missing.is_empty() {
            tracing::warn!("{} has no {}, so those rows are left out", root.display(), names::list(&missing));
        }
        for (row, settings) in present {
            let data = folder(row).expect("it is present");
            let target = options.target.clone().map_or_else(|| target(row, settings, &data, out), Ok)?;
            let mut settings = for_the_audit(settings);
            for (key, path) in
                [("target", target), ("data", data), ("out", out.join(self.preset.names[0]).join(row.name))]
            {
                settings = settings.set(key, path.display())?;
            }
            audit(row.name, &Plan::new(&settings)?)?;
        }
        Ok(())
    }
}

/// Without the settings that are for training the target.
fn for_the_audit(settings: &Settings) -> Settings {
    let mut settings = settings.clone();
    settings.values.retain(|key, _| !key.starts_with("fit."));
    settings
}

/// The row's target, which all presets in one folder share.
fn target(row: &Row, settings: &Settings, data: &Path, out: &Path) -> Result<PathBuf> {
    let path = out.join("targets").join(format!("{}-{}.safetensors", row.set.folder, row.target));
    if path.exists() {
        tracing::info!("the target is {}, which is already trained", path.display());
        return Ok(path);
    }
    let arch = Arch::try_from(row.target.to_owned()).map_err(Error::Input)?;
    let images = data::load(data, Part::Train, &settings.read(), &Wanted::All)?;
    let threads = settings.read::<AuditOptions>().threads();
    threads::with(threads, || model::train(&images, &settings.training(&arch, 0), &path))?;
    Ok(path)
}
