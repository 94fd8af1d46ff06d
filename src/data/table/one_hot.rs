//! Columns of 0 and 1 that together stand for one categorical column. A made-up row must have one of them on.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Table;
use crate::data::{Domain, Schema, same};
use crate::support::names;

/// Columns that are never on together are a group only if chance would have made them so this often.
const CHANCE_CLASHES: f64 = 5.0;

/// A column's place in a group.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Membership {
    group: usize,
    /// Whether a row may have none of the group on, as where one level was dropped.
    allows_none: bool,
}

/// A table's groups, ready to mend rows.
#[derive(Clone, Default)]
pub struct OneHotGroups(Vec<Group>);

#[derive(Clone)]
struct Group {
    switches: Vec<Switch>,
    allows_none: bool,
}

/// A column with the cells that mean off and on. The rows at hand may lack one of the two levels.
#[derive(Clone, Copy)]
struct Switch {
    column: usize,
    off: Option<f64>,
    on: Option<f64>,
}

impl Switch {
    fn of(column: usize, domain: &Domain) -> Self {
        let cell_for = |bit: f64| match domain {
            Domain::Numeric { .. } => Some(bit),
            Domain::Categorical { levels } => {
                levels.iter().position(|level| names::as_number(level) == Some(bit)).map(|level| level as f64)
            }
        };
        Self { column, off: cell_for(0.0), on: cell_for(1.0) }
    }

    fn is_on(self, cells: &[f64]) -> bool {
        self.on == Some(cells[self.column])
    }
}

impl OneHotGroups {
    pub fn of(schema: &Schema) -> Self {
        let mut groups = BTreeMap::new();
        for (position, column) in schema.columns.iter().enumerate() {
            if let Some(Membership { group, allows_none }) = column.one_hot {
                let group = groups.entry(group).or_insert(Group { switches: Vec::new(), allows_none });
                group.switches.push(Switch::of(position, &column.domain));
            }
        }
        Self(groups.into_values().collect())
    }

    /// The columns of each group.
    pub fn columns(&self) -> impl Iterator<Item = Vec<usize>> {
        self.0.iter().map(|group| group.switches.iter().map(|switch| switch.column).collect())
    }

    /// Makes each group valid again in `cells`, which were changed from the valid row `before`.
    /// A column that was switched on takes over. Failing that, the group goes back to what it was.
    /// So it does if `may_change` forbids switching off the column that was on.
    pub fn mend(&self, cells: &mut [f64], before: &[f64], may_change: impl Fn(usize) -> bool) {
        for Group { switches, allows_none } in &self.0 {
            let was_on = switches.iter().find(|switch| switch.is_on(before));
            let newly_on: Vec<&Switch> =
                switches.iter().filter(|switch| switch.is_on(cells) && !switch.is_on(before)).collect();
            let must_stay = was_on.is_some_and(|switch| !may_change(switch.column) || switch.off.is_none());
            let chosen = if must_stay {
                was_on
            } else if newly_on.is_empty() {
                was_on.filter(|switch| switch.is_on(cells) || !allows_none)
            } else {
                // The same cells always give the same choice, and no column is favoured.
                let turn: usize = newly_on.iter().map(|switch| switch.column).sum();
                Some(newly_on[turn % newly_on.len()])
            };
            for switch in switches {
                let is_chosen = chosen.is_some_and(|chosen| chosen.column == switch.column);
                let cell = if is_chosen { switch.on } else { switch.off };
                cells[switch.column] = cell.unwrap_or(before[switch.column]);
            }
        }
    }
}

/// The rows in which each column of 0 and 1 is on, by the column's position.
type OnRows = BTreeMap<usize, Vec<usize>>;

impl Table {
    /// Marks the groups that `--one-hot` declares, and those that the rows show. `none` among `declared` stops the search.
    pub(crate) fn find_one_hot_groups(&mut self, declared: &[String]) -> Result<(), String> {
        let mut free = self.binary_columns();
        let mut groups = Vec::new();
        let mut take = |free: &mut OnRows, columns: Vec<usize>| {
            let rows_on: usize =
                columns.iter().filter_map(|column| free.remove(column)).map(|rows| rows.len()).sum();
            groups.push((columns, rows_on < self.len()));
        };
        for typed in declared.iter().filter(|typed| *typed != "none") {
            let columns =
                self.declared_group(typed, &free).map_err(|cause| format!("--one-hot {typed:?}: {cause}"))?;
            take(&mut free, columns);
        }
        if !declared.iter().any(|typed| typed == "none") {
            for columns in self.columns_by_prefix(&free) {
                if columns.iter().all(|column| free.contains_key(column))
                    && self.looks_like_a_group(&columns, &free)
                {
                    take(&mut free, columns);
                }
            }
            for columns in self.complete_runs(&free) {
                take(&mut free, columns);
            }
        }
        for (group, (columns, allows_none)) in groups.into_iter().enumerate() {
            for column in columns {
                Arc::make_mut(&mut self.schema).columns[column].one_hot =
                    Some(Membership { group, allows_none });
            }
        }
        Ok(())
    }

    fn binary_columns(&self) -> OnRows {
        let mut binary = OnRows::new();
        for (position, column) in self.schema.columns.iter().enumerate() {
            let Switch { off, on, .. } = Switch::of(position, &column.domain);
            let is_bit = |cell: f64| [off, on].into_iter().flatten().any(|bit| same(bit, cell));
            if self.column(position).all(is_bit) {
                binary.insert(
                    position,
                    (0..self.len()).filter(|&row| on == Some(self.row(row)[position])).collect(),
                );
            }
        }
        binary
    }

