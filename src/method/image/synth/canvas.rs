//! What `collage` paints with: random fields, masks and warps. A picture spans −1 to 1 on both axes.

use rand::RngExt;
use rand_distr::StandardNormal;

use crate::data::Shape;
use crate::support::rng::Rng;

/// The middle of pixel `at`, on an axis of `side` pixels.
pub fn place(at: usize, side: usize) -> f32 {
    (2 * at + 1) as f32 / side as f32 - 1.0
}

pub fn logistic(value: f32) -> f32 {
    1.0 / (1.0 + (-value.clamp(-20.0, 20.0)).exp())
}

pub fn normal(rng: &mut Rng) -> f32 {
    rng.sample(StandardNormal)
}

/// Blends `over` into `under` through a mask of one channel.
pub fn lay(under: &mut [f32], over: &[f32], mask: &[f32]) {
    for (under, over) in under.chunks_mut(mask.len()).zip(over.chunks(mask.len())) {
        for ((under, over), share) in under.iter_mut().zip(over).zip(mask) {
            *under += share * (over - *under);
        }
    }
}

/// One channel of noise at every scale, with a mean of 0 and a deviation of 1.
/// A grid of side r is weighted by r to the power of minus `smoothness`, times a uniform draw.
pub fn field(shape: Shape, smoothness: f32, rng: &mut Rng) -> Vec<f32> {
    let longest = shape.height.max(shape.width);
    let weight = |side: usize, rng: &mut Rng| rng.random::<f32>() * (side as f32).powf(-smoothness);
    // The finest grid has the most draws, and uniform ones are the cheapest.
    let reach = weight(longest, rng) * 12f32.sqrt();
    let mut sum: Vec<f32> = (0..shape.area()).map(|_| reach * (rng.random::<f32>() - 0.5)).collect();
    for side in (1..).map(|power| 1 << power).take_while(|&side| side < longest) {
        let weight = weight(side, rng);
        let taps = |length: usize| (0..length).map(move |at| Tap::at(place(at, length), side));
        let across: Vec<Tap> = taps(shape.width).collect();
        let mut widened = Vec::new(); // [side, width]
        for _ in 0..side {
            let row: Vec<f32> = (0..side).map(|_| weight * normal(rng)).collect();
            widened.extend(across.iter().map(|tap| tap.read(|at| row[at])));
        }
        for (sum, tap) in sum.chunks_mut(shape.width).zip(taps(shape.height)) {
            let [low, high] = [tap.low, tap.high].map(|row| &widened[row * shape.width..]);
            for ((sum, low), high) in sum.iter_mut().zip(low).zip(high) {
                *sum += low + tap.share * (high - low);
            }
        }
    }
    let mean = sum.iter().sum::<f32>() / sum.len() as f32;
    let variance = sum.iter().map(|value| (value - mean).powi(2)).sum::<f32>() / sum.len() as f32;
    let scale = 1.0 / (variance.sqrt() + 1e-9);
    sum.iter().map(|value| (value - mean) * scale).collect()
}

/// The image, slightly shifted, turned and stretched. Its edges are drawn out where it leaves a gap.
pub fn warp(shape: Shape, image: &[u8], amount: f32, rng: &mut Rng) -> Vec<f32> {
    let mut change = [[0.0; 3]; 2];
    change.as_flattened_mut().fill_with(|| amount * normal(rng));
    affine(shape, image, change)
}

/// `change` says how far each pixel's source lies down and across, as multiples of its y, its x and 1.
fn affine(shape: Shape, image: &[u8], change: [[f32; 3]; 2]) -> Vec<f32> {
    let xs: Vec<f32> = (0..shape.width).map(|column| place(column, shape.width)).collect();
    let mut warped = vec![0.0; shape.values()];
    for row in 0..shape.height {
        let y = place(row, shape.height);
        for (column, &x) in xs.iter().enumerate() {
            let [down, across] = change.map(|[by_y, by_x, shift]| by_y * y + by_x * x + shift);
            let rows = Tap::at(y + down, shape.height);
            let columns = Tap::at(x + across, shape.width);
            for plane in (0..shape.channels).map(|channel| channel * shape.area()) {
                warped[plane + row * shape.width + column] =
                    rows.read(|row| columns.read(|at| f32::from(image[plane + row * shape.width + at])));
            }
        }
    }
    warped
}

/// The image from right to left.
pub fn mirrored<T: Copy>(shape: Shape, image: &[T]) -> Vec<T> {
    image.chunks(shape.width).flat_map(|row| row.iter().rev()).copied().collect()
}

/// How far each pixel lies from the line through `points`, which are given as down and across.
pub fn distances(shape: Shape, points: &[[f32; 2]]) -> Vec<f32> {
    let xs: Vec<f32> = (0..shape.width).map(|column| place(column, shape.width)).collect();
    let mut squares = vec![f32::MAX; shape.area()];
    for (&[from_y, from_x], &[to_y, to_x]) in points.iter().zip(&points[1..]) {
        let down = to_y - from_y;
        let across = to_x - from_x;
        let per_square = 1.0 / (down * down + across * across + 1e-9);
        for (row, squares) in squares.chunks_mut(shape.width).enumerate() {
            let y = place(row, shape.height) - from_y;
            for (square, x) in squares.iter_mut().zip(xs.iter().map(|x| x - from_x)) {
                let along = ((x * across + y * down) * per_square).clamp(0.0, 1.0);
                *square = square.min((x - along * across).powi(2) + (y - along * down).powi(2));
            }
        }
    }
    squares.into_iter().map(f32::sqrt).collect()
}

