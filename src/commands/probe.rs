//! A first look at a target: what it takes, what it gives away, and how fast.

use std::fmt;
use std::time::{Duration, Instant};

use crate::audit::open_target;
use crate::data::{
    self, Cells, ColumnType, Domain, Images, InputSpec, Inputs, Part, Shape, ShapeSpec, Table,
};
use crate::error::refuse;
use crate::model::Input;
use crate::plan::PROBE_ROWS;
use crate::settings::Config;
use crate::support::names;
use crate::support::numbers::grouped;
use crate::support::text::counted;
use crate::target::http::{SampleReply, abridged};
use crate::target::{FirstAnswers, OpenedTarget};
use crate::{Error, Result};

/// Displaying it gives what `mimetry probe` prints.
pub struct Probe {
    target: OpenedTarget,
    inputs: Inputs,
    is_made_up: bool,
    first_answers: FirstAnswers,
    time: Duration,
}

impl Probe {
    pub fn run(config: &Config) -> Result<Self> {
        let target = open_target(config)?;
        let inputs = match &config.audit.data {
            Some(path) => target.load(path, Part::Test, &config.data)?.inputs,
            None => made_up_inputs(&target, config.data.shape)?,
        };
        let count = PROBE_ROWS.min(inputs.len());
        let inputs = inputs.pick((0..count).map(|row| row * inputs.len() / count));
        let is_made_up = config.audit.data.is_none();
        let start = Instant::now();
        let first_answers = target.answer_and_seek_scores(&inputs).map_err(|error| match error {
            Error::Input(_) | Error::Target(_) if is_made_up => {
                Error::Input(format!("{error}; the inputs were made up, so try real ones with --data"))
            }
            other => other,
        })?;
        Ok(Self { target, inputs, is_made_up, first_answers, time: start.elapsed() })
    }

    fn takes(&self) -> String {
        let table = match &self.inputs {
            Inputs::Images(images) => return format!("images of {}", images.shape),
            Inputs::Table(table) => table,
        };
        let columns = counted(table.width(), "column", "columns");
        if self.is_made_up && matches!(self.target.input_spec(), InputSpec::Count(..)) {
            return format!("{columns}, in order");
        }
        let column = |column: &data::Column| {
            let kind = if matches!(column.domain, Domain::Numeric { .. }) { "number" } else { "text" };
            format!("{} ({kind})", column.name.escape_debug())
        };
        format!("{columns}: {}", table.schema().columns.iter().map(column).collect::<Vec<_>>().join(", "))
    }

    fn reveals(&self) -> String {
        let FirstAnswers { answers, by_name, .. } = &self.first_answers;
        if answers.numbers.is_some() {
            return "a number".into();
        }
        let scores = match (&answers.scores, self.target.score_trouble()) {
            (Some(scores), _) => format!("a score for each class{}", rounding_remark(scores)),
            (None, Some(trouble)) => format!("scores that an audit cannot use as they are ({trouble})"),
            (None, None) => return "labels only".into(),
        };
        match by_name {
            Some(name) => {
                format!("labels by default, but {scores} to anyone who asks for the output {name:?}")
            }
            None => format!("labels, and {scores}"),
        }
    }
}

