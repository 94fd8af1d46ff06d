//! A model of our own as a target.

use std::path::Path;
use std::sync::Arc;

use super::{Answers, Target};
use crate::data::{Domain, InputSpec, Inputs, Schema};
use crate::model::{Input, Model, Output};
use crate::support::{files, names};
use crate::{Error, Result};

#[derive(Clone)]
pub struct Saved {
    pub model: Arc<Model>,
    pub hash: blake3::Hash,
}

impl Saved {
    /// `encoder` is where the model's encoder is, if not where its file says.
    pub fn open(path: &Path, encoder: Option<&Path>) -> Result<Self> {
        let bytes = files::read(path)?;
        Ok(Self { model: Arc::new(Model::parse(path, &bytes, encoder)?), hash: blake3::hash(&bytes) })
    }

    pub fn input_spec(&self) -> InputSpec {
        match &self.model.input {
            Input::Table(schema) => InputSpec::like(schema),
            &Input::Image(shape) => InputSpec::Images(shape.into()),
        }
    }

    /// Refuses inputs that do not fit, and warns of values that the model never saw.
    pub fn check(&self, inputs: &Inputs) -> Result<()> {
        // Encoding no rows is enough to compare the columns or the shape.
        self.model.input.encode(&inputs.pick([]))?;
        match inputs {
            Inputs::Table(table) => {
                let Input::Table(trained) = &self.model.input else { unreachable!("it encoded a table") };
                warn_of_unseen_values(trained, table.schema());
            }
            Inputs::Images(_) => {}
        }
        Ok(())
    }
}

fn warn_of_unseen_values(trained: &Schema, given: &Schema) {
    for (trained, given) in trained.columns.iter().zip(&given.columns).filter(|(trained, _)| !trained.is_text)
    {
        let name = &trained.name;
        match (&trained.domain, &given.domain) {
            (Domain::Categorical { levels: known }, Domain::Categorical { levels }) => {
                let mut unseen = Vec::new();
                for (level, position) in levels.iter().zip(names::find_levels(known, levels)) {
                    if position.is_none() {
                        unseen.push(level);
                    }
                }
                if !unseen.is_empty() {
                    let unseen = names::list(&unseen);
                    tracing::warn!(
                        "the model never saw {unseen} in column {name:?}, and takes each as no level at all"
                    );
                }
            }
            (Domain::Numeric { missing: false, .. }, Domain::Numeric { missing: true, .. }) => {
                tracing::warn!(
                    "the model never saw a missing value in column {name:?}, and takes each as the lowest or the mean value"
                )
            }
            _ => {}
        }
    }
}

impl Target for Saved {
    fn answer(&self, inputs: &Inputs) -> Result<Answers> {
        let predicted = self.model.predict(inputs).map_err(|error| match error {
            Error::Diverged => Error::target("its scores are not finite; check the data for huge values"),
            other => other,
        })?;
        match &self.model.output {
            Output::Classes(classes) => {
                Answers::from_scores(classes, predicted.into_iter().map(|score| score as f32).collect())
            }
            Output::Number => Answers::from_numbers(predicted),
        }
    }

    fn is_regressor(&self) -> bool {
        self.model.output == Output::Number
    }

    fn fingerprint(&self) -> String {
        self.hash.to_string()
    }
}
