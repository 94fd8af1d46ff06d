//! What a tilt may depend on: ramps over the range of a number, and flags for a column's common levels.

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::data::{Domain, Inputs, Table};
use crate::error::refuse;
use crate::support::names;

const RAMPS: usize = 8;
/// A copier sees too few rows of a rarer level to learn its tilt.
const RAREST_LEVEL: f64 = 0.015;
/// In 32 bits, a ramp that is narrower than this share of its position would be blurred.
const NARROWEST_RAMP: f64 = 1e-4;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ColumnFeatures {
    pub name: String,
    #[serde(flatten)]
    pub shape: Shape,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Shape {
    /// A feature rises from 0 to 1 between each knot and the next. A missing number counts as the `usual` one.
    Ramps { knots: Vec<f64>, usual: f64 },
    /// Any other level, or none, has no feature.
    Flags { levels: Vec<String> },
}

impl ColumnFeatures {
    /// From rows near the boundary. `None` if the column does not vary there.
    pub fn fit(rows: &Table, column: usize) -> Option<Self> {
        let described = &rows.schema().columns[column];
        let shape = match &described.domain {
            // An ONNX graph cannot read these.
            _ if described.is_text || described.notation.is_some() => return None,
            Domain::Numeric { .. } => ramps(rows.column(column))?,
            Domain::Categorical { levels } => flags(rows.column(column), levels)?,
        };
        Some(Self { name: described.name.clone(), shape })
    }

    pub fn width(&self) -> usize {
        match &self.shape {
            Shape::Ramps { knots, .. } => knots.len().saturating_sub(1),
            Shape::Flags { levels } => levels.len(),
        }
    }

    /// What gives a number of any fineness about the weight of a column of levels.
    pub fn scale(&self) -> f64 {
        match self.shape {
            Shape::Ramps { .. } => (self.width() as f64).sqrt().recip(),
            Shape::Flags { .. } => 0.5f64.sqrt(),
        }
    }

    pub fn is_whole(&self) -> bool {
        match &self.shape {
            Shape::Ramps { knots, .. } => knots.len() > 1 && knots.is_sorted_by(|a, b| a < b),
            Shape::Flags { levels } => !levels.is_empty(),
        }
    }

    /// Fills in this column's features, from column `start` of `features`.
    fn fill(&self, table: &Table, features: &mut DMatrix<f64>, start: usize) -> Result<()> {
        let Ok(column) = table.schema().position(&self.name) else {
            refuse!(
                "the key is for data with the column {:?}, and this has {}; give rows like those that it was made from",
                self.name,
                names::list(&table.columns())
            );
        };
        let own_levels = table.levels(column);
        let cells = table.column(column).enumerate();
        match &self.shape {
            Shape::Ramps { knots, usual } => {
                let numbers = self.as_numbers(own_levels)?;
                for (row, cell) in cells {
                    let number = if own_levels.is_empty() { cell } else { numbers[cell as usize] };
                    let number = if number.is_nan() { *usual } else { number };
                    for (ramp, ends) in knots.windows(2).enumerate() {
                        features[(row, start + ramp)] =
                            ((number - ends[0]) / (ends[1] - ends[0])).clamp(0.0, 1.0);
                    }
                }
            }
            Shape::Flags { levels } => {
                let flags = names::find_levels(levels, own_levels);
                let numbers: Vec<Option<f64>> = levels.iter().map(|level| names::as_number(level)).collect();
                if own_levels.is_empty() && numbers.iter().all(Option::is_none) {
                    let levels = names::list(levels);
                    refuse!(
                        "the key has the levels {levels} in column {:?}, and the data has numbers",
                        self.name
                    );
                }
                for (row, cell) in cells {
                    let flag = match own_levels {
                        [] => numbers.iter().position(|&number| number == Some(cell)),
                        _ => flags[cell as usize],
                    };
                    if let Some(flag) = flag {
                        features[(row, start + flag)] = 1.0;
                    }
                }
            }
        }
        Ok(())
    }

    /// For a column of numbers that this table has as levels.
    fn as_numbers(&self, levels: &[String]) -> Result<Vec<f64>> {
        let number = |level: &String| match names::as_number(level) {
            Some(number) => Ok(number),
            None if names::may_mean_missing(level) => Ok(f64::NAN),
            None => refuse!("the key has numbers in column {:?}, and the data has {level:?}", self.name),
        };
        levels.iter().map(number).collect()
    }
}

/// `[rows, features]`
pub fn of(columns: &[ColumnFeatures], inputs: &Inputs) -> Result<DMatrix<f64>> {
    let Inputs::Table(table) = inputs else { refuse!("the key is for a table, and the data holds images") };
    let mut features = DMatrix::zeros(table.len(), columns.iter().map(ColumnFeatures::width).sum());
    let mut start = 0;
    for column in columns {
        column.fill(table, &mut features, start)?;
        start += column.width();
    }
    Ok(features)
}

/// As [`of`], with a last feature that is always 1.
pub fn with_constant(columns: &[ColumnFeatures], inputs: &Inputs) -> Result<DMatrix<f64>> {
    let features = of(columns, inputs)?;
    let width = features.ncols();
    Ok(features.insert_column(width, 1.0))
}

/// The knots are quantiles, so that each ramp has as many rows.
fn ramps(cells: impl Iterator<Item = f64>) -> Option<Shape> {
    let mut numbers: Vec<f64> = cells.filter(|cell| cell.abs() < 1e18).collect();
    numbers.sort_by(f64::total_cmp);
    let usual = *numbers.get(numbers.len() / 2)?;
    let quantile = |knot: usize| numbers[numbers.len() * (4 * knot + 1) / (4 * RAMPS + 2)];
    let mut knots: Vec<f64> = (0..=RAMPS).map(quantile).collect();
    knots.dedup_by(|later, earlier| *later - *earlier <= (NARROWEST_RAMP * later.abs()).max(1e-18));
    (knots.len() > 1).then_some(Shape::Ramps { knots, usual })
}

fn flags(cells: impl Iterator<Item = f64>, all_levels: &[String]) -> Option<Shape> {
    let mut counts = vec![0.0; all_levels.len()];
    cells.for_each(|cell| counts[cell as usize] += 1.0);
    let rows: f64 = counts.iter().sum();
    let varies = |count: f64| count.min(rows - count) >= RAREST_LEVEL * rows;
    // Each framework writes a missing level in its own way.
    let common = all_levels
        .iter()
        .zip(counts)
        .filter(|&(level, count)| varies(count) && !names::may_mean_missing(level));
    let levels: Vec<String> = common.map(|(level, _)| level.clone()).collect();
    (!levels.is_empty()).then_some(Shape::Flags { levels })
}
