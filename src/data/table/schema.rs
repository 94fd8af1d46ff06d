//! What a table's columns are called, and what they hold.

use serde::{Deserialize, Serialize};

use super::notation::Notation;
use super::one_hot::Membership;
use crate::Result;
use crate::error::refuse;
use crate::support::names;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub columns: Vec<Column>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    #[serde(flatten)]
    pub domain: Domain,
    /// Set where the target takes text that stands for numbers, such as dates. A table then has the
    /// text as levels, and a model's schema has the numbers' range.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notation: Option<Notation>,
    #[serde(skip)]
    pub one_hot: Option<Membership>,
    /// Whether it is free text. A table has each text as a level, and a copy's schema has no levels.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_text: bool,
}

impl Column {
    pub fn new(name: String, domain: Domain) -> Self {
        Self { name, domain, notation: None, one_hot: None, is_text: false }
    }

    /// Whether one of the names that the user has `given` means it.
    pub fn is_among(&self, given: &[String]) -> bool {
        given.iter().any(|given| names::find_column(&[&self.name], given).is_some())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Domain {
    Numeric {
        min: f64,
        max: f64,
        decimals: u8,
        /// Whether a value may be missing.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        missing: bool,
    },
    /// A missing value is a level like any other.
    Categorical { levels: Vec<String> },
}

impl Schema {
    pub fn names(&self) -> Vec<&str> {
        self.columns.iter().map(|column| column.name.as_str()).collect()
    }

    pub fn position(&self, name: &str) -> Result<usize> {
        let known = self.names();
        match names::find_column(&known, name) {
            Some(position) => Ok(position),
            None => refuse!("there is no column {name:?}; {}", names::suggest(&known, name)),
        }
    }

    /// As [`Self::position`], but quick if the column is at `likely`. A table may have thousands.
    pub fn position_near(&self, name: &str, likely: usize) -> Result<usize> {
        match self.columns.get(likely) {
            Some(column) if column.name == name => Ok(likely),
            _ => self.position(name),
        }
    }

    /// Whether it has dates, numbers as text, one-hot groups or free text.
    pub fn has_structure(&self) -> bool {
        self.columns
            .iter()
            .any(|column| column.notation.is_some() || column.one_hot.is_some() || column.is_text)
    }

    /// The positions of the columns of free text.
    pub fn text_columns(&self) -> Vec<usize> {
        (0..self.columns.len()).filter(|&column| self.columns[column].is_text).collect()
    }

    pub fn has_text(&self) -> bool {
        self.columns.iter().any(|column| column.is_text)
    }

    pub fn has_only_text(&self) -> bool {
        self.columns.iter().all(|column| column.is_text)
    }

    /// The number of values in an encoded row.
    pub fn encoded_width(&self) -> usize {
        self.columns.iter().map(|column| column.domain.encoded_width()).sum()
    }
}

impl Domain {
    /// The tightest numeric domain that holds `cells`.
    pub fn spanning(cells: &[f64]) -> Self {
        let values: Vec<f64> = cells.iter().copied().filter(|cell| !cell.is_nan()).collect();
        let min = values.iter().copied().reduce(f64::min).unwrap_or(0.0);
        let max = values.iter().copied().reduce(f64::max).unwrap_or(0.0);
        // Models compute in 32 bits, which cannot tell finer steps of the range apart.
        let finest = (6.0 - (max - min).log10().floor()).clamp(0.0, 20.0) as u8;
        let is_exact = |&decimals: &u8| values.iter().all(|&value| round_to(value, decimals) == value);
        let decimals = (0..finest).find(is_exact).unwrap_or(finest);
        Self::Numeric { min, max, decimals, missing: values.len() < cells.len() }
    }

    pub fn encoded_width(&self) -> usize {
        match self {
            &Self::Numeric { missing, .. } => 1 + usize::from(missing),
            Self::Categorical { levels } => levels.len(),
        }
    }
}

/// Whether two cells hold one value. Two missing ones do.
pub fn same(a: f64, b: f64) -> bool {
    a == b || a.is_nan() && b.is_nan()
}

/// Equal for rows whose cells are all the [`same`].
pub fn row_key(cells: &[f64]) -> Vec<u64> {
    cells.iter().map(|&cell| cell_bits(cell)).collect()
}

pub(super) fn cell_bits(cell: f64) -> u64 {
    // The lowest bits of a NaN say which kind of missing value a Python column has there.
    const KIND_OF_MISSING: u64 = 0xffff;
    if cell.is_nan() {
        return f64::NAN.to_bits() | (cell.to_bits() & KIND_OF_MISSING);
    }
    // Adding zero turns -0 into 0.
    (cell + 0.0).to_bits()
}

pub fn round_to(value: f64, decimals: u8) -> f64 {
    let scale = 10f64.powi(decimals.into());
    // Adding zero turns -0 into 0.
    (value * scale).round() / scale + 0.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn precision_is_the_finest_that_the_values_use() {
        let decimals = |values: &[f64]| match Domain::spanning(values) {
            Domain::Numeric { decimals, .. } => decimals,
            Domain::Categorical { .. } => unreachable!(),
        };
        assert_eq!(decimals(&[17.0, 90.0]), 0);
        assert_eq!(decimals(&[0.5, 19.99, 3.0]), 2);
        assert_eq!(decimals(&[1e-6, 3e-6]), 6);
        assert_eq!(decimals(&[0.0, std::f64::consts::PI]), 6);
    }
}
