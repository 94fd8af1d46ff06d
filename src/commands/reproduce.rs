//! Running a preset: for each row, train its target if need be, and audit it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use indicatif::DecimalBytes;
use rand::seq::SliceRandom;

use super::presets;
use super::presets::{Form, Preset, Row};
use crate::data::{self, Cells, CsvWriter, Dataset, Images, InputSpec, Inputs, Part, Table};
use crate::error::refuse;
use crate::model::{self, CopyChoice};
use crate::plan::Plan;
use crate::plan::split::Subject;
use crate::settings::Settings;
use crate::settings::options::AuditOptions;
use crate::support::access::Access;
use crate::support::numbers::grouped;
use crate::support::{files, names, rng, text, threads};
use crate::{Error, Result};

/// The share of a table's rows that its target does not learn from.
const HELD_OUT: f64 = 0.33;
/// What a preset calls the target's training rows.
const TRAINING_ROWS: &str = "train.csv";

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
        presets::all().map(entry).collect()
    }

    /// `name` is `PRESET` or `PRESET/ROW`. `customise` lays the user's settings over the preset's.
    pub fn new(name: &str, customise: impl Fn(Settings) -> Result<Settings>) -> Result<Self> {
        let name = name.to_lowercase();
        let (name, wanted) = name.split_once('/').map_or((&name[..], None), |(name, row)| (name, Some(row)));
        let Some(preset) =
            presets::all().find(|preset| preset.names.contains(&name.replace('-', "").as_str()))
        else {
            let known: Vec<&str> = presets::all().flat_map(|preset| preset.names).copied().collect();
            refuse!("there is no preset {name:?}; choose from {}", names::list(&known));
        };
        let mut rows = Vec::new();
        for &row in preset.rows.iter().filter(|row| wanted.is_none_or(|wanted| wanted == row.name)) {
            let mut base = Settings::new().set_from_toml(Path::new(name), preset.settings)?;
            base = match row.set.form {
                Form::Table { label, .. } => base.set("label", label)?,
                Form::Images { shape, augment } => base
                    .set("copy", row.target)?
                    .set("shape", shape)?
                    .set("fit.recipe", "paper")?
                    .set("fit.augment", augment)?,
            };
            let mut own = [("budget", row.set.budget)].into_iter().chain(row.settings.iter().copied());
            let settings = own.try_fold(base, |settings, (key, value)| settings.set(key, value))?;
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
            let plan =
                Plan::of(Subject::imagined(blank_inputs(row, settings)), &for_the_audit(row, settings))?;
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
        Ok(self.rows[0].1.read::<AuditOptions>().out()?.join(self.preset.names[0]))
    }

    /// Hands `audit` the name and plan of each row whose data is there.
    pub fn run(&self, mut audit: impl FnMut(&str, &Plan) -> Result<()>) -> Result<()> {
        let options: AuditOptions = self.rows[0].1.read();
        let (root, out) = (options.data()?, options.out()?);
        let folder = |row: &Row| match root.join(row.set.name) {
            folder if folder.exists() => Some(folder),
            _ => (self.rows.len() == 1).then(|| root.clone()),
        };
        let (present, absent): (Vec<_>, Vec<_>) =
            self.rows.iter().partition(|(row, _)| folder(row).is_some());
        let mut missing: Vec<&str> = absent.iter().map(|(row, _)| row.set.name).collect();
        missing.dedup();
        if present.is_empty() {
            let cause = format!("it has none of {}; put the data sets there", names::list(&missing));
            return Err(Error::in_file(root, cause));
        } else if !missing.is_empty() {
            tracing::warn!("{} has no {}, so those rows are left out", root.display(), names::list(&missing));
        }
        for (row, settings) in present {
            let (mut training, mut data) = [(); 2].map(|()| folder(row).expect("it is present")).into();
            let mut audited = for_the_audit(row, settings);
            if let Form::Table { .. } = row.set.form {
                (training, data) = split(row, &data, settings, out)?;
                let swept = audited.sweep.get_mut("train_data").into_iter().flatten();
                let named =
                    swept.chain(audited.values.get_mut("train_data")).filter(|path| *path == TRAINING_ROWS);
                named.for_each(|path| *path = training.display().to_string().into());
            }
            let target = options.target.clone().map_or_else(|| target(row, settings, &training, out), Ok)?;
            for (key, path) in [("target", target), ("data", data), ("out", self.folder()?.join(row.name))] {
                audited = audited.set(key, path.display())?;
            }
            audit(row.name, &Plan::new(&audited)?)?;
        }
        Ok(())
    }
}

