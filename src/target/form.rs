//! What an ONNX file or an endpoint cannot say about itself: how it takes inputs, and what its scores are.

use std::fmt::Display;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::pixels;
use crate::data::{ColumnType, Domain, InputSpec, Inputs, Table};
use crate::error::refuse;
use crate::support::names;
use crate::support::numbers::softmax;
use crate::{Error, Result};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Form {
    /// `COLUMN=A,B,C` for levels that the model takes as 0, 1, 2.
    pub codes: Vec<String>,
    pub scores: Option<ScoreKind>,
    pub score_output: Option<String>,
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

    pub fn is_coded(&self, column: &str) -> bool {
        let mut coded = self.codes.iter().filter_map(|entry| entry.split_once('='));
        coded.any(|(name, _)| names::find_column(&[column], name.trim()).is_some())
    }

    /// Some columns as numbers, row by row.
    pub fn numbers(&self, table: &Table, columns: Range<usize>) -> Result<Vec<f64>> {
        let codes: Vec<Option<Vec<f64>>> =
            columns.clone().map(|column| self.codes(table, column)).collect::<Result<_>>()?;
        let number = |(&cell, codes): (&f64, &Option<Vec<f64>>)| {
            codes.as_ref().map_or(cell, |codes| codes[cell as usize])
        };
        Ok((0..table.len())
            .flat_map(|row| table.row(row)[columns.clone()].iter().zip(&codes).map(number))
            .collect())
    }

    /// For a categorical column, the number that the model takes for each level.
    pub fn codes(&self, table: &Table, column: usize) -> Result<Option<Vec<f64>>> {
        let name = &table.schema().columns[column].name;
        let mut order = None;
        for entry in &self.codes {
            let Some((coded, listed)) = entry.split_once('=') else {
                refuse!("--codes {entry:?} is not of the form COLUMN=A,B,C");
            };
            if table.schema().position(coded.trim())? == column {
                order = Some(listed.split(',').map(str::trim).collect::<Vec<_>>());
            }
        }
        let Domain::Categorical { levels } = &table.schema().columns[column].domain else { return Ok(None) };
        let code = |level: &String| {
            match &order {
                Some(order) => names::find_level(order, level).map(|code| code as f64),
                None => names::as_number(level),
            }
            .or(names::means_missing(level).then_some(f64::NAN))
        };
        match levels.iter().find(|level| code(level).is_none()) {
            Some(level) => refuse!(
                "the target takes column {name:?} as a number, and {level:?} has none; \
                 list the levels in the order of their codes, from 0, as in --codes {:?}",
                format!("{name}={}", levels.join(","))
            ),
            None => Ok(levels.iter().map(code).collect()),
        }
    }
}

/// The data that suits a model's inputs, each given by its name and its dimensions.
pub fn wanted(inputs: Vec<(String, &[i64], ColumnType)>) -> InputSpec {
    match inputs[..] {
        [] | [(_, [_, ..1], _)] => InputSpec::All,
        [(_, [_], reading)] => InputSpec::Count(1, reading),
        [(_, &[_, width], reading)] => InputSpec::Count(width as usize, reading),
        [(_, dimensions, _)] => InputSpec::Images(pixels::frame(dimensions)),
        _ => InputSpec::Named(inputs.into_iter().map(|(name, _, reading)| (name, reading)).collect()),
    }
}

/// Refuses inputs of the wrong kind for a model whose inputs have these dimensions.
pub fn check_kind(inputs: &Inputs, dimensions: &[&[i64]]) -> Result<()> {
    match (inputs, dimensions) {
        (Inputs::Images(_), [_, _, ..]) => {
            refuse!("the target takes named columns, but the data holds images")
        }
        (Inputs::Table(_), [only]) if only.len() > 2 => refuse!(
            "the target takes a tensor of shape {only:?}, but the data is a table; if it holds pixels, pass --shape"
        ),
        _ => Ok(()),
    }
}

/// The shape of a block of a table, as a tensor of this rank.
pub fn block_shape(rank: usize, rows: usize, columns: usize) -> Vec<usize> {
    let mut shape = vec![1; rank];
    shape[rank - 1] = columns;
    shape[0] = rows;
    shape
}

pub fn cannot_hold(input: &str, element: impl Display, value: f64) -> Error {
    let value = if value.is_nan() { "a missing value".into() } else { value.to_string() };
    Error::Input(format!("the target takes {input:?} as {element}, which cannot hold {value}"))
}

/// A lone score belongs to the second of two classes.
pub fn probabilities(row: &[f32], kind: ScoreKind) -> Vec<f32> {
    match (kind, row) {
        (ScoreKind::Probabilities, &[second]) => vec![1.0 - second, second],
        (ScoreKind::Probabilities, _) => row.to_vec(),
        (ScoreKind::Logits, &[second]) => probabilities(&[0.0, second], kind),
        (ScoreKind::Logits, _) => softmax(row),
    }
}
