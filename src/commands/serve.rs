//! From settings to what `serve` puts behind HTTP.

use std::sync::Arc;

use super::probe;
use super::protect::OwnRows;
use crate::audit::open_target;
use crate::data::{InputSpec, Inputs, Part, Table};
use crate::defence::{ColumnLimits, Defence, Guard};
use crate::error::refuse;
use crate::explain::{Background, BuiltIn};
use crate::model::Input;
use crate::oracle::Reveal;
use crate::serve::{Callers, Served};
use crate::settings::{Config, TrialOptions};
use crate::target::{OpenedTarget, Target};
use crate::watermark::{KeyFile, Tilt};
use crate::{Error, Result};

pub fn served_model(config: &Config) -> Result<Served> {
    let target = open_target(config)?;
    let options = &config.trial;
    let inputs = match options.files.train_data().or(config.audit.data.as_deref()) {
        Some(path) => {
            let mut inputs = target.load(path, Part::Test, &config.data)?.inputs;
            crate::data::find_structure(&mut inputs, path, &config.data)?;
            Some(inputs)
        }
        None => None,
    };
    let rows = match (&inputs, target.model().map(|model| &model.input)) {
        (Some(Inputs::Table(rows)), _) => Some(rows.clone()),
        // A model of ours knows the ranges and levels that it was trained on.
        (None, Some(Input::Table(schema))) => Some(Table::spanning(schema)),
        _ => None,
    };
    let defence = combined_defence(config)?;
    let explainer = explainer(&target, rows.as_ref(), options, &defence)?;
    let input_spec = match (&inputs, config.data.shape) {
        (Some(Inputs::Table(rows)), _) => InputSpec::like(rows.schema()),
        (Some(Inputs::Images(images)), _) => InputSpec::Images(images.shape.into()),
        (None, Some(shape)) => InputSpec::Images(shape.into()),
        (None, None) => target.input_spec(),
    };
    defence.check_task(target.is_regressor())?;
    if !target.is_regressor() {
        check_against_settings(&defence, options, explainer.as_ref())?;
    }
    if !defence.is_none() && target.info().is_file() && !target.is_regressor() {
        let sample = match inputs {
            Some(inputs) => Some(inputs.pick([0])),
            None => probe::made_up_inputs(&target, config.data.shape).ok(),
        };
        check_against_answers(&defence, &target, sample)?;
    }
    let limits = ColumnLimits::of(&defence, rows.as_ref(), &options.explainer)?;
    // Whoever knows the key of keyed noise can take the noise away.
    let key = rand::random();
    if defence.dawn_rate().is_some() {
        tracing::warn!(
            "dawn is a baseline for audits: its key is not kept, so to prove copying, serve the watermark"
        );
    }
    let (tilt, callers) = watermark(config, &target, &defence)?.unzip();
    target.allow_refusing_most();
    let guard = Guard::new(defence, limits, key).with_threshold(config.target.threshold).with_tilt(tilt);
    Served::new(target, input_spec, explainer, guard, callers, options.api.answers)
}

/// The tilt for requests that name no client, and the means to make the others'. `None` without a watermark.
fn watermark(
    config: &Config,
    target: &OpenedTarget,
    defence: &Defence,
) -> Result<Option<(Arc<Tilt>, Callers)>> {
    if defence.watermark.is_none() {
        config.watermark.warn_if_given();
        return Ok(None);
    }
    let file = KeyFile::new(config.watermark.required_key_file()?);
    let key = OwnRows::ask(config, target)?.key(config, target)?;
    tracing::info!("the watermark depends on {}", key.design.column_names().join(", ").escape_debug());
    tracing::info!("its key has the hash {}", key.hash);
    let tilt = Tilt::new(&key.design, &key.secret, config.watermark.only_client()?);
    Ok(Some((Arc::new(tilt), Callers::new(key, file)?)))
}

/// One server has one API, so several defences work as one.
fn combined_defence(config: &Config) -> Result<Defence> {
    let typed: Vec<String> = config.audit.defences().iter().map(ToString::to_string).collect();
    if typed.is_empty() {
        return Ok(Defence::default());
    }
    Defence::parse(&typed.join("+")).map_err(Error::Input)
}

fn explainer(
    target: &OpenedTarget,
    rows: Option<&Table>,
    options: &TrialOptions,
    defence: &Defence,
) -> Result<Option<BuiltIn>> {
    let Some(rows) = rows.filter(|_| !target.is_regressor()) else {
        if options.explainer.explainer.is_some() {
            refuse!("an explainer needs a table, as --data or --train-data, and a classifier");
        }
        return Ok(None);
    };
    let has_nothing_to_change = options.explainer.explainer.is_none() && rows.is_only_text();
    if has_nothing_to_change || !BuiltIn::is_wanted(&target.info(), &options.explainer) {
        return Ok(None);
    }
    let background = if options.files.train_data().is_some() && !defence.withholds_training_rows() {
        Background::TrainingRows(rows)
    } else {
        Background::RangesAndLevels(rows)
    };
    BuiltIn::new(&target.info(), background, &options.explainer).map(Some)
}

/// Refuses a defence that would have nothing to work on.
fn check_against_settings(
    defence: &Defence,
    options: &TrialOptions,
    explainer: Option<&BuiltIn>,
) -> Result<()> {
    let cause = if defence.is_on_scores() && !defence.leaves_a_mark() && options.api.answers == Reveal::Label
    {
        "it works on scores; add --answers scores"
    } else if defence.is_on_explanations() && explainer.is_none() {
        "there is no explainer, which needs a model of tables and --data"
    } else if defence.withholds_training_rows() && options.files.train_data().is_none() {
        "there is no --train-data to withhold"
    } else {
        return defence.check_count(explainer.and_then(BuiltIn::k));
    };
    Err(defence.meaningless(cause))
}

/// Refuses a defence that does not suit the target's answers, if it gives any to the `sample`.
fn check_against_answers(defence: &Defence, target: &OpenedTarget, sample: Option<Inputs>) -> Result<()> {
    match sample.and_then(|inputs| target.answer(&inputs).ok()) {
        Some(answers) if answers.scores.is_some() => defence.check_classes(&answers.classes),
        Some(_) if defence.is_on_scores() => Err(defence.meaningless("the target gives labels only")),
        _ => Ok(()),
    }
}