/// Without the settings that are for training the target alone.
fn for_the_audit(row: &Row, settings: &Settings) -> Settings {
    let start = if let Form::Table { .. } = row.set.form { "fit.epochs" } else { "fit." };
    let mut settings = settings.clone();
    settings.values.retain(|key, _| !key.starts_with(start));
    settings
}

fn blank_inputs(row: &Row, settings: &Settings) -> Inputs {
    match row.set.form {
        Form::Images { shape, .. } => {
            let shape = settings.read::<data::Options>().shape.unwrap_or(shape);
            Inputs::Images(Images::new(shape, vec![0; row.set.scoring * shape.values()]))
        }
        Form::Table { columns, .. } => {
            let column = |at: usize| (at.to_string(), Cells::Numbers(vec![0.0; row.set.scoring]));
            Inputs::Table(Table::from_columns((0..columns).map(column).collect()))
        }
    }
}

/// The path of a file that all presets in `out` share.
fn shared(out: &Path, row: &Row, name: &str) -> PathBuf {
    let name = format!("{}-{name}", row.set.name.trim_end_matches(".csv"));
    out.join("targets").join(name.replace([':', ','], "-"))
}

/// Writes the rows that a table's target learns from and the rest, with the classes in the same shares.
fn split(row: &Row, table: &Path, settings: &Settings, out: &Path) -> Result<(PathBuf, PathBuf)> {
    let options: data::Options = settings.read();
    let Dataset { inputs: Inputs::Table(rows), labels: Some(labels) } =
        data::load(table, Part::Train, &options, &InputSpec::All)?
    else {
        return Err(Error::in_file(table, format_args!("{} needs a table with labels", row.name)));
    };
    let (mut by_class, rng) = (BTreeMap::<&String, Vec<usize>>::new(), &mut rng::seeded(0, "preset split"));
    labels.iter().enumerate().for_each(|(at, label)| by_class.entry(label).or_default().push(at));
    let mut is_held_out = vec![false; rows.len()];
    for members in by_class.values_mut() {
        members.shuffle(rng);
        members[..(HELD_OUT * members.len() as f64).round() as usize]
            .iter()
            .for_each(|&at| is_held_out[at] = true);
    }
    let write = |name: &str, held_out: bool| {
        let mut csv = CsvWriter::new(rows.columns().into_iter().chain(options.label.as_deref()));
        for (at, values) in rows.rows().enumerate().filter(|&(at, _)| is_held_out[at] == held_out) {
            csv.row(values.iter().map(ToString::to_string).chain([labels[at].clone()]));
        }
        let path = shared(out, row, name);
        files::write(&path, csv.finish().as_bytes(), Access::Private)
            .map(|()| path)
            .map_err(Error::into_input)
    };
    Ok((write(TRAINING_ROWS, false)?, write("held-out.csv", true)?))
}

/// The row's target, which all presets in one folder share.
fn target(row: &Row, settings: &Settings, data: &Path, out: &Path) -> Result<PathBuf> {
    let path = shared(out, row, &format!("{}.safetensors", row.target));
    if path.exists() {
        tracing::info!("the target is {}, which is already trained", path.display());
        return Ok(path);
    }
    let arch = CopyChoice::try_from(row.target.to_owned()).map_err(Error::Input)?;
    let examples = data::load(data, Part::Train, &settings.read(), &InputSpec::All)?;
    let threads = settings.read::<AuditOptions>().threads();
    threads::with(threads, || model::train(&examples, data, &settings.training(&arch, 0), &path))?;
    Ok(path)
}
