//! The terms of DiCE's loss that do not involve the model: proximity, diversity, and the penalty
//! that keeps each one-hot block summing to one.

use std::ops::Range;

use nalgebra::DMatrix;

use super::gradient::Options;

pub struct Objective<'a> {
    pub options: &'a Options,
    /// What a unit of change costs in each encoded column.
    pub weights: Vec<f32>,
    /// The encoded columns of each categorical one.
    pub blocks: Vec<Range<usize>>,
}

impl Objective<'_> {
    /// Returns the three terms for the counterfactuals `points`, of `[k, features]`, of the encoded row `own`,
    /// and adds their gradient to `gradient`.
    pub fn add(&self, own: &[f32], points: &[f32], gradient: &mut [f32]) -> f32 {
        let width = own.len();
        let proximity = self.options.proximity.0 as f32 / points.len() as f32;
        let penalty = self.options.penalty.0 as f32;
        let mut loss = 0.0;
        for (point, gradient) in points.chunks(width).zip(gradient.chunks_mut(width)) {
            loss += proximity * self.distance(point, own);
            self.add_distance_gradient(proximity, point, own, gradient);
            for block in &self.blocks {
                let excess = point[block.clone()].iter().sum::<f32>() - 1.0;
                loss += penalty * excess * excess;
                for sum in gradient[block.clone()].iter_mut() {
                    *sum += 2.0 * penalty * excess;
                }
            }
        }
        if points.len() > width { loss + self.add_diversity(points, gradient) } else { loss }
    }

    /// Diversity is the determinant of the points' similarities, which is largest when they lie far apart.
    fn add_diversity(&self, points: &[f32], gradient: &mut [f32]) -> f32 {
        let points: Vec<&[f32]> = points.chunks(self.weights.len()).collect();
        let mut similarity = DMatrix::from_diagonal_element(points.len(), points.len(), 1.0 + 1e-4);
        for (i, j) in (0..points.len()).flat_map(|i| (0..i).map(move |j| (i, j))) {
            similarity[(i, j)] = 1.0 / (1.0 + f64::from(self.distance(points[i], points[j])));
            similarity[(j, i)] = similarity[(i, j)];
        }
        let factors = similarity.clone().lu();
        let reward = self.options.diversity.0 * factors.determinant();
        if let Some(inverse) = factors.try_inverse() {
            for (i, gradient) in gradient.chunks_mut(self.weights.len()).enumerate() {
                for j in (0..points.len()).filter(|&j| j != i) {
                    let factor = 2.0 * reward * inverse[(i, j)] * similarity[(i, j)].powi(2);
                    self.add_distance_gradient(factor as f32, points[i], points[j], gradient);
                }
            }
        }
        -reward as f32
    }

    fn distance(&self, a: &[f32], b: &[f32]) -> f32 {
        // Sums side by side let the compiler use vector instructions.
        let (weights, last_weights) = self.weights.as_chunks::<8>();
        let (a, last_a) = a.as_chunks::<8>();
        let (b, last_b) = b.as_chunks::<8>();
        let mut sums = [0.0; 8];
        for ((weights, a), b) in weights.iter().zip(a).zip(b) {
            for at in 0..8 {
                sums[at] += weights[at] * (a[at] - b[at]).abs();
            }
        }
        let last = last_weights.iter().zip(last_a).zip(last_b).map(|((weight, a), b)| weight * (a - b).abs());
        last.chain(sums).sum()
    }

    /// Adds `factor` times the gradient of the distance with respect to `a`.
    fn add_distance_gradient(&self, factor: f32, a: &[f32], b: &[f32], gradient: &mut [f32]) {
        for (((sum, weight), a), b) in gradient.iter_mut().zip(&self.weights).zip(a).zip(b) {
            *sum += factor * weight * (f32::from(a > b) - f32::from(a < b));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, floats, pytorch};

    #[test]
    fn loss_and_gradient_match_pytorch() {
        let case = &pytorch()["dice"];
        let objective = Objective {
            options: &Options::default(),
            weights: floats(&case["weights"]),
            blocks: vec![2..5, 5..7],
        };
        let points = floats(&case["points"]);
        let mut gradient = vec![0.0; points.len()];
        let loss = objective.add(&floats(&case["own"]), &points, &mut gradient);
        assert_close(&[loss], &floats(&case["loss"]));
        assert_close(&gradient, &floats(&case["gradient"]));
    }
}