    /// `typed` lists columns, and `job_*` stands for all that begin so.
    fn declared_group(&self, typed: &str, free: &OnRows) -> Result<Vec<usize>, String> {
        let names = self.columns();
        let mut columns = Vec::new();
        for name in typed.split(',').map(str::trim) {
            match name.strip_suffix('*') {
                Some(prefix) => {
                    columns.extend((0..names.len()).filter(|&column| names[column].starts_with(prefix)))
                }
                None => columns.push(self.schema.position(name).map_err(|cause| cause.to_string())?),
            }
        }
        columns.sort_unstable();
        columns.dedup();
        if columns.len() < 2 {
            return Err("a group needs at least two columns, as in A,B,C or job_*".into());
        }
        if let Some(&other) = columns.iter().find(|column| !free.contains_key(column)) {
            return Err(format!("column {:?} holds more than 0 and 1, or is in another group", names[other]));
        }
        match self.first_clash(&columns, free) {
            Some(row) => Err(format!("row {} of the data has several of them on", row + 1)),
            None => Ok(columns),
        }
    }

    /// Columns whose names begin alike, such as `job_clerk` and `job_nurse`. Shorter beginnings come first.
    fn columns_by_prefix(&self, free: &OnRows) -> Vec<Vec<usize>> {
        let mut by_prefix: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for &column in free.keys() {
            let name = &self.schema.columns[column].name;
            for (end, _) in name.match_indices(['_', '=', '.', ':', '[', '-', ' ']) {
                by_prefix.entry(&name[..=end]).or_default().push(column);
            }
        }
        by_prefix.into_values().filter(|columns| columns.len() > 1).collect()
    }

    fn looks_like_a_group(&self, columns: &[usize], free: &OnRows) -> bool {
        let counts = || columns.iter().map(|column| free[column].len() as f64);
        let rows_on: f64 = counts().sum();
        let pairs_on = (rows_on.powi(2) - counts().map(|count| count.powi(2)).sum::<f64>()) / 2.0;
        self.first_clash(columns, free).is_none() && pairs_on / self.len() as f64 >= CHANCE_CLASHES
    }

    /// Neighbouring columns of which every row has exactly one on, whatever their names.
    fn complete_runs(&self, free: &OnRows) -> Vec<Vec<usize>> {
        let mut runs = Vec::new();
        let mut start = 0;
        while start < self.width() {
            let mut run = Vec::new();
            let mut rows_on = 0;
            for column in (start..).take_while(|column| free.contains_key(column)) {
                // A column that is never on may be a level that these rows lack.
                if rows_on >= self.len() && !free[&column].is_empty() {
                    break;
                }
                run.push(column);
                rows_on += free[&column].len();
            }
            if rows_on == self.len() && self.looks_like_a_group(&run, free) {
                start += run.len();
                runs.push(run);
            } else {
                start += 1;
            }
        }
        runs
    }

    /// A row that has two of the columns on.
    fn first_clash(&self, columns: &[usize], free: &OnRows) -> Option<usize> {
        let mut has_one = vec![false; self.len()];
        let mut rows = columns.iter().flat_map(|column| &free[column]).copied();
        rows.find(|&row| std::mem::replace(&mut has_one[row], true))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::data::Value::Number;

    /// The columns are on in turn within 0 to 2 and within 4 and 5, which a third of the rows leave off.
    fn table(names: [&str; 6], declared: &[&str]) -> Result<Table, String> {
        let is_on = |row: usize| {
            [
                row.is_multiple_of(3),
                row % 3 == 1,
                row % 3 == 2,
                row.is_multiple_of(2),
                row / 20 == 0,
                row / 20 == 1,
            ]
        };
        let rows: Vec<_> = (0..60).map(|row| is_on(row).map(|on| Number(on.into())).to_vec()).collect();
        let mut table = Table::new(&names, &rows).unwrap();
        table.find_one_hot_groups(&Vec::from_iter(declared.iter().map(|typed| typed.to_string())))?;
        Ok(table)
    }

    fn groups(names: [&str; 6], declared: &[&str]) -> Vec<Vec<usize>> {
        OneHotGroups::of(table(names, declared).unwrap().schema()).columns().collect()
    }

    const NAMED: [&str; 6] = ["is_job_a", "is_job_b", "is_job_c", "is_old", "town=x", "town=y"];
    const NAMELESS: [&str; 6] = ["x0", "x1", "x2", "x3", "x4", "x5"];

    #[test]
    fn groups_are_found_by_name_or_by_their_sum_or_are_declared() {
        assert_eq!(groups(NAMED, &[]), [vec![0, 1, 2], vec![4, 5]]);
        assert_eq!(groups(NAMELESS, &[]), [vec![0, 1, 2]]);
        assert_eq!(groups(NAMELESS, &["x4, x5"]), [vec![4, 5], vec![0, 1, 2]]);
        assert_eq!(groups(NAMED, &["town*", "none"]), [vec![4, 5]]);
        assert!(table(NAMED, &["is_*"]).unwrap_err().contains("has several of them on"));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded_cases(300))]

        #[test]
        fn a_mended_row_is_valid_and_a_valid_one_stays(bits: [bool; 6], row in 0..60usize, other in 0..60usize) {
            let table = table(NAMED, &[]).unwrap();
            let groups = OneHotGroups::of(table.schema());
            let mut cells = bits.map(f64::from);
            groups.mend(&mut cells, table.row(row), |_| true);
            prop_assert!(cells[..3].iter().sum::<f64>() == 1.0 && cells[4] + cells[5] <= 1.0);

            let mut valid = table.row(other).to_vec();
            groups.mend(&mut valid, table.row(row), |_| true);
            prop_assert_eq!(&valid[..], table.row(other));
        }
    }
}