impl fmt::Display for Probe {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let FirstAnswers { answers, rows, .. } = &self.first_answers;
        let mut classes = answers.classes.clone();
        let mut remark = "";
        if answers.scores.is_none() {
            names::sort(&mut classes);
            remark = " (as seen; there may be more)";
        }
        writeln!(out, "inputs:      {}", self.takes())?;
        if answers.numbers.is_none() {
            writeln!(out, "classes:     {}{remark}", names::list(&classes))?;
        }
        writeln!(out, "answers:     {}", self.reveals())?;
        let rows = if self.is_made_up {
            counted(*rows, "made-up input", "made-up inputs")
        } else {
            counted(*rows, "input", "inputs")
        };
        writeln!(out, "latency:     {:.1} ms for {rows}", 1000.0 * self.time.as_secs_f64())?;
        if self.target.info().is_url() {
            writeln!(
                out,
                "batch limit: {}",
                self.target.batch_limit().map_or("not published".into(), grouped)
            )?;
            writeln!(out, "version:     {}", self.target.version().unwrap_or("not given".into()))?;
        }
        if let Some(SampleReply { body, value, reading }) = self.target.sample_reply() {
            writeln!(out, "raw reply:   {body}")?;
            writeln!(out, "one input:   {value}")?;
            writeln!(out, "read as:     {reading}")?;
            let label = answers.texts().next().unwrap_or_default();
            let scores =
                answers.score_rows().next().map(|scores| format!(", scores {}", abridged(&scores.into())));
            writeln!(
                out,
                "its answer:  {}{}",
                self.target.scrub(&format!("{label:?}")),
                scores.unwrap_or_default()
            )?;
        }
        Ok(())
    }
}

/// Says so if the scores are rounded.
fn rounding_remark(scores: &[f32]) -> String {
    let decimals = scores
        .iter()
        .map(|score| score.to_string().split_once('.').map_or(0, |(_, digits)| digits.len()))
        .max();
    match decimals {
        Some(decimals @ ..=4) => format!(", to {}", counted(decimals, "decimal", "decimals")),
        _ => String::new(),
    }
}

/// Inputs of the right form, where the target or `shape` says what that is.
pub fn made_up_inputs(target: &OpenedTarget, shape: Option<Shape>) -> Result<Inputs> {
    if let Some(Input::Table(schema)) = target.model().map(|model| &model.input) {
        let columns = schema.columns.iter().map(|column| (column.name.clone(), cells_across(&column.domain)));
        return Ok(Inputs::Table(Table::from_columns(columns.collect())));
    }
    let input_spec = shape.map_or_else(|| target.input_spec(), |shape| InputSpec::Images(shape.into()));
    let columns = match input_spec {
        InputSpec::Named(columns) => {
            columns.into_iter().map(|(name, column_type)| (name, cells_of(column_type))).collect()
        }
        InputSpec::Count(count @ ..=1_000_000, column_type) => {
            (0..count).map(|position| (position.to_string(), cells_of(column_type))).collect()
        }
        InputSpec::Images(ShapeSpec { channels: Some(channels), sides: Some((height, width)) }) => {
            let shape = Shape::checked(channels, height, width).map_err(Error::Input)?;
            let greys = steps().flat_map(|step| vec![(255.0 * step) as u8; shape.values()]);
            return Ok(Inputs::Images(Images::new(shape, greys.collect())));
        }
        _ => refuse!(
            "the target does not say what it takes; check a URL and its --header, or give some inputs as --data, or for images --shape"
        ),
    };
    Ok(Inputs::Table(Table::from_columns(columns)))
}

/// From 0 to 1, one for each input.
fn steps() -> impl Iterator<Item = f64> {
    (0..PROBE_ROWS).map(|row| row as f64 / (PROBE_ROWS - 1) as f64)
}

/// Cells that cover a column's range or levels.
fn cells_across(domain: &Domain) -> Cells<'_> {
    match domain {
        Domain::Numeric { min, max, .. } => {
            Cells::Numbers(steps().map(|step| min + step * (max - min)).collect())
        }
        // Free text has no levels.
        Domain::Categorical { levels } if levels.is_empty() => Cells::Levels(vec!["some text"; PROBE_ROWS]),
        Domain::Categorical { levels } => {
            Cells::Levels(levels.iter().map(String::as_str).cycle().take(PROBE_ROWS).collect())
        }
    }
}

/// Cells for a column of which only the type is known.
fn cells_of(column_type: ColumnType) -> Cells<'static> {
    match column_type {
        ColumnType::Levels => Cells::Levels(vec![""; PROBE_ROWS]),
        _ => Cells::Numbers((0..PROBE_ROWS).map(|row| row as f64).collect()),
    }
}
