//! Which columns and levels a model learns from. Identifiers and free text would get an input a row.

use std::cmp::Reverse;

use super::Table;
use crate::Result;
use crate::data::{Column, Domain, Schema};
use crate::error::refuse;

/// A column with more levels than this gets inputs for its commonest ones only.
const MOST_LEVELS: usize = 100;
/// A column with fewer is never taken for an identifier.
const FEW_LEVELS: usize = 20;

impl Table {
    /// The schema of a model of these rows. A column with too many levels keeps only the commonest that recur,
    /// and if those cover under a tenth of the rows, it is left out.
    pub(crate) fn model_schema(&self) -> Schema {
        let most_levels = (self.len() / 2).clamp(FEW_LEVELS, MOST_LEVELS);
        let mut columns = Vec::new();
        for (position, column) in self.schema().columns.iter().enumerate() {
            match &column.domain {
                Domain::Categorical { levels } if levels.len() > most_levels => {
                    if let Some(levels) = self.commonest_levels(position, levels) {
                        columns.push(Column {
                            name: column.name.clone(),
                            domain: Domain::Categorical { levels },
                        });
                    }
                }
                _ => columns.push(column.clone()),
            }
        }
        Schema { columns }
    }

    /// In their own order, or nothing if they cover too few rows.
    fn commonest_levels(&self, column: usize, levels: &[String]) -> Option<Vec<String>> {
        let mut counts = vec![0; levels.len()];
        for level in self.column(column) {
            counts[level as usize] += 1;
        }
        let mut kept: Vec<usize> = (0..levels.len()).filter(|&level| counts[level] > 1).collect();
        kept.sort_by_key(|&level| Reverse(counts[level]));
        kept.truncate(MOST_LEVELS);
        kept.sort();
        let rows_covered: usize = kept.iter().map(|&level| counts[level]).sum();
        if 10 * rows_covered < self.len().max(1) {
            return None;
        }
        Some(kept.iter().map(|&level| levels[level].clone()).collect())
    }

    /// A warning for each column that [`Self::model_schema`] cuts down or leaves out. Leaving out all is an error.
    pub(crate) fn trimmings(&self) -> Result<Vec<String>> {
        let model_schema = self.model_schema();
        if model_schema.columns.is_empty() {
            refuse!("every column holds identifiers or free text, so there is nothing to learn from");
        }
        let mut warnings = Vec::new();
        for Column { name, domain } in &self.schema().columns {
            match model_schema.columns.iter().find(|kept| kept.name == *name) {
                None => warnings.push(format!(
                    "column {name:?} holds identifiers or free text, so it is not learned from"
                )),
                Some(kept) if kept.domain != *domain => {
                    let kept = kept.domain.encoded_width();
                    let all = domain.encoded_width();
                    warnings.push(format!(
                        "only the {kept} commonest of the {all} levels in column {name:?} are learned from"
                    ));
                }
                Some(_) => {}
            }
        }
        Ok(warnings)
    }
}

#[cfg(test)]
mod tests {
    use crate::data::Table;
    use crate::data::Value::Level;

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
}
