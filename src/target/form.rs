//! What an ONNX file or an endpoint cannot say about itself: how it takes inputs, and what its scores are.

use std::fmt::Display;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Task, pixels};
use crate::data::{Column, ColumnType, Domain, InputSpec, Inputs, Table};
use crate::error::refuse;
use crate::support::names;
use crate::support::numbers::softmax;
use crate::support::setting_types::Repeatable;
use crate::{Error, Result};

/// The form in which a model takes its inputs and gives its scores, as the user states it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Form {
    /// `COLUMN=A,B,C` for levels that the model takes as 0, 1, 2.
    pub codes: Repeatable,
    pub scores: Option<ScoreKind>,
    /// The name of the output that holds the scores.
    pub score_output: Option<String>,
    /// The one output or tag to audit, by its name or position.
    pub output: Option<String>,
    pub task: Option<Task>,
    #[serde(flatten)]
    pub pixels: pixels::Scaling,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ScoreKind {
    Probabilities,
    /// Also raw margins, such as a support vector machine's.
    Logits,
}

impl Form {
    pub fn is_regression(&self) -> bool {
        self.task == Some(Task::Regression)
    }

    /// Refuses settings that are for another kind of input.
    pub fn check_suits(&self, inputs: &Inputs) -> Result<()> {
        let misplaced = match inputs {
            Inputs::Table(_) => self.pixels != pixels::Scaling::default(),
            Inputs::Images(_) => !self.codes.is_empty(),
        };
        if misplaced {
            refuse!(
                "--codes is for tables, and the --pixel flags are for images; leave out what does not apply"
            );
        }
        Ok(())
    }

    /// Whether `--codes` names the column.
    pub fn is_coded(&self, column: &str) -> bool {
        let mut coded = self.codes.iter().filter_map(|entry| entry.split_once('='));
        coded.any(|(name, _)| names::find_column(&[column], name.trim()).is_some())
    }

    /// Some columns as numbers, with each level replaced by its code: `[rows, columns]`.
    pub fn numbers(&self, table: &Table, columns: Range<usize>) -> Result<Vec<f64>> {
        let codes_by_column: Vec<Option<Vec<f64>>> =
            columns.clone().map(|column| self.codes(table, column)).collect::<Result<_>>()?;
        let mut numbers = Vec::with_capacity(table.len() * columns.len());
        for row in 0..table.len() {
            for (&cell, codes) in table.row(row)[columns.clone()].iter().zip(&codes_by_column) {
                numbers.push(match codes {
                    Some(codes) => codes[cell as usize],
                    None => cell,
                });
            }
        }
        Ok(numbers)
    }

    /// For a categorical column, the number that the model takes for each level.
    pub fn codes(&self, table: &Table, column: usize) -> Result<Option<Vec<f64>>> {
        let listed = self.listed_levels(table, column)?;
        let Column { name, domain, .. } = &table.schema().columns[column];
        let Domain::Categorical { levels } = domain else { return Ok(None) };
        let mut codes = Vec::with_capacity(levels.len());
        for level in levels {
            let code = match &listed {
                Some(listed) => names::find_level(listed, level).map(|code| code as f64),
                None => names::as_number(level),
            };
            codes.push(match code {
                Some(code) => code,
                None if names::means_missing(level) => f64::NAN,
                None => refuse!(
                    "the target takes column {name:?} as a number, and {level:?} has none; \
                     list the levels in the order of their codes, from 0, as in --codes {:?}",
                    format!("{name}={}", levels.join(","))
                ),
            });
        }
        Ok(Some(codes))
    }

    /// The levels that the last `--codes` for this column lists. Every entry is checked on the way.
    fn listed_levels(&self, table: &Table, column: usize) -> Result<Option<Vec<&str>>> {
        let mut listed = None;
        for entry in self.codes.iter() {
            let Some((name, levels)) = entry.split_once('=') else {
                refuse!("--codes {entry:?} is not of the form COLUMN=A,B,C");
            };
            if table.schema().position(name.trim())? == column {
                listed = Some(levels.split(',').map(str::trim).collect());
            }
        }
        Ok(listed)
    }
}

/// The data that suits a model's input tensors, each given by its name, its dimensions and the type of its cells.
/// The first dimension is the batch, and a free one is negative.
pub fn input_spec(tensors: Vec<(String, &[i64], ColumnType)>) -> InputSpec {
    match tensors[..] {
        [] => InputSpec::All,
        [(_, dimensions, column_type)] => match *dimensions {
            [_batch] => InputSpec::Count(1, column_type),
            [_batch, width] if width < 1 => InputSpec::All,
            [_batch, width] => InputSpec::Count(width as usize, column_type),
            _ => InputSpec::Images(pixels::shape_spec(dimensions)),
        },
        _ => {
            InputSpec::Named(tensors.into_iter().map(|(name, _, column_type)| (name, column_type)).collect())
        }
    }
}

/// Refuses inputs of the wrong kind for a model whose input tensors have these dimensions.
pub fn check_kind(inputs: &Inputs, dimensions: &[&[i64]]) -> Result<()> {
    match inputs {
        Inputs::Table(_) => {
            if let [only] = dimensions
                && only.len() > 2
            {
                refuse!(
                    "the target takes a tensor of shape {only:?}, but the data is a table; if it holds pixels, pass --shape"
                );
            }
        }
        Inputs::Images(_) => {
            if dimensions.len() > 1 {
                refuse!("the target takes named columns, but the data holds images");
            }
        }
    }
    Ok(())
}

/// The shape of a block of a table, as a tensor of this rank.
pub fn block_shape(rank: usize, rows: usize, columns: usize) -> Vec<usize> {
    let mut shape = vec![1; rank];
    shape[rank - 1] = columns;
    shape[0] = rows;
    shape
}

/// The error for a value that does not fit the element type of the tensor named `input`.
pub fn cannot_hold(input: &str, element: impl Display, value: f64) -> Error {
    let value = if value.is_nan() { "a missing value".into() } else { value.to_string() };
    Error::Input(format!("the target takes {input:?} as {element}, which cannot hold {value}"))
}

/// One input's scores as a probability for each class. A lone score belongs to the second of two classes.
pub fn probabilities(row: &[f32], kind: ScoreKind) -> Vec<f32> {
    match (kind, row) {
        (ScoreKind::Probabilities, &[second]) => vec![1.0 - second, second],
        (ScoreKind::Probabilities, _) => row.to_vec(),
        (ScoreKind::Logits, &[second]) => probabilities(&[0.0, second], kind),
        (ScoreKind::Logits, _) => softmax(row),
    }
}
