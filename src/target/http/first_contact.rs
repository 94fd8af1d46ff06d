//! The first requests of a run. They show in which form the service takes its inputs, and how to read its replies.

use std::sync::atomic::Ordering::Relaxed;

use serde_json::Value;

use super::batch::{Patience, Sender};
use super::client::Body;
use super::endpoint::Endpoint;
use super::options::TableForm;
use super::reply::{self, Paths, Prediction, Reading, ScoreFields, ScoreLayout, Unclear, Unreadable};
use crate::data::{Domain, Inputs, Table};
use crate::error::refuse;
use crate::target::Answers;
use crate::target::decision::{are_tags, which_output};
use crate::target::metered::{Meter, Purpose};
use crate::{Error, Result};

/// A message offers at most this many readings.
const MOST_CHOICES: usize = 6;
const ROWS_ASKED_TWICE: usize = 8;

/// How a service's replies are read.
pub struct Understood {
    pub reading: Reading,
    pub score_layout: ScoreLayout,
    /// What the service said of the first input that it answered.
    example: Value,
}

/// One reply as it came, and what was made of it. All are safe to show.
pub struct SampleReply {
    pub body: String,
    /// What the service says of one input.
    pub value: String,
    pub reading: String,
}

impl Understood {
    /// `None` stands for an input that was refused.
    pub fn answers(&self, predictions: &[Option<Prediction>]) -> Result<Answers> {
        let answers = self.score_layout.answers(&Vec::from_iter(predictions.iter().flatten()))?;
        let refused = (0..predictions.len()).filter(|&row| predictions[row].is_none()).collect();
        Ok(Answers { refused, ..answers })
    }
}

impl Endpoint {
    /// What the service says of each input, once a form is found in which it takes them.
    pub(super) fn first_values(&self, inputs: &Inputs, meter: &Meter) -> Result<Vec<Option<Value>>> {
        let values = match self.in_each_form(inputs, meter, Patience::Short)? {
            Some(values) => values,
            None => self.send_for_values(inputs, &[], meter, Patience::Full)?,
        };
        let values = match inputs {
            Inputs::Table(table) if self.settle_missing_numbers(table, &values, meter)? => {
                self.with_refused_sent_again(inputs, values, meter)?
            }
            _ => values,
        };
        self.find_volatile_fields(inputs, &values, meter)?;
        Ok(values)
    }

    /// Where some field leaves the reading in doubt, asks a few inputs again to see whether it depends on them.
    fn find_volatile_fields(&self, inputs: &Inputs, values: &[Option<Value>], meter: &Meter) -> Result<()> {
        let answered = Vec::from_iter(values.iter().flatten());
        let is_in_doubt = match reply::infer_reading(&answered, &self.hints()) {
            Ok(reading) => reading.is_some_and(|reading| reading.is_provisional()),
            Err(Unclear { choices }) => !choices.is_empty(),
        };
        if !is_in_doubt || self.options.noisy || self.form.is_regression() || self.stated_reading().is_some()
        {
            return Ok(());
        }
        let rows = (0..values.len()).filter(|&row| values[row].is_some()).take(ROWS_ASKED_TWICE);
        let meter = meter.counted_as(Purpose::Probe);
        let again = self.send_for_values(&inputs.pick(rows), &[], &meter, Patience::Full)?;
        let pairs =
            answered.into_iter().zip(&again).filter_map(|(first, again)| Some((first, again.as_ref()?)));
        let (first, again): (Vec<&Value>, Vec<&Value>) = pairs.unzip();
        self.from_replies.volatile_fields.get_or_init(|| reply::volatile_fields(&first, &again));
        Ok(())
    }

    /// For inputs that may be in a form which the service does not take. `None` if it refuses any.
    /// The replies settle no reading, since they may be to the wrong inputs.
    pub fn try_answer(&self, inputs: &Inputs, meter: &Meter) -> Result<Option<Answers>> {
        if self.write_request(inputs, &[]).is_err() {
            return Ok(None);
        }
        let values = match self.in_each_form(inputs, meter, Patience::None)? {
            Some(values) => values,
            None if self.forms_to_try(inputs).len() > 1 => return Ok(None),
            None => self.send_for_values(inputs, &[], meter, Patience::None)?,
        };
        if values.iter().any(Option::is_none) {
            return Ok(None);
        }
        let answers =
            self.understand(&values, None).and_then(|understood| self.answers_from(&understood, &values));
        Ok(answers.ok().filter(|answers| answers.refused.is_empty()))
    }

    /// Empty once the service has answered, or if the user has named the form.
    fn forms_to_try(&self, inputs: &Inputs) -> Vec<TableForm> {
        match inputs {
            Inputs::Table(table)
                if self.client.successes() == 0 && self.options.dialect.table_form.is_none() =>
            {
                self.codec.table_forms(table, self.input_format(inputs))
            }
            _ => Vec::new(),
        }
    }

