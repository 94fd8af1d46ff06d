//! Queries that look where no answer has been: at the edges of the data, and at levels not yet asked about.

use std::cmp::Reverse;

use mimetry_kernels::Factor;
use rand::RngExt;
use rand_distr::StandardNormal;

use super::TableKnowledge;
use crate::Result;
use crate::data::Table;
use crate::model::ViewName;
use crate::support::rng::Rng;

/// Every other direction runs along about this many features, and the others along all.
const FEW_FEATURES: f64 = 2.0;

/// The positions of at most `count` of the `rows`, each the farthest in a random direction.
/// A rare class mostly lies at an edge: far more of these have it than of random rows.
pub fn extremes(knowledge: &TableKnowledge, rows: &Table, count: usize, rng: &mut Rng) -> Result<Vec<usize>> {
    if count == 0 || rows.is_empty() || knowledge.schema().has_only_text() {
        return Ok(Vec::new());
    }
    let cells = knowledge.schema().cells_of(rows)?;
    let view =
        knowledge.views().get(if knowledge.is_wide() { ViewName::Range } else { ViewName::Normal }, &[]);
    let features = view.width();
    let mut directions = Vec::with_capacity(count * features);
    for direction in 0..count {
        let chance = if direction % 2 == 0 { 1.0 } else { (FEW_FEATURES / features as f64).min(1.0) };
        let step = |_| if rng.random_bool(chance) { rng.sample::<f32, _>(StandardNormal) } else { 0.0 };
        directions.extend((0..features).map(step));
    }
    let distances = Factor::transposed(&view.encode(&cells), features).after(&directions, None); // [count, rows]
    let mut farthest = Vec::new();
    for distances in distances.chunks(rows.len()) {
        let untaken = (0..rows.len()).filter(|row| !farthest.contains(row));
        farthest.extend(untaken.max_by(|&a, &b| distances[a].total_cmp(&distances[b])));
    }
    Ok(farthest)
}

/// Where a column has many levels, the positions of at most `count` rows of `cells` whose levels are not in
/// `asked`, the commonest level first. Each is the first in `order` with its level.
/// A copy has no input for such a level, and so cannot know that it is unsure of it.
pub fn new_levels(
    knowledge: &TableKnowledge,
    asked: &[f64],
    cells: &[f64],
    order: impl Iterator<Item = usize> + Clone,
    count: usize,
    least_share: f64,
) -> Vec<usize> {
    let width = knowledge.schema().columns.len();
    let mut found = Vec::new();
    for (column, levels) in knowledge.views().columns_with_many_levels() {
        let level_of = |cells: &[f64], row: usize| {
            Some(cells[row * width + column]).filter(|cell| !cell.is_nan()).map(|cell| cell as usize)
        };
        // For each level, how many rows have it, and the first of them.
        let mut rows: Vec<Option<(usize, usize)>> = vec![None; levels];
        for row in order.clone() {
            if let Some(level) = level_of(cells, row) {
                rows[level].get_or_insert((0, row)).0 += 1;
            }
        }
        for level in (0..asked.len() / width).filter_map(|row| level_of(asked, row)) {
            rows[level] = None;
        }
        found.extend(rows.into_iter().flatten());
    }
    found.retain(|&(rows, _)| rows as f64 >= least_share * (cells.len() / width) as f64);
    found.sort_by_key(|&(rows, _)| Reverse(rows));
    found.into_iter().take(count).map(|(_, first)| first).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Value::{Level, Number};
    use crate::method::KnowledgeLevel;
    use crate::support::rng;

    #[test]
    fn extremes_lie_at_the_ends_of_a_column() {
        let rows = Vec::from_iter((0..200).map(|row| vec![Number(f64::from(row))]));
        let table = Table::new(&["x"], &rows).unwrap();
        let knowledge = TableKnowledge::new(KnowledgeLevel::Rows, table.clone());
        let found = extremes(&knowledge, &table, 20, &mut rng::seeded(0, "test")).unwrap();
        assert!(found.len() == 20 && found.iter().all(|row| !(20..180).contains(row)));
        assert!(found.contains(&0) && found.contains(&199));
    }

    #[test]
    fn the_commonest_level_that_was_never_asked_about_comes_first() {
        let names = Vec::from_iter((0..150).map(|level| format!("{level:03}")));
        let levels = (0..150).chain(0..150).chain([7, 7, 7, 9, 9, 5]);
        let table =
            Table::new(&["shop"], &Vec::from_iter(levels.map(|level| vec![Level(&names[level])]))).unwrap();
        let knowledge = TableKnowledge::new(KnowledgeLevel::Rows, table.clone());
        let cells = knowledge.schema().cells_of(&table).unwrap();
        assert_eq!(new_levels(&knowledge, &cells[7..8], &cells, 0..306, 10, 0.009), [9, 5]);
    }
}
