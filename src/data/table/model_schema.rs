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
/// A copy may know far more, since it has inputs only for those that were asked about.
const MOST_LEVELS_OF_A_COPY: usize = 10_000;

impl Table {
    /// The schema of a model of these rows. A column with too many levels keeps only the commonest that recur,
    /// and if those cover under a tenth of the rows, it is left out.
    pub(crate) fn model_schema(&self) -> Schema {
        self.schema_with_at_most(MOST_LEVELS)
    }

    /// As [`Self::model_schema`], but with thousands of levels, and with the columns of free text.
    pub(crate) fn copy_schema(&self) -> Schema {
        self.schema_with_at_most(MOST_LEVELS_OF_A_COPY)
    }

    fn schema_with_at_most(&self, most_levels: usize) -> Schema {
        let mut columns = Vec::new();
        for (position, column) in self.schema().columns.iter().enumerate() {
            let domain = match (&column.domain, self.range_of_text(position)) {
                _ if column.is_text && most_levels == MOST_LEVELS => continue,
                _ if column.is_text => Domain::Categorical { levels: Vec::new() },
                (_, Some(range)) => range,
                (Domain::Categorical { levels }, None) if self.are_too_many_to_learn(levels.len()) => {
                    let Some(levels) = self.commonest_levels(position, levels, most_levels) else { continue };
                    Domain::Categorical { levels }
                }
                (domain, _) => domain.clone(),
            };
            columns.push(Column { name: column.name.clone(), domain, ..*column });
        }
        Schema { columns }
    }

    /// The table's own schema, but with numbers in place of text that stands for them.
    pub(crate) fn schema_with_numbers(&self) -> Schema {
        let mut schema = self.schema().clone();
        for (position, column) in schema.columns.iter_mut().enumerate() {
            if let Some(domain) = self.range_of_text(position) {
                column.domain = domain;
            }
        }
        schema
    }

    /// The range of the numbers that a column's levels stand for, if they do.
    fn range_of_text(&self, column: usize) -> Option<Domain> {
        let Column { domain: Domain::Categorical { levels }, notation: Some(notation), .. } =
            &self.schema().columns[column]
        else {
            return None;
        };
        let numbers: Vec<f64> =
            self.column(column).map(|level| notation.number(&levels[level as usize])).collect();
        Some(Domain::spanning(&numbers))
    }

    /// Whether a column with this many levels cannot have an input for each.
    pub(super) fn are_too_many_to_learn(&self, levels: usize) -> bool {
        levels > (self.len() / 2).clamp(FEW_LEVELS, MOST_LEVELS)
    }

    /// In their own order, or nothing if they cover too few rows.
    fn commonest_levels(&self, column: usize, levels: &[String], most: usize) -> Option<Vec<String>> {
        let mut counts = vec![0; levels.len()];
        for level in self.column(column) {
            counts[level as usize] += 1;
        }
        // Where most rows have a level of their own, learning those would only be learning by heart.
        let singles = counts.iter().filter(|&&count| count == 1).count();
        let least = if most > MOST_LEVELS && 2 * singles <= self.len() { 1 } else { 2 };
        let mut kept: Vec<usize> = (0..levels.len()).filter(|&level| counts[level] >= least).collect();
        kept.sort_by_key(|&level| Reverse(counts[level]));
        kept.truncate(most);
        kept.sort();
        let rows_covered: usize = kept.iter().map(|&level| counts[level]).sum();
        if 10 * rows_covered < self.len().max(1) {
            return None;
        }
        Some(kept.iter().map(|&level| levels[level].clone()).collect())
    }

    /// A warning for each column that a schema of these rows cuts down or leaves out. Leaving out all is an error.
    pub(crate) fn trimmings(&self, model_schema: &Schema) -> Result<Vec<String>> {
        if model_schema.columns.is_empty() {
            refuse!(
                "every column holds identifiers or free text, so there is nothing to learn from; to audit a model of text, pass --text"
            );
        }
        let mut warnings = Vec::new();
        let mut kept_columns = model_schema.columns.iter().peekable();
        for Column { name, domain, .. } in &self.schema().columns {
            match kept_columns.next_if(|kept| kept.name == *name) {
                None => warnings.push(format!(
                    "column {name:?} holds identifiers or free text, so it is not learned from"
                )),
                Some(kept) if kept.notation.is_none() && !kept.is_text && kept.domain != *domain => {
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
        assert_eq!(table.trimmings(&schema).unwrap().len(), 2);

        let schema = table.copy_schema();
        assert_eq!((schema.names(), schema.encoded_width()), (vec!["town", "job"], 451));
        assert_eq!(table.trimmings(&schema).unwrap().len(), 1);
    }
}
