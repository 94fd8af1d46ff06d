//! Finding scores that a service gives only to those who ask for them by name.

use std::sync::atomic::Ordering::Relaxed;

use serde_json::Value;

use super::batch::Patience;
use super::endpoint::Endpoint;
use super::first_contact::Understood;
use crate::data::Inputs;
use crate::target::FirstAnswers;
use crate::target::metered::Meter;
use crate::{Error, Result};

impl Endpoint {
    /// Gets the first answers of a run, and asks for scores by name if none come by themselves.
    /// A few of the `inputs` are held back, so that seeking the scores takes no more rows than there are.
    pub fn answer_and_seek_scores(&self, inputs: &Inputs, meter: &Meter) -> Result<FirstAnswers> {
        self.needs_scores.store(true, Relaxed);
        let has_own_choice = self.form.is_regression() || self.form.output.is_some();
        let hidden = if has_own_choice { Vec::new() } else { self.codec.hidden_outputs() };
        let held_back = if hidden.is_empty() { 0 } else { inputs.len() / 4 };
        let mut rows = inputs.len() - held_back;
        let mut values = self.first_values(&inputs.pick(0..rows), meter)?;
        let mut understood = self.understand(&values, None)?;
        let mut by_name = None;

        let default_outputs = self.from_replies.default_outputs.get().cloned().unwrap_or_default();
        let lacks_scores = |value: &Option<Value>| {
            let prediction = value.as_ref().and_then(|value| understood.reading.apply(value).ok()?);
            prediction.is_some_and(|prediction| prediction.is_one_value())
        };
        if let Some(row) = values.iter().position(lacks_scores) {
            for (name, field) in
                hidden.into_iter().filter(|(name, _)| !default_outputs.contains(name)).take(held_back)
            {
                let outputs = [&default_outputs[..], std::slice::from_ref(&name)].concat();
                rows += 1;
                meter.record_probe_rows(1)?;
                let Some(scored) = self.ask_by_name(&inputs.pick([row]), &outputs, meter)? else { continue };
                // The other values have no scores, but their labels tell of the classes.
                let mut with_scores = values.clone();
                with_scores[row] = Some(scored);
                if let Some(better) = self.understand_scores_in(&field, &understood, &with_scores, row) {
                    self.from_replies.outputs_to_ask_for.get_or_init(|| outputs);
                    (values, understood, by_name) = (with_scores, better, Some(name));
                    break;
                }
            }
        }
        let answers = self.settle(understood, inputs, &values)?;
        Ok(FirstAnswers { answers, rows, by_name })
    }

    /// `None` if the service has no such outputs.
    fn ask_by_name(&self, input: &Inputs, outputs: &[String], meter: &Meter) -> Result<Option<Value>> {
        match self.send_for_values(input, outputs, &meter.without_purpose(), Patience::None) {
            Ok(mut values) => Ok(values.pop().flatten()),
            // Some services answer 404 to an output that they do not have.
            Err(Error::Target(_)) => Ok(None),
            Err(other) => Err(other),
        }
    }

    /// `None` unless `field` holds scores in the value at `row`.
    fn understand_scores_in(
        &self,
        field: &str,
        before: &Understood,
        values: &[Option<Value>],
        row: usize,
    ) -> Option<Understood> {
        let reading = before.reading.with_scores_in(field)?;
        let prediction = reading.apply(values[row].as_ref()?).ok()??;
        if prediction.is_one_value() { None } else { self.understand(values, Some(reading)).ok() }
    }
}
