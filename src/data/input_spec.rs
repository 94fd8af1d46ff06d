//! What a target takes, which decides how its data is read.

use super::{Domain, Schema, ShapeSpec};

/// What a target takes.
#[derive(Clone)]
pub enum InputSpec {
    /// Whatever the data holds.
    All,
    /// These columns, whatever their order in the file. Others are ignored.
    Named(Vec<(String, ColumnType)>),
    /// This many columns, in the file's order.
    Count(usize, ColumnType),
    /// Images, with as much of their shape as the target fixes.
    Images(ShapeSpec),
}

/// How a column is read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ColumnType {
    /// As most of its cells suggest.
    Infer,
    /// As numbers. Any other cell is an error.
    Numbers,
    /// As levels, even if they look like numbers.
    Levels,
}

impl InputSpec {
    /// The columns that it takes by name.
    pub fn names(&self) -> Vec<String> {
        match self {
            Self::Named(columns) => columns.iter().map(|(name, _)| name.clone()).collect(),
            Self::All | Self::Count(..) | Self::Images(_) => Vec::new(),
        }
    }

    /// The columns of `schema`, each with the type that it has there.
    pub(crate) fn like(schema: &Schema) -> Self {
        let mut columns = Vec::new();
        for column in &schema.columns {
            let column_type = match column.domain {
                Domain::Numeric { .. } if column.notation.is_some() => ColumnType::Levels,
                Domain::Numeric { .. } => ColumnType::Numbers,
                Domain::Categorical { .. } => ColumnType::Levels,
            };
            columns.push((column.name.clone(), column_type));
        }
        Self::Named(columns)
    }

    pub(super) fn shape_spec(&self) -> Option<ShapeSpec> {
        match self {
            Self::Images(shape_spec) => Some(*shape_spec),
            Self::All | Self::Named(_) | Self::Count(..) => None,
        }
    }
}
