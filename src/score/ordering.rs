//! Whether labels that are numbers behave as quantities: the rows that get 7 then resemble those that get 8.

use mimetry_kernels::{add_scaled, dot};

use crate::Result;
use crate::data::Table;
use crate::model::{ViewName, Views};
use crate::support::numbers::mean_and_deviation;

/// Bounds the rows that are looked at.
const MOST_CELLS: usize = 2_000_000;

/// How much more alike the mean rows of neighbouring classes are than those of any two, in standard deviations of
/// what another numbering would give. `labels` are positions among so many `classes`, in their numeric order.
pub fn z_of_order(table: &Table, labels: &[usize], classes: usize) -> Result<f64> {
    let table = table.pick(0..table.len().min(MOST_CELLS / table.width()));
    let schema = table.model_schema();
    if schema.columns.is_empty() {
        return Ok(0.0);
    }
    let cells = schema.cells_of(&table)?;
    let view = Views::new(schema, table.clone()).get(ViewName::Rank, &cells);
    let (encoded, features) = (view.encode(&cells), view.width());

    let mut mean = vec![0.0; features];
    let mut sums = vec![(vec![0.0; features], 0.0f32); classes];
    for (row, &label) in encoded.chunks(features).zip(labels) {
        add_scaled(&mut mean, 1.0 / table.len() as f32, row);
        add_scaled(&mut sums[label].0, 1.0, row);
        sums[label].1 += 1.0;
    }
    // Each class's direction from the mean row, at length 1.
    let mut directions = Vec::new();
    for (mut sum, count) in sums {
        add_scaled(&mut sum, -count, &mean);
        let length = dot(&sum, &sum).sqrt().max(f32::MIN_POSITIVE);
        directions.push(sum.into_iter().map(|value| value / length).collect::<Vec<f32>>());
    }
    let likeness = |one: usize, other: usize| f64::from(dot(&directions[one], &directions[other]));
    let of_any: Vec<f64> = (0..classes)
        .flat_map(|one| (0..one).map(move |other| (one, other)))
        .map(|(a, b)| likeness(a, b))
        .collect();
    let (usual, deviation) = mean_and_deviation(&of_any);
    let excess: f64 = (1..classes).map(|class| likeness(class, class - 1) - usual).sum();
    Ok(excess / (deviation * (classes as f64 - 1.0).sqrt()))
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rand::seq::SliceRandom;

    use super::*;
    use crate::data::Value::Number;
    use crate::support::rng;

    #[test]
    fn a_rounded_sum_is_in_order_and_the_same_classes_renumbered_are_not() {
        let rng = &mut rng::seeded(0, "test");
        let rows: Vec<[f64; 2]> = (0..1000).map(|_| rng.random()).collect();
        let table =
            Table::new(&["a", "b"], &Vec::from_iter(rows.iter().map(|row| row.map(Number).into()))).unwrap();
        let z = |numbering: &[usize]| {
            let labels = Vec::from_iter(rows.iter().map(|[a, b]| numbering[(15.0 * (a + b)) as usize]));
            z_of_order(&table, &labels, 30).unwrap()
        };
        let mut numbering = Vec::from_iter(0..30);
        assert!(z(&numbering) > 4.0);
        for _ in 0..20 {
            numbering.shuffle(rng);
            assert!(z(&numbering) < 3.0);
        }
    }
}
