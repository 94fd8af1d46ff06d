//! Which numbers of a counterfactual a defence may move, and how far.

use super::Defence;
use crate::Result;
use crate::data::Table;
use crate::explain::{self, Allowed, Space};

/// The numeric columns that a counterfactual may change, each with its range.
#[derive(Clone, Default)]
pub struct ColumnLimits(pub(super) Vec<Limit>);

#[derive(Clone)]
pub(super) struct Limit {
    pub column: String,
    pub low: f64,
    pub high: f64,
    pub decimals: u8,
}

impl ColumnLimits {
    /// The ranges of `rows`, narrowed by `--freeze` and `--range`, if the defence needs any.
    pub fn of(defence: &Defence, rows: Option<&Table>, options: &explain::Options) -> Result<Self> {
        let rows = match rows {
            Some(rows) if defence.moves_counterfactuals() => rows,
            _ => return Ok(Self::default()),
        };
        let space = Space::new(rows.schema(), &rows.model_schema(), options)?;
        let mut limits = Vec::new();
        for (column, allowed) in rows.schema().columns.iter().zip(space.allowed) {
            // A one-hot group stands for a level, and levels stay.
            if let (Allowed::Interval { low, high, decimals }, None) = (allowed, column.one_hot) {
                limits.push(Limit { column: column.name.clone(), low, high, decimals });
            }
        }
        if limits.is_empty() {
            return Err(defence.meaningless("it moves numbers, and a counterfactual may change none"));
        }
        Ok(Self(limits))
    }
}
