//! A view: one way to turn the cells of a table into features.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Curve;
use crate::data::{Domain, Schema};

/// How a view scales numbers. In all of them, each level is a flag of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ViewName {
    /// From 0 to 1, as in the counterfactual paper.
    Range,
    /// By the mean and deviation of the numbers that are no outliers.
    Standard,
    /// As `Standard`, after taking the logarithm of each skewed column.
    Log,
    Rank,
    /// The normal quantile of the rank.
    Normal,
    /// `Standard`, the logarithm and `Rank` side by side, with flags for the parts of a date.
    Combined,
    /// For trees: the rank, with a missing number once as the lowest and once as the highest, and the parts of a date.
    Ordinal,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub name: ViewName,
    /// One for each column of the model's schema.
    pub columns: Vec<ColumnFeatures>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnFeatures {
    Curves(Vec<Curve>),
    /// The levels that have a flag, by their positions in the schema, in rising order.
    Levels(Vec<usize>),
}

impl ColumnFeatures {
    pub fn width(&self) -> usize {
        match self {
            Self::Curves(curves) => curves.len(),
            Self::Levels(levels) => levels.len(),
        }
    }
}

impl View {
    /// The features that [`Schema::encode`] gives.
    pub fn range(schema: &Schema) -> Self {
        let features = |domain: &Domain| match *domain {
            Domain::Numeric { min, max, missing, .. } => {
                let mut curves = vec![Curve::range(min, max)];
                curves.extend(missing.then(Curve::is_missing));
                ColumnFeatures::Curves(curves)
            }
            Domain::Categorical { ref levels } => ColumnFeatures::Levels((0..levels.len()).collect()),
        };
        let columns = schema.columns.iter().map(|column| features(&column.domain)).collect();
        Self { name: ViewName::Range, columns }
    }

    /// How many features a row has.
    pub fn width(&self) -> usize {
        self.columns.iter().map(ColumnFeatures::width).sum()
    }

    /// From `[rows, columns]`, as [`Schema::cells_of`] gives them, to `[rows, features]`.
    pub fn encode(&self, cells: &[f64]) -> Vec<f32> {
        let width = self.width();
        let mut encoded = vec![0.0; cells.len() / self.columns.len() * width];
        for (row, features) in cells.chunks(self.columns.len()).zip(encoded.chunks_mut(width)) {
            let mut first = 0;
            for (&cell, column) in row.iter().zip(&self.columns) {
                match column {
                    ColumnFeatures::Curves(curves) => {
                        for (feature, curve) in features[first..].iter_mut().zip(curves) {
                            *feature = curve.at(cell) as f32;
                        }
                    }
                    ColumnFeatures::Levels(_) if cell.is_nan() => {}
                    ColumnFeatures::Levels(levels) => {
                        if let Ok(flag) = levels.binary_search(&(cell as usize)) {
                            features[first + flag] = 1.0;
                        }
                    }
                }
                first += column.width();
            }
        }
        encoded
    }

    /// For each feature, whether it is a number that has not been standardised.
    pub fn unstandardised(&self) -> Vec<bool> {
        let mut each = Vec::new();
        for column in &self.columns {
            let is_number = self.name == ViewName::Range && matches!(column, ColumnFeatures::Curves(_));
            // A second curve only says that the number is missing.
            each.extend((0..column.width()).map(|position| is_number && position == 0));
        }
        each
    }

    /// Whether a view from a file can encode rows of `schema`.
    pub fn fits(&self, schema: &Schema) -> bool {
        let fits_column = |(features, domain): (&ColumnFeatures, &Domain)| match (features, domain) {
            (ColumnFeatures::Curves(curves), Domain::Numeric { .. }) => curves.iter().all(Curve::is_sound),
            (ColumnFeatures::Levels(flagged), Domain::Categorical { levels }) => {
                flagged.is_sorted_by(|a, b| a < b) && flagged.iter().all(|&level| level < levels.len())
            }
            _ => false,
        };
        let domains = schema.columns.iter().map(|column| &column.domain);
        self.width() > 0
            && self.columns.len() == schema.columns.len()
            && self.columns.iter().zip(domains).all(fits_column)
    }
}

impl fmt::Display for ViewName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Table;
    use crate::data::Value::{Level, Missing, Number};

    #[test]
    fn numbers_go_through_their_curves_and_only_flagged_levels_show() {
        let rows = [[Number(2.0), Level("a")], [Missing, Level("b")], [Number(6.0), Level("c")]];
        let table = Table::new(&["x", "level"], &rows.map(Vec::from)).unwrap();
        let cells = table.schema().cells_of(&table).unwrap();
        let mut view = View::range(table.schema());
        assert_eq!(view.encode(&cells), table.schema().encode(&table).unwrap());

        view.columns[1] = ColumnFeatures::Levels(vec![2]);
        assert_eq!(view.encode(&cells), [0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 1.0, 0.0, 1.0]);
        assert!(view.fits(table.schema()));
        view.columns[1] = ColumnFeatures::Levels(vec![3]);
        assert!(!view.fits(table.schema()));
    }
}
