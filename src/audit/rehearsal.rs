//! From settings to what `serve` puts behind HTTP.

use super::options::TrialOptions;
use super::{Settings, open_target};
use crate::Result;
use crate::data::{self, Inputs, Part, Wanted};
use crate::error::refuse;
use crate::explain::{self, Background, BuiltIn};
use crate::model::Input;
use crate::serve::Served;

pub fn rehearsal(settings: &Settings) -> Result<Served> {
    let (target, options, explaining) =
        (open_target(settings)?, settings.read::<TrialOptions>(), settings.read::<explain::Options>());
    let path = options.train_data().cloned().or(settings.read::<super::AuditOptions>().data);
    let inputs = path
        .map(|path| target.load(&path, Part::Test, &settings.read()))
        .transpose()?
        .map(|data| data.inputs);
    // A model of ours knows the ranges and levels that it was trained on.
    let rows = match (&inputs, target.model().map(|model| &model.input)) {
        (Some(Inputs::Table(rows)), _) => Some(rows.clone()),
        (None, Some(Input::Table(schema))) => Some(data::Table::spanning(schema)),
        _ => None,
    };
    let explainer = match &rows {
        Some(rows) if explaining.explainer.is_some() || BuiltIn::is_available(&target, &explaining) => {
            let background = if options.train_data().is_some() {
                Background::TrainingRows
            } else {
                Background::RangesAndLevels
            };
            Some(BuiltIn::new(&target, background(rows), &explaining)?)
        }
        None if explaining.explainer.is_some() => {
            refuse!("an explainer needs a table, as --data or --train-data")
        }
        _ => None,
    };
    let wanted = match (&inputs, settings.read::<data::Options>().shape) {
        (Some(Inputs::Table(rows)), _) => Wanted::like(rows.schema()),
        (Some(Inputs::Images(images)), _) => Wanted::Images(images.shape.into()),
        (None, shape) => shape.map_or_else(|| target.wanted(), |shape| Wanted::Images(shape.into())),
    };
    Served::new(target, wanted, explainer, options.answers)
}