    /// Keeps the first form in which the service answers. `None` if there is no choice, or it takes none.
    fn in_each_form(
        &self,
        inputs: &Inputs,
        meter: &Meter,
        patience: Patience,
    ) -> Result<Option<Vec<Option<Value>>>> {
        let forms = self.forms_to_try(inputs);
        let format = self.input_format(inputs);
        for &form in forms.iter().filter(|_| forms.len() > 1) {
            format.set_table_form(Some(form));
            let outcome = self.send_for_values(inputs, &[], meter, patience);
            let was_refused = matches!(outcome, Ok(_) | Err(Error::Input(_) | Error::Target(_)));
            if self.client.successes() > 0 || !was_refused || !self.predict_route.has_failed_on_rows() {
                return outcome.map(Some);
            }
            format.set_table_form(Some(forms[0]));
        }
        Ok(None)
    }

    /// TensorFlow Serving wants a missing number as `NaN`, which KServe refuses. Returns whether `NaN` is now used.
    fn settle_missing_numbers(&self, table: &Table, values: &[Option<Value>], meter: &Meter) -> Result<bool> {
        let may_be_missing = |domain: &Domain| matches!(domain, Domain::Numeric { missing: true, .. });
        let column = table.schema().columns.iter().position(|column| may_be_missing(&column.domain));
        let answered: Vec<usize> = (0..table.len()).filter(|&row| values[row].is_some()).collect();
        let null_was_taken = answered.iter().any(|&row| table.row(row).iter().any(|cell| cell.is_nan()));
        let (Some(column), Some(&row), true) =
            (column, answered.first(), self.codec.may_want_nan() && !null_was_taken)
        else {
            return Ok(false);
        };
        let mut cells = table.row(row).to_vec();
        cells[column] = f64::NAN;
        let input = Inputs::Table(table.with_cells(cells));
        let format = self.input_format(&input);
        for writes_nan in [false, true] {
            format.set_writes_nan(writes_nan);
            if self.send_for_values(&input, &[], &meter.counted_as(Purpose::Probe), Patience::None)?[0]
                .is_some()
            {
                return Ok(writes_nan);
            }
        }
        format.set_writes_nan(false);
        Ok(false)
    }

    fn with_refused_sent_again(
        &self,
        inputs: &Inputs,
        mut values: Vec<Option<Value>>,
        meter: &Meter,
    ) -> Result<Vec<Option<Value>>> {
        let refused: Vec<usize> = (0..values.len()).filter(|&row| values[row].is_none()).collect();
        let again =
            self.send_for_values(&inputs.pick(refused.iter().copied()), &[], meter, Patience::Full)?;
        for (row, value) in refused.into_iter().zip(again) {
            values[row] = value;
        }
        Ok(values)
    }

    /// They are not cached, since a reply may repeat a secret.
    pub(super) fn send_for_values(
        &self,
        inputs: &Inputs,
        outputs: &[String],
        meter: &Meter,
        patience: Patience,
    ) -> Result<Vec<Option<Value>>> {
        let read = |reply: &Body, count| {
            let values = self.read_values(reply, count)?;
            Ok(values.into_iter().map(|value| (!reply::is_error(&value)).then_some(value)).collect())
        };
        let uncached = meter.uncached();
        Sender { patience, ..self.sender(outputs, &uncached, read) }.send_batch(inputs)
    }

    /// With no `reading`, it is the user's or else the only one that `values` allow.
    pub(super) fn understand(
        &self,
        values: &[Option<Value>],
        reading: Option<Reading>,
    ) -> Result<Understood> {
        let values: Vec<&Value> = values.iter().flatten().collect();
        let no_answer = || {
            let example = values.first().map(|value| format!(": {}", self.scrub(&reply::abridged(value))));
            Error::target(format!(
                "it answers no input that it was tried with{}",
                example.unwrap_or_default()
            ))
        };
        let reading = match reading.or_else(|| self.stated_reading()) {
            stated if self.form.is_regression() => {
                self.reading_of_numbers(&values, stated)?.ok_or_else(no_answer)?
            }
            Some(reading) => reading,
            None => match reply::infer_reading(&values, &self.hints()) {
                Ok(reading) => reading.ok_or_else(no_answer)?,
                Err(Unclear { choices }) => {
                    refuse!("{}: {}", self.address, self.question(values[0], &choices))
                }
            },
        };
        let mut example = None;
        let mut predictions = Vec::new();
        for &value in &values {
            if let Some(prediction) = self.apply(&reading, value)? {
                example.get_or_insert(value);
                predictions.push(prediction);
            }
        }
        let example = example.ok_or_else(no_answer)?.clone();
        let score_layout = if self.form.is_regression() {
            ScoreLayout::Number
        } else {
            self.refuse_tags(&predictions)?;
            ScoreLayout::infer(&Vec::from_iter(&predictions), &self.hints())
        };
        Ok(Understood { score_layout, reading, example })
    }

    /// The user's paths have done their work once `--output` has picked a part of what they found.
    fn stated_reading(&self) -> Option<Reading> {
        self.codec.stated_reading().filter(|_| self.form.output.is_none())
    }

