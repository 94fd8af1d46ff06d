//! Rows as a network sees them: numbers scaled to [0, 1] by their range, and one input a level.
//! A missing number is 0, and sets an input of its own if the model has met missing ones in that column.

use std::cmp::Reverse;

use crate::Result;
use crate::data::{Column, Domain, Schema, Table};
use crate::error::refuse;
use crate::support::names;

/// A column with more levels than this gets inputs for its commonest ones only.
const MOST_LEVELS: usize = 100;
/// A column with fewer is never taken for an identifier.
const FEW_LEVELS: usize = 20;

/// Encodes the rows of one table as a model with another schema expects them.
pub struct Encoder {
    /// One for each of the model's columns.
    pub slots: Vec<Slot>,
    pub width: usize,
}

/// Where one column comes from, and where it goes.
pub struct Slot {
    /// Its position in the table.
    pub column: usize,
    /// Its positions in the encoded row.
    pub place: std::ops::Range<usize>,
    pub rule: Rule,
}

pub enum Rule {
    Scale {
        min: f64,
        span: f64,
    },
    /// For each of the table's levels, the model's. A level that the model never saw is all zeros.
    OneHot(Vec<Option<usize>>),
}

impl Encoder {
    pub fn new(model: &Schema, table: &Schema) -> Result<Self> {
        let mut encoder = Self { slots: Vec::new(), width: 0 };
        for wanted in &model.columns {
            let column = table.position(&wanted.name)?;
            let rule = match (&wanted.domain, &table.columns[column].domain) {
                (&Domain::Numeric { min, max, .. }, Domain::Numeric { .. }) => {
                    Rule::Scale { min, span: if max > min { max - min } else { 1.0 } }
                }
                (Domain::Categorical { levels: known }, Domain::Categorical { levels }) => {
                    Rule::OneHot(names::find_levels(known, levels))
                }
                _ => refuse!("column {:?} is numeric in only one of the model and the rows", wanted.name),
            };
            let place = encoder.width..encoder.width + wanted.domain.encoded_width();
            encoder.width = place.end;
            encoder.slots.push(Slot { column, place, rule });
        }
        Ok(encoder)
    }

    /// Appends one encoded row to `encoded`.
    pub fn push(&self, row: &[f64], encoded: &mut Vec<f32>) {
        let start = encoded.len();
        encoded.resize(start + self.width, 0.0);
        for slot in &self.slots {
            let (cell, place) = (row[slot.column], start + slot.place.start);
            match &slot.rule {
                Rule::Scale { .. } if cell.is_nan() => encoded[place + 1..start + slot.place.end].fill(1.0),
                Rule::Scale { min, span } => encoded[place] = ((cell - min) / span) as f32,
                Rule::OneHot(known) => {
                    if let Some(level) = known[cell as usize] {
                        encoded[place + level] = 1.0;
                    }
                }
            }
        }
    }
}

impl Table {
    /// The schema of a model of these rows. Identifiers and free text would get an input a row, so in such
    /// columns only the commonest levels that recur are kept, and if those cover under a tenth
    /// of the rows, the column is left out.
    pub(crate) fn model_schema(&self) -> Schema {
        let trimmed = |(position, column): (usize, &Column)| {
            let levels = match &column.domain {
                Domain::Categorical { levels }
                    if levels.len() > (self.len() / 2).clamp(FEW_LEVELS, MOST_LEVELS) =>
                {
                    levels
                }
                _ => return Some(column.clone()),
            };
            let mut counts = vec![0; levels.len()];
            self.column(position).for_each(|level| counts[level as usize] += 1);
            let mut kept: Vec<usize> = (0..levels.len()).filter(|&level| counts[level] > 1).collect();
            kept.sort_by_key(|&level| Reverse(counts[level]));
            kept.truncate(MOST_LEVELS);
            kept.sort();
            let covered: usize = kept.iter().map(|&level| counts[level]).sum();
            let domain =
                Domain::Categorical { levels: kept.iter().map(|&level| levels[level].clone()).collect() };
            (10 * covered >= self.len().max(1)).then(|| Column { name: column.name.clone(), domain })
        };
        Schema { columns: self.schema().columns.iter().enumerate().filter_map(trimmed).collect() }
    }

    /// What [`Self::model_schema`] leaves out, in words. It is an error if that is everything.
    pub(crate) fn trimmings(&self) -> Result<Vec<String>> {
        let kept = self.model_schema();
        if kept.columns.is_empty() {
            refuse!("every column holds identifiers or free text, so there is nothing to learn from");
        }
        let trimming =
            |Column { name, domain }: &Column| match kept.columns.iter().find(|kept| kept.name == *name) {
                None => {
                    Some(format!("column {name:?} holds identifiers or free text, so it is not learned from"))
                }
                Some(kept) => (kept.domain != *domain).then(|| {
                    let (kept, all) = (kept.domain.encoded_width(), domain.encoded_width());
                    format!(
                        "only the {kept} commonest of the {all} levels in column {name:?} are learned from"
                    )
                }),
            };
        Ok(self.schema().columns.iter().filter_map(trimming).collect())
    }
}

impl Schema {
    pub fn encode(&self, table: &Table) -> Result<Vec<f32>> {
        let encoder = Encoder::new(self, table.schema())?;
        let mut encoded = Vec::with_capacity(table.len() * encoder.width);
        (0..table.len()).for_each(|row| encoder.push(table.row(row), &mut encoded));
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
    fn identifiers_and_rare_levels_get_no_input() {
        let texts: Vec<String> = (0..1000).map(|row| format!("t{row}")).collect();
        let town = |row: usize| if row < 300 { 7 } else { row / 2 };
        let row =
            |row: usize| vec![Level(&texts[row.max(1)]), Level(&texts[town(row)]), Level(&texts[row % 100])];
        let table = Table::new(&["id", "town", "job"], &Vec::from_iter((0..1000).map(row))).unwrap();
        let schema = table.model_schema();
        assert_eq!((schema.names(), schema.encoded_width()), (vec!["town", "job"], 200));
        assert_eq!(schema.encode(&table.pick([0])).unwrap().iter().sum::<f32>(), 2.0);
        assert_eq!(table.trimmings().unwrap().len(), 2);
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
