//! Whose decisions a tilt changes.

use serde::{Deserialize, Serialize};

use super::{Answered, Tilt};
use crate::Result;
use crate::data::{Domain, Inputs, Table};
use crate::support::names;
use crate::support::numbers::{mean, significant};
use crate::target::Answers;

/// A smaller group says little, and its name might single someone out.
const LEAST_ROWS: usize = 30;
/// The commonest of a column.
const MOST_GROUPS: usize = 12;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Impact {
    pub strength: f64,
    /// Those that the tilt depends on.
    pub columns: Vec<String>,
    pub rows: usize,
    /// The share of the labels that change, or how far a number moves on average.
    pub changed: f64,
    /// Without the watermark and with it, if there are true labels.
    pub accuracy: Option<[f64; 2]>,
    /// The levels and the quartiles of those columns, and of the ones that were left out.
    pub groups: Vec<GroupImpact>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GroupImpact {
    pub column: String,
    pub level: String,
    pub rows: usize,
    /// As for the whole.
    pub changed: f64,
    /// The class that gains most rows, unless none gains or the answers are numbers.
    pub toward: Option<String>,
    /// What that class gains, less what it loses, as a share of the rows. Or the change in the mean number.
    pub net: f64,
}

impl Impact {
    pub fn of(tilt: &Tilt, strength: Option<f64>, answered: &Answered, left_out: &[String]) -> Result<Self> {
        let before = &answered.answers;
        let mut after = before.clone();
        tilt.apply(&answered.inputs, &mut after, strength)?;
        let columns: Vec<String> = tilt.design.column_names().into_iter().map(String::from).collect();

        let mut groups = Vec::new();
        if let Inputs::Table(table) = &answered.inputs {
            for name in columns.iter().chain(left_out) {
                let column = table.schema().position(name)?;
                for (level, rows) in groups_of(table, column) {
                    let (changed, toward, net) = change(before, &after, &rows);
                    let column = table.schema().columns[column].name.clone();
                    groups.push(GroupImpact { column, level, rows: rows.len(), changed, toward, net });
                }
            }
        }
        let accuracy = answered.true_classes().map(|truth| {
            [before, &after].map(|answers| {
                let are_right =
                    answers.labels.iter().zip(&truth).map(|(&label, &truth)| Some(label) == truth);
                mean(are_right.map(f64::from)).unwrap_or(0.0)
            })
        });
        Ok(Self {
            strength: strength.unwrap_or(tilt.design.strength),
            columns,
            rows: answered.len(),
            changed: change(before, &after, &Vec::from_iter(0..answered.len())).0,
            accuracy,
            groups,
        })
    }
}

/// The fields `changed`, `toward` and `net` of a [`GroupImpact`].
fn change(before: &Answers, after: &Answers, rows: &[usize]) -> (f64, Option<String>, f64) {
    let count = rows.len() as f64;
    if let (Some(before), Some(after)) = (&before.numbers, &after.numbers) {
        let moves = || rows.iter().map(|&row| after[row] - before[row]);
        return (moves().map(f64::abs).sum::<f64>() / count, None, moves().sum::<f64>() / count);
    }
    let mut gains = vec![0; before.classes.len()];
    let mut changed = 0.0;
    for &row in rows.iter().filter(|&&row| before.labels[row] != after.labels[row]) {
        gains[before.labels[row]] -= 1;
        gains[after.labels[row]] += 1;
        changed += 1.0;
    }
    let gainer = before.classes.iter().zip(gains).filter(|&(_, gain)| gain > 0).max_by_key(|&(_, gain)| gain);
    (
        changed / count,
        gainer.map(|(class, _)| class.clone()),
        gainer.map_or(0.0, |(_, gain)| f64::from(gain) / count),
    )
}

/// The name and the rows of each level, or of each quarter of the numbers.
fn groups_of(table: &Table, column: usize) -> Vec<(String, Vec<usize>)> {
    let mut groups: Vec<(String, Vec<usize>)> = match &table.schema().columns[column].domain {
        Domain::Categorical { levels } => {
            let name =
                |level: &String| if names::means_missing(level) { "missing".into() } else { level.clone() };
            let mut groups: Vec<_> = levels.iter().map(|level| (name(level), Vec::new())).collect();
            table.column(column).enumerate().for_each(|(row, level)| groups[level as usize].1.push(row));
            groups.sort_by_key(|(_, rows)| std::cmp::Reverse(rows.len()));
            groups
        }
        Domain::Numeric { .. } => quarters(&Vec::from_iter(table.column(column))),
    };
    groups.retain(|(_, rows)| rows.len() >= LEAST_ROWS);
    groups.truncate(MOST_GROUPS);
    groups
}

fn quarters(cells: &[f64]) -> Vec<(String, Vec<usize>)> {
    let rows_where =
        |holds: &dyn Fn(f64) -> bool| (0..cells.len()).filter(|&row| holds(cells[row])).collect();
    let mut sorted: Vec<f64> = cells.iter().copied().filter(|cell| !cell.is_nan()).collect();
    sorted.sort_by(f64::total_cmp);
    let mut cuts: Vec<f64> =
        (1..4).filter_map(|quarter| sorted.get(quarter * sorted.len() / 4).copied()).collect();
    cuts.dedup();
    let mut groups = Vec::new();
    let mut low = f64::NEG_INFINITY;
    for high in cuts {
        let name = match groups[..] {
            [] => format!("up to {}", significant(high)),
            _ => format!("over {} to {}", significant(low), significant(high)),
        };
        groups.push((name, rows_where(&|cell| low < cell && cell <= high)));
        low = high;
    }
    groups.push((format!("over {}", significant(low)), rows_where(&|cell| cell > low)));
    groups.push(("missing".into(), rows_where(&f64::is_nan)));
    groups
}
