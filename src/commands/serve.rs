//! From settings to what `serve` puts behind HTTP.

use super::probe;
use crate::data::{self, InputSpec, Inputs, Part};
use crate::defence::{ColumnLimits, Defence, Guard};
use crate::error::refuse;
use crate::explain::{self, Background, BuiltIn};
use crate::model::Input;
use crate::oracle::Reveal;
use crate::plan::split::open_target;
use crate::serve::Served;
use crate::settings::Settings;
use crate::settings::options::{AuditOptions, TrialOptions};
use crate::target::Target;
use crate::{Error, Result};

pub fn rehearsal(settings: &Settings) -> Result<Served> {
    let (target, options, explaining) =
        (open_target(settings)?, settings.read::<TrialOptions>(), settings.read::<explain::Options>());
    let path = options.train_data().cloned().or(settings.read::<AuditOptions>().data);
    let inputs = path
        .map(|path| target.load(&path, Part::Test, &settings.for_data()))
        .transpose()?
        .map(|data| data.inputs);
    // A model of ours knows the ranges and levels that it was trained on.
    let rows = match (&inputs, target.model().map(|model| &model.input)) {
        (Some(Inputs::Table(rows)), _) => Some(rows.clone()),
        (None, Some(Input::Table(schema))) => Some(data::Table::spanning(schema)),
        _ => None,
    };
    // One server has one API, so several defences work as one.
    let typed: Vec<String> =
        settings.read::<AuditOptions>().defences().iter().map(ToString::to_string).collect();
    let defence = if typed.is_empty() {
        Defence::default()
    } else {
        Defence::parse(&typed.join("+")).map_err(Error::Input)?
    };
    let explainer = match &rows {
        Some(rows) if BuiltIn::is_wanted(&target.info(), &explaining) => {
            let background = if options.train_data().is_some() && !defence.withholds_training_rows() {
                Background::TrainingRows
            } else {
                Background::RangesAndLevels
            };
            Some(BuiltIn::new(&target.info(), background(rows), &explaining)?)
        }
        None if explaining.explainer.is_some() => {
            refuse!("an explainer needs a table, as --data or --train-data")
        }
        _ => None,
    };
    let wanted = match (&inputs, settings.read::<data::Options>().shape) {
        (Some(Inputs::Table(rows)), _) => InputSpec::like(rows.schema()),
        (Some(Inputs::Images(images)), _) => InputSpec::Images(images.shape.into()),
        (None, shape) => shape.map_or_else(|| target.input_spec(), |shape| InputSpec::Images(shape.into())),
    };
    check(&defence, &options, explainer.as_ref())?;
    if !defence.is_none() && target.info().is_file() {
        let some = inputs
            .map(|inputs| inputs.pick([0]))
            .or_else(|| probe::made_up(&target, settings.read::<data::Options>().shape.map(Into::into)).ok());
        match some.and_then(|inputs| target.answer(&inputs).ok()) {
            Some(answers) if answers.scores.is_some() => defence.check_classes(&answers.classes)?,
            Some(_) if defence.is_on_scores() => {
                return Err(defence.meaningless("the target gives labels only"));
            }
            _ => {}
        }
    }
    let limits = ColumnLimits::of(&defence, rows.as_ref(), &explaining)?;
    Served::new(target, wanted, explainer, Guard::new(defence, limits, 0), options.answers)
}

fn check(defence: &Defence, options: &TrialOptions, explainer: Option<&BuiltIn>) -> Result<()> {
    let cause = match explainer {
        _ if defence.is_on_scores() && options.answers == Reveal::Label => {
            "it works on scores; add --answers scores"
        }
        None if defence.is_on_explanations() => {
            "there is no explainer, which needs a model of tables and --data"
        }
        _ if defence.withholds_training_rows() && options.train_data().is_none() => {
            "there is no --train-data to withhold"
        }
        _ => return defence.check_count(explainer.and_then(BuiltIn::k)),
    };
    Err(defence.meaningless(cause))
}
