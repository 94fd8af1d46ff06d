//! A first layer that whitens an image's patches, as in Keller Jordan's airbench.
//!
//! Neighbouring pixels are much alike, so a network spends its first steps learning to tell their small
//! differences. Filters that give every difference the same size spare it that.

use nalgebra::{DMatrix, DVector};

use crate::data::Images;

/// The side of a patch.
pub const PATCH: usize = 2;
/// This many images, from all over the set, give the patches.
const IMAGES: usize = 2000;
/// Added to each variance, so that a direction in which the patches hardly vary is not blown up.
const LEAST_VARIANCE: f64 = 1e-4;

/// The weights and biases of a convolution. Each filter comes again with the other sign, so that ReLU loses nothing.
pub fn filters(images: &Images) -> [Vec<f32>; 2] {
    let (mean, covariance) = patch_moments(images);
    let directions = covariance.symmetric_eigen();
    let mut weights = Vec::new();
    let mut biases = Vec::new();
    for sign in [1.0, -1.0] {
        for (direction, variance) in directions.eigenvectors.column_iter().zip(&directions.eigenvalues) {
            let filter = direction * sign / (variance.max(0.0) + LEAST_VARIANCE).sqrt();
            weights.extend(filter.iter().map(|&weight| weight as f32));
            biases.push(-filter.dot(&mean) as f32);
        }
    }
    [weights, biases]
}

/// The mean and the covariance of the patches, which are ordered by channel, row and column.
fn patch_moments(images: &Images) -> (DVector<f64>, DMatrix<f64>) {
    let shape = images.shape;
    let offset = |at: usize| at / PATCH.pow(2) * shape.area() + at / PATCH % PATCH * shape.width + at % PATCH;
    let length = shape.channels * PATCH.pow(2);
    let rows = 0..=shape.height - PATCH;
    let corners: Vec<usize> = rows
        .flat_map(|row| (0..=shape.width - PATCH).map(move |column| row * shape.width + column))
        .collect();

    let mut sum = DVector::zeros(length);
    let mut products = DMatrix::zeros(length, length);
    let mut count = 0.0;
    for position in (0..images.len()).step_by(images.len().div_ceil(IMAGES)) {
        let pixels = images.pick([position]).encode();
        let patches = DMatrix::from_fn(length, corners.len(), |at, patch| {
            f64::from(pixels[corners[patch] + offset(at)])
        });
        sum += patches.column_sum();
        products += &patches * patches.transpose();
        count += corners.len() as f64;
    }
    let mean = sum / count;
    let covariance = products / count - &mean * mean.transpose();
    (mean, covariance)
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::data::Shape;
    use crate::model::features::pixels;
    use crate::model::nn::tensor;
    use crate::model::{Filter, Layer, Network};
    use crate::support::rng;

    #[test]
    fn the_filters_give_outputs_that_are_centred_uncorrelated_and_of_one_size() {
        let (shape, rng) = (Shape { channels: 2, height: 3, width: 4 }, &mut rng::seeded(0, "test"));
        let mut bytes = Vec::new();
        for _ in 0..500 {
            let brightness = rng.random_range(0..150);
            bytes.extend((0..shape.values()).map(|_| brightness + rng.random_range(0..60u8)));
        }
        let images = Images::new(shape, bytes);
        let conv = Layer::Conv(Filter { padding: 0, ..Filter::same(16, PATCH) });
        let network = Network::with_values(shape, &[conv], &filters(&images).concat());
        // [images, 16 filters, 6 places]
        let outputs = tensor::values(network.eval(pixels::to_tensor(&images)));
        let of = |filter: usize| outputs.chunks(6).skip(filter).step_by(16).flatten();
        for one in 0..8 {
            assert!(of(one).sum::<f32>().abs() / 3000.0 < 1e-3);
            assert!(of(one).zip(of(one + 8)).all(|(plus, minus)| plus == &-minus));
            for other in 0..8 {
                let covariance = of(one).zip(of(other)).map(|(a, b)| a * b).sum::<f32>() / 3000.0;
                assert!((covariance - f32::from(one == other)).abs() < 0.01, "{one}, {other}: {covariance}");
            }
        }
    }
}