/// Moves each pixel of a grey image away from a blur of its neighbours, by `amount` times its distance.
pub fn sharpen(shape: Shape, image: &mut [u8], amount: f32) {
    let around = |at: usize, side: usize| [at.saturating_sub(1), at, at, (at + 1).min(side - 1)];
    let mut across = Vec::with_capacity(image.len());
    for row in image.chunks(shape.width) {
        let sum = |at| around(at, shape.width).iter().map(|&at| f32::from(row[at])).sum::<f32>();
        across.extend((0..shape.width).map(sum));
    }
    for (row, pixels) in image.chunks_mut(shape.width).enumerate() {
        let rows = around(row, shape.height);
        for (column, pixel) in pixels.iter_mut().enumerate() {
            let blurred = rows.iter().map(|row| across[row * shape.width + column]).sum::<f32>() / 16.0;
            *pixel = (f32::from(*pixel) + amount * (f32::from(*pixel) - blurred) + 0.5) as u8;
        }
    }
}

/// Spreads the pixels from black to `overshoot` times white, and clips them there.
pub fn stretch(image: &mut [u8], overshoot: f32) {
    let (low, high) =
        image.iter().fold((u8::MAX, 0), |(low, high), &pixel| (pixel.min(low), pixel.max(high)));
    let gain = overshoot * 255.0 / f32::from((high - low).max(1));
    for pixel in image.iter_mut() {
        *pixel = (f32::from(*pixel - low) * gain) as u8;
    }
}

/// The two pixels around a place, for linear interpolation.
struct Tap {
    low: usize,
    high: usize,
    /// The weight of `high`.
    share: f32,
}

impl Tap {
    fn at(place: f32, side: usize) -> Self {
        let at = (((place + 1.0) * side as f32 - 1.0) / 2.0).clamp(0.0, (side - 1) as f32);
        let low = at as u32;
        Self { low: low as usize, high: (low as usize + 1).min(side - 1), share: at - low as f32 }
    }

    fn read(&self, value: impl Fn(usize) -> f32) -> f32 {
        let low = value(self.low);
        low + self.share * (value(self.high) - low)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::rng;

    #[test]
    fn a_warp_reads_between_the_pixels_and_draws_out_the_edge() {
        let shape = Shape { channels: 2, height: 2, width: 4 };
        let image = [0, 10, 20, 30, 40, 50, 60, 70, 1, 1, 1, 1, 3, 3, 3, 3];
        // A pixel is 0.5 wide and 1 high.
        let across = affine(shape, &image, [[0.0; 3], [0.0, 0.0, 0.25]]);
        assert_eq!(across[..8], [5.0, 15.0, 25.0, 30.0, 45.0, 55.0, 65.0, 70.0]);
        let down = affine(shape, &image, [[0.0, 0.0, 0.5], [0.0; 3]]);
        assert_eq!(down[8..], [2.0, 2.0, 2.0, 2.0, 3.0, 3.0, 3.0, 3.0]);
        let mirrored = affine(shape, &image, [[0.0; 3], [0.0, -2.0, 0.0]]);
        assert_eq!(mirrored[..4], [30.0, 20.0, 10.0, 0.0]);
    }

    #[test]
    fn distance_is_to_the_nearest_point_of_any_segment() {
        // The pixels of the upper row lie at a height of −0.5, and at −0.75, −0.25, 0.25 and 0.75 across.
        let found = distances(
            Shape { channels: 1, height: 2, width: 4 },
            &[[-0.2, -0.35], [-0.2, 0.65], [-0.9, 0.65]],
        );
        assert!(
            found.iter().zip([0.5, 0.3, 0.3, 0.1]).all(|(found, expected)| (found - expected).abs() < 1e-6)
        );
    }

    #[test]
    fn sharpening_lifts_a_dot_and_darkens_its_neighbours() {
        let mut image = [100, 100, 100, 100, 164, 100, 100, 100, 100];
        sharpen(Shape { channels: 1, height: 3, width: 3 }, &mut image, 0.5);
        // The blur spreads the dot's 64 as 4, 8 and 16.
        assert_eq!(image, [98, 96, 98, 96, 188, 96, 98, 96, 98]);
    }

    #[test]
    fn stretching_reaches_black_and_clips_at_white() {
        let mut image = [100, 110, 140, 151];
        stretch(&mut image, 1.5);
        assert_eq!(image, [0, 75, 255, 255]);
    }

    #[test]
    fn a_field_is_standardised_and_smoothness_makes_neighbours_alike() {
        let (shape, rng) = (Shape { channels: 1, height: 20, width: 33 }, &mut rng::seeded(0, "test"));
        let mut likeness = |smoothness: f32| {
            let one = |_| {
                let field = field(shape, smoothness, rng);
                let power: f32 = field.iter().map(|value| value * value).sum();
                assert!(field.iter().sum::<f32>().abs() < 0.01 && (power / 660.0 - 1.0).abs() < 1e-3);
                field.windows(2).map(|pair| pair[0] * pair[1]).sum::<f32>() / power
            };
            (0..50).map(one).sum::<f32>() / 50.0
        };
        assert!(likeness(0.0) < 0.75 && likeness(2.0) > 0.85);
    }
}