    /// `None` if none of the values is an answer.
    fn reading_of_numbers(&self, values: &[&Value], stated: Option<Reading>) -> Result<Option<Reading>> {
        let answers: Vec<&Value> = values.iter().copied().filter(|value| !reply::is_error(value)).collect();
        let fields = match stated {
            Some(
                Reading::Fields { scores: ScoreFields::One(field), .. }
                | Reading::Fields { label: Some(field), .. },
            ) => {
                vec![field]
            }
            _ if answers.is_empty() => return Ok(None),
            _ => reply::fields_to_number(&answers).map_err(|outputs| self.which_output(&outputs))?,
        };
        let within = |inner, field| Reading::Within(field, Box::new(inner));
        Ok(Some(fields.into_iter().rev().fold(Reading::Number, within)))
    }

    /// With a label beside them, or with `--scores`, scores that add up to more than 1 are still of classes.
    fn refuse_tags(&self, predictions: &[Prediction]) -> Result<()> {
        let are_shares =
            predictions.iter().flat_map(|each| &each.scores).all(|score| (0.0..=1.0).contains(score));
        let is_of_tags = |each: &&Prediction| each.label.is_none() && are_tags(each.scores.iter().copied());
        match predictions.iter().find(is_of_tags).filter(|_| are_shares && self.form.scores.is_none()) {
            Some(tags) if tags.classes.is_empty() => {
                Err(self.which_output(&Vec::from_iter((0..tags.scores.len()).map(|at| at.to_string()))))
            }
            Some(tags) => Err(self.which_output(&tags.classes)),
            None => Ok(()),
        }
    }

    fn which_output(&self, outputs: &[String]) -> Error {
        Error::Input(format!("{}: {}", self.address, self.scrub(&which_output(outputs, None).to_string())))
    }

    /// Fixes how replies are read from now on, and returns the answers to the first `inputs`.
    pub(super) fn settle(
        &self,
        understood: Understood,
        inputs: &Inputs,
        values: &[Option<Value>],
    ) -> Result<Answers> {
        let answers = self.answers_from(self.from_replies.understood.get_or_init(|| understood), values)?;
        // Until now a value that holds nulls passed for an answer.
        if let Some(row) = answers.answered().next() {
            self.predict_route.set_answered_before(inputs.pick([row]));
        }
        Ok(answers)
    }

    fn answers_from(&self, understood: &Understood, values: &[Option<Value>]) -> Result<Answers> {
        let needs_scores = understood.score_layout.has_scores() && self.needs_scores.load(Relaxed);
        let mut predictions = Vec::new();
        for value in values {
            let prediction = self.apply(&understood.reading, value.as_ref().unwrap_or(&Value::Null))?;
            predictions.push(prediction.filter(|prediction| !needs_scores || !prediction.scores.is_empty()));
        }
        understood.answers(&predictions)
    }

    fn apply(&self, reading: &Reading, value: &Value) -> Result<Option<Prediction>> {
        let prediction = reading.apply(value).map_err(|unreadable| {
            let cause = match unreadable {
                Unreadable::Malformed(cause) => format!("its reply cannot be used: {}", self.scrub(&cause)),
                Unreadable::Disproved => self.question(value, &[]),
            };
            Error::Input(format!("{}: {cause}", self.address))
        })?;
        Ok(prediction.map(|prediction| self.without_secrets(prediction)))
    }

    /// The message for a later `value` that shows the first ones to have been misleading.
    pub(super) fn disproof(&self, understood: &Understood, value: &Value) -> String {
        self.question(value, &reply::choices_after(&understood.example, value, &self.hints()))
    }

    /// Asks the user how to read values such as `example`.
    fn question(&self, example: &Value, choices: &[Paths]) -> String {
        let mut readings = Vec::new();
        for Paths { label, scores, classes } in choices.iter().take(MOST_CHOICES) {
            let mut flags = Vec::new();
            for (flag, fields) in
                [("--label-path", label), ("--score-path", scores), ("--class-path", classes)]
            {
                let path =
                    fields.as_ref().map(|fields| self.codec.path_to(fields)).filter(|path| !path.is_empty());
                flags.extend(path.and_then(|path| Some(format!("{flag} {}", shlex::try_quote(&path).ok()?))));
            }
            if !flags.is_empty() {
                readings.push(format!("\n  {}", self.scrub(&flags.join(" "))));
            }
        }
        let example = self.scrub(&reply::abridged(example));
        if readings.is_empty() {
            return format!(
                "no label or scores can be told in {example}; say where they are with --label-path or --score-path"
            );
        }
        format!(
            "its reply has several readings. Of one input it says {example}. Pass one of these, or --output if they are several answers:{}",
            readings.concat()
        )
    }

    /// `None` before the first answer.
    pub fn sample_reply(&self) -> Option<SampleReply> {
        let understood = self.from_replies.understood.get()?;
        let meaning = match understood.score_layout {
            ScoreLayout::Confidence { .. } => " (the confidence in the label)",
            _ => "",
        };
        Some(SampleReply {
            body: self.from_replies.first_body.get()?.clone(),
            value: self.scrub(&reply::abridged(&understood.example)),
            reading: self.scrub(&format!("{}{meaning}", understood.reading)),
        })
    }
}
