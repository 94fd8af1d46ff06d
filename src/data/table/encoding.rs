//! Rows as a network sees them: numbers scaled to [0, 1] by their range, and one input a level.
//! A missing number is 0, and sets an input of its own if the model has met missing ones in that column.

use std::ops::Range;

use super::notation::Notation;
use crate::Result;
use crate::data::{Domain, Schema, Table};
use crate::error::refuse;
use crate::support::names;

/// Encodes the rows of one table as a model with another schema expects them.
pub struct RowEncoder<'a> {
    /// One for each of the model's columns.
    pub slots: Vec<Slot<'a>>,
    pub width: usize,
}

/// Where one column comes from, and where it goes.
pub struct Slot<'a> {
    /// Its position in the table.
    pub column: usize,
    /// Its positions in the encoded row.
    pub place: Range<usize>,
    pub rule: Rule,
    /// Where the model takes as a number what the table has as text: how to read it, and the table's levels.
    text: Option<(Notation, &'a [String])>,
}

pub enum Rule {
    Scale {
        min: f64,
        span: f64,
    },
    /// For each of the table's levels, the model's. A level that the model never saw is all zeros.
    OneHot(Vec<Option<usize>>),
}

impl<'a> RowEncoder<'a> {
    pub fn new(model: &Schema, table: &'a Schema) -> Result<Self> {
        let mut encoder = Self { slots: Vec::new(), width: 0 };
        for (position, expected) in model.columns.iter().enumerate() {
            let column = table.position_near(&expected.name, position)?;
            let text = match (expected.notation, &table.columns[column].domain) {
                // The table may write its dates in another order than the model's training rows did.
                (Some(trained), Domain::Categorical { levels }) => {
                    Some((table.columns[column].notation.unwrap_or(trained), &levels[..]))
                }
                _ => None,
            };
            let rule = match (&expected.domain, &table.columns[column].domain) {
                (&Domain::Numeric { min, max, .. }, given)
                    if text.is_some() || matches!(given, Domain::Numeric { .. }) =>
                {
                    Rule::Scale { min, span: if max > min { max - min } else { 1.0 } }
                }
                (Domain::Categorical { levels: known }, Domain::Categorical { levels }) => {
                    Rule::OneHot(names::find_levels(known, levels))
                }
                _ => refuse!("column {:?} is numeric in only one of the model and the rows", expected.name),
            };
            let place = encoder.width..encoder.width + expected.domain.encoded_width();
            encoder.width = place.end;
            encoder.slots.push(Slot { column, place, rule, text });
        }
        Ok(encoder)
    }

    /// Appends one encoded row to `encoded`.
    pub fn push(&self, row: &[f64], encoded: &mut Vec<f32>) {
        let start = encoded.len();
        encoded.resize(start + self.width, 0.0);
        for slot in &self.slots {
            let cell = slot.cell(row);
            let inputs = &mut encoded[start..][slot.place.clone()];
            match &slot.rule {
                Rule::Scale { .. } if cell.is_nan() => inputs[1..].fill(1.0),
                Rule::Scale { min, span } => inputs[0] = ((cell - min) / span) as f32,
                Rule::OneHot(_) if cell.is_nan() => {}
                Rule::OneHot(_) => inputs[cell as usize] = 1.0,
            }
        }
    }
}

impl Slot<'_> {
    /// The row's number, or its level's position among the model's. NaN if it is missing or unknown.
    fn cell(&self, row: &[f64]) -> f64 {
        let cell = row[self.column];
        match (&self.rule, self.text) {
            (Rule::Scale { .. }, Some((notation, levels))) => notation.number(&levels[cell as usize]),
            (Rule::Scale { .. }, None) => cell,
            (Rule::OneHot(known), _) => known[cell as usize].map_or(f64::NAN, |level| level as f64),
        }
    }
}

impl Schema {
    /// The table's cells as a table of this schema would have them: `[rows, columns]`. An unknown level is NaN.
    pub fn cells_of(&self, table: &Table) -> Result<Vec<f64>> {
        let slots = RowEncoder::new(self, table.schema())?.slots;
        let mut cells = Vec::with_capacity(table.len() * slots.len());
        for row in table.cells().chunks(table.width()) {
            cells.extend(slots.iter().map(|slot| slot.cell(row)));
        }
        Ok(cells)
    }

    /// The table as a model with this schema takes it: `[rows, encoded width]`.
    pub fn encode(&self, table: &Table) -> Result<Vec<f32>> {
        let encoder = RowEncoder::new(self, table.schema())?;
        let mut encoded = Vec::with_capacity(table.len() * encoder.width);
        for row in 0..table.len() {
            encoder.push(table.row(row), &mut encoded);
        }
        Ok(encoded)
    }
}

#[cfg(test)]
mod tests {
    use crate::data::Table;
    use crate::data::Value::{Level, Missing, Number};

    #[test]
    fn a_missing_number_gets_its_own_input_where_the_model_has_met_one() {
        let table =
            |rows: &[[_; 2]]| Table::new(&["a", "b"], &Vec::from_iter(rows.iter().map(Vec::from))).unwrap();
        let training =
            table(&[[Number(2.0), Number(0.0)], [Missing, Number(4.0)], [Number(6.0), Number(8.0)]]);
        let asked = table(&[[Missing, Number(2.0)], [Number(3.0), Missing]]);
        assert_eq!(training.schema().encode(&asked).unwrap(), [0.0, 1.0, 0.25, 0.25, 0.0, 0.0]);
    }

    #[test]
    fn columns_and_levels_are_matched_by_name() {
        let training = [(20.0, "actor"), (60.0, "nurse")].map(|(age, job)| vec![Number(age), Level(job)]);
        let training = Table::new(&["age", "job"], &training).unwrap();
        let asked = [("nurse", 30.0), ("clerk", 80.0)].map(|(job, age)| vec![Level(job), Number(age)]);
        let asked = Table::new(&["job", "age"], &asked).unwrap();
        assert_eq!(training.schema().encode(&asked).unwrap(), [0.25, 0.0, 1.0, 1.5, 0.0, 0.0]);
    }
}
