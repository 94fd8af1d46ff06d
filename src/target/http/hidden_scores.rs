//! Finding scores that a service gives only to those who ask for them by name.

use std::sync::atomic::Ordering::Relaxed;

use super::backoff::Backoff;
use super::endpoint::Endpoint;
use super::fault::FaultKind;
use super::prediction::Prediction;
use crate::Result;
use crate::data::Inputs;
use crate::target::FirstAnswers;
use crate::target::metered::Meter;

/// An unclear fault may only mean that there is no such output, so it gets few retries.
const RETRIES_IF_UNCLEAR: usize = 2;

impl Endpoint {
    /// Gets the first answers of a run, and asks for scores by name if none come by themselves.
    /// No more rows are sent than there are `inputs`, so the last few are held back.
    pub fn answer_and_seek_scores(&self, inputs: &Inputs, meter: &Meter) -> Result<FirstAnswers> {
        self.needs_scores.store(true, Relaxed);
        let names = self.codec.hidden_outputs();
        let held_back = if names.is_empty() { 0 } else { inputs.len() / 4 };
        let mut rows = inputs.len() - held_back;
        let predictions = self.predict(&inputs.pick(0..rows), meter)?;

        let lacks_scores = |each: &Option<Prediction>| each.as_ref().is_some_and(Prediction::is_one_value);
        if let Some(row) = predictions.iter().position(lacks_scores) {
            let default_outputs = self.from_replies.default_outputs.get().cloned().unwrap_or_default();
            for name in names.into_iter().filter(|name| !default_outputs.contains(name)).take(held_back) {
                let mut outputs = default_outputs.clone();
                outputs.push(name.clone());
                rows += 1;
                let prediction = self.predict_by_name(&inputs.pick([row]), &outputs, meter)?;
                let Some(scored) = prediction.filter(|given| !given.is_one_value()) else { continue };

                self.from_replies.outputs_to_ask_for.get_or_init(|| outputs);
                self.infer_score_layout(&scored, &predictions);
                // The rows before it are passed off as refused, so that the answer keeps its position.
                let mut only_scored = vec![None; row];
                only_scored.push(Some(scored));
                return Ok(FirstAnswers {
                    answers: self.to_answers(&only_scored)?,
                    rows,
                    by_name: Some(name),
                });
            }
        }
        Ok(FirstAnswers { answers: self.to_answers(&predictions)?, rows, by_name: None })
    }

    /// `None` if the service has no such outputs.
    fn predict_by_name(
        &self,
        input: &Inputs,
        outputs: &[String],
        meter: &Meter,
    ) -> Result<Option<Prediction>> {
        let sender = self.prediction_sender(outputs, meter);
        let mut backoff = Backoff::new(&self.client);
        meter.record_probe_rows(1)?;
        let mut retries = 0;
        loop {
            let fault = match sender.try_once(input)? {
                Ok(mut predictions) => return Ok(predictions.pop()),
                Err(fault) => fault,
            };
            match fault.kind {
                FaultKind::Busy | FaultKind::Unreachable => {}
                FaultKind::Unclear if retries < RETRIES_IF_UNCLEAR => {}
                _ => return Ok(None),
            }
            backoff.wait(&self.address, &fault)?;
            retries += 1;
        }
    }

    /// The `others` have no scores, but their labels tell of the classes.
    fn infer_score_layout(&self, scored: &Prediction, others: &[Option<Prediction>]) {
        let labels: Vec<Prediction> = others.iter().flatten().map(Prediction::as_label).collect();
        let mut all = vec![scored];
        all.extend(&labels);
        self.score_layout(&all);
    }
}
