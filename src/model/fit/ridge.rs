//! Kernel ridge regression, and its answers with each row left out, which need no further fit.

use mimetry_kernels::{add_scaled, dot};

use crate::Result;
use crate::support::cancel;

/// The Cholesky factor of a kernel with its penalties. It is in 32 bits and on our kernels, because a search
/// among penalties factors dozens of matrices of a million values.
pub struct Ridge {
    /// The lower triangle, row by row.
    rows: Vec<Vec<f32>>,
}

impl Ridge {
    /// `kernel` is `[rows, rows]`. Each of `penalties` is above zero, and is added to its row's own entry.
    pub fn new(kernel: &[f32], penalties: &[f32]) -> Result<Self> {
        let mut rows: Vec<Vec<f32>> = Vec::with_capacity(penalties.len());
        for (own, (entries, &penalty)) in kernel.chunks(penalties.len()).zip(penalties).enumerate() {
            cancel::check()?;
            let mut row = Vec::with_capacity(own + 1);
            for (other, earlier) in rows.iter().enumerate() {
                row.push((entries[other] - dot(&row, &earlier[..other])) / earlier[other]);
            }
            // Only rounding can take the first part below zero.
            row.push(((entries[own] - dot(&row, &row)).max(0.0) + penalty).sqrt());
            rows.push(row);
        }
        Ok(Self { rows })
    }

    /// The coefficient of each row, for one output with these `targets`.
    pub fn solve(&self, targets: &[f32]) -> Vec<f32> {
        let mut values = Vec::with_capacity(targets.len());
        for (own, row) in self.rows.iter().enumerate() {
            values.push((targets[own] - dot(&values, &row[..own])) / row[own]);
        }
        for (own, row) in self.rows.iter().enumerate().rev() {
            let coefficient = values[own] / row[own];
            values[own] = coefficient;
            add_scaled(&mut values[..own], -coefficient, row);
        }
        values
    }

    /// The diagonal of the inverse. A row's coefficient divided by its entry is the error made without that row.
    pub fn inverse_diagonal(&self) -> Vec<f32> {
        let mut diagonal = vec![0.0; self.rows.len()];
        let mut inverse: Vec<Vec<f32>> = Vec::with_capacity(self.rows.len());
        for (own, row) in self.rows.iter().enumerate() {
            let mut inverse_row = vec![0.0; own + 1];
            inverse_row[own] = row[own].recip();
            for (entry, earlier) in row.iter().zip(&inverse) {
                add_scaled(&mut inverse_row, -entry / row[own], earlier);
            }
            diagonal.iter_mut().zip(&inverse_row).for_each(|(sum, entry)| *sum += entry * entry);
            inverse.push(inverse_row);
        }
        diagonal
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::{DMatrix, DVector};
    use rand::RngExt;

    use super::*;
    use crate::support::rng;

    #[test]
    fn coefficients_and_left_out_errors_are_those_of_solving_each_system_anew() {
        let rng = &mut rng::seeded(0, "test");
        let points = DMatrix::from_fn(40, 7, |_, _| rng.random_range(-1.0..1.0f32));
        let targets = DVector::from_fn(40, |_, _| rng.random_range(-1.0..1.0f32));
        let penalties = DVector::from_fn(40, |row, _| 0.1 + 0.01 * row as f32);
        let kernel = &points * points.transpose();
        let system = &kernel + DMatrix::from_diagonal(&penalties);

        let ridge = Ridge::new(kernel.as_slice(), penalties.as_slice()).unwrap();
        let (coefficients, diagonal) = (ridge.solve(targets.as_slice()), ridge.inverse_diagonal());
        let expected = system.clone().lu().solve(&targets).unwrap();
        for row in 0..40 {
            let others = system.clone().remove_row(row).remove_column(row);
            let without = others.lu().solve(&targets.clone().remove_row(row)).unwrap();
            let error = targets[row] - kernel.column(row).remove_row(row).dot(&without);
            assert!((coefficients[row] - expected[row]).abs() < 1e-3, "{row}");
            assert!((coefficients[row] / diagonal[row] - error).abs() < 1e-3, "{row}");
        }
    }
}
