//! A first look at a target: what it takes, what it gives away, and how fast.

use std::fmt;
use std::time::{Duration, Instant};

use crate::data::{self, Cells, ColumnType, Domain, Images, InputSpec, Inputs, Part, ShapeSpec, Table};
use crate::error::refuse;
use crate::model::Input;
use crate::plan::split::open_target;
use crate::settings::Settings;
use crate::settings::options::AuditOptions;
use crate::support::names;
use crate::support::numbers::grouped;
use crate::support::text::counted;
use crate::target::{FirstAnswers, OpenedTarget};
use crate::{Error, Result};

pub const PROBE_ROWS: usize = 16;

/// Displaying it gives what `mimetry probe` prints.
pub struct Probe {
    target: OpenedTarget,
    inputs: Inputs,
    is_made_up: bool,
    sought: FirstAnswers,
    time: Duration,
}

impl Probe {
    pub fn run(settings: &Settings) -> Result<Self> {
        let (target, options) = (open_target(settings)?, settings.read::<AuditOptions>());
        let inputs = match &options.data {
            Some(path) => target.load(path, Part::Test, &settings.for_data())?.inputs,
            None => made_up(&target, settings.read::<data::Options>().shape.map(ShapeSpec::from))?,
        };
        let count = PROBE_ROWS.min(inputs.len());
        let inputs = inputs.pick((0..count).map(|row| row * inputs.len() / count));
        let (start, is_made_up) = (Instant::now(), options.data.is_none());
        let sought = target.answer_and_seek_scores(&inputs).map_err(|error| match error {
            Error::Input(_) | Error::Target(_) if is_made_up => {
                Error::Input(format!("{error}; the inputs were made up, so try real ones with --data"))
            }
            other => other,
        })?;
        Ok(Self { target, inputs, is_made_up, sought, time: start.elapsed() })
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
        let FirstAnswers { answers, by_name, .. } = &self.sought;
        let scores = match (&answers.scores, self.target.score_trouble()) {
            (Some(scores), _) => format!("a score for each class{}", coarseness(scores)),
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
        let FirstAnswers { answers, rows, .. } = &self.sought;
        let (mut classes, mut which) = (answers.classes.clone(), "");
        if answers.scores.is_none() {
            names::sort(&mut classes);
            which = " (as seen; there may be more)";
        }
        writeln!(out, "inputs:      {}", self.takes())?;
        writeln!(out, "classes:     {}{which}", names::list(&classes))?;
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
        Ok(())
    }
}

/// Says so if the scores are rounded.
fn coarseness(scores: &[f32]) -> String {
    let decimals = scores
        .iter()
        .map(|score| score.to_string().split_once('.').map_or(0, |(_, digits)| digits.len()))
        .max();
    match decimals {
        Some(decimals @ ..=4) => format!(", to {}", counted(decimals, "decimal", "decimals")),
        _ => String::new(),
    }
}

/// Inputs of the right form, where the target says what that is.
pub fn made_up(target: &OpenedTarget, shape: Option<ShapeSpec>) -> Result<Inputs> {
    let step = |row: usize| row as f64 / (PROBE_ROWS - 1) as f64;
    let column = |name: String, reading: ColumnType| match reading {
        ColumnType::Levels => (name, Cells::Levels(vec![""; PROBE_ROWS])),
        _ => (name, Cells::Numbers((0..PROBE_ROWS).map(|row| row as f64).collect())),
    };
    let columns = match (
        target.model().map(|model| &model.input),
        shape.map_or(target.input_spec(), InputSpec::Images),
    ) {
        (Some(Input::Table(schema)), _) => {
            let cells = |domain| match domain {
                &Domain::Numeric { min, max, .. } => {
                    Cells::Numbers((0..PROBE_ROWS).map(|row| min + step(row) * (max - min)).collect())
                }
                Domain::Categorical { levels } => {
                    Cells::Levels(levels.iter().map(String::as_str).cycle().take(PROBE_ROWS).collect())
                }
            };
            schema.columns.iter().map(|column| (column.name.clone(), cells(&column.domain))).collect()
        }
        (_, InputSpec::Named(columns)) => {
            columns.into_iter().map(|(name, reading)| column(name, reading)).collect()
        }
        (_, InputSpec::Count(count @ ..=1_000_000, reading)) => {
            (0..count).map(|at| column(at.to_string(), reading)).collect()
        }
        (_, InputSpec::Images(ShapeSpec { channels: Some(channels), sides: Some((height, width)) })) => {
            let shape = data::Shape::checked(channels, height, width).map_err(Error::Input)?;
            let greys = (0..PROBE_ROWS).flat_map(|row| vec![(255.0 * step(row)) as u8; shape.values()]);
            return Ok(Inputs::Images(Images::new(shape, greys.collect())));
        }
        _ => refuse!(
            "the target does not say what it takes; check a URL and its --header, or give some inputs as --data, or for images --shape"
        ),
    };
    Ok(Inputs::Table(Table::from_columns(columns)))
}
