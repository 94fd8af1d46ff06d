//! Cutting images into tiles and transforming them, and the transpose of that.

use std::marker::PhantomData;

use pulp::Simd;
use rayon::prelude::*;

use super::points::{POINTS, Points};
use super::transform::{SIDE, Transform, from_points, to_points};
use crate::Size;
use crate::cpu::TASK_VALUES;
use crate::cpu::simd::{Isa, Vector, unrolled, vectorised};

/// The place of a pixel beyond the edge, which reads as zero and is never written.
const OUTSIDE: usize = usize::MAX;

/// Tiles of `N` × `N` pixels that cover an image.
pub struct Tiling<T, const N: usize> {
    image: Size,
    /// Where each pixel of each tile lies in the image.
    tiles: Vec<[[usize; N]; N]>,
    transform: PhantomData<T>,
}

impl<T: Transform<N>, const N: usize> Tiling<T, N> {
    /// Tiles lie `stride` apart over `output`, and the first starts `margin` beyond the top left corner.
    pub fn new(image: Size, output: Size, stride: usize, margin: usize) -> Self {
        let place = |row: usize, column: usize| match (row.wrapping_sub(margin), column.wrapping_sub(margin))
        {
            (row, column) if row < image.height && column < image.width => {
                (row * image.width + column) * image.channels
            }
            _ => OUTSIDE,
        };
        let tile = |top, left| {
            std::array::from_fn(|row| std::array::from_fn(|column| place(top + row, left + column)))
        };
        let tops = (0..output.height).step_by(stride);
        let tiles =
            tops.flat_map(|top| (0..output.width).step_by(stride).map(move |left| tile(top, left))).collect();
        Self { image, tiles, transform: PhantomData }
    }

    pub fn count(&self) -> usize {
        self.tiles.len()
    }

    pub fn to_points(&self, images: &[f32]) -> Points {
        let length = self.image.values();
        let channels = self.image.channels;
        let mut points = Points::dirty(images.len() / length * self.count(), channels);
        let tasks = points
            .values
            .par_chunks_mut(self.count() * Points::tile_step(channels))
            .zip(images.par_chunks(length));
        tasks.with_min_len(TASK_VALUES.div_ceil(length)).for_each(|(points, image)| {
            vectorised!(Isa::dividing(channels), |simd| self.read(simd, image, points));
        });
        points
    }

    /// Sets `images` to the bias, or to zero, plus the tiles that `products` transform to.
    pub fn to_images(&self, products: &[f32], bias: Option<&[f32]>, images: &mut [f32]) {
        let length = self.image.values();
        let channels = self.image.channels;
        let tasks = images.par_chunks_mut(length).enumerate();
        tasks.with_min_len(TASK_VALUES.div_ceil(length)).for_each(|(index, image)| {
            let own = &products[index * self.count() * channels..];
            vectorised!(Isa::dividing(channels), |simd| {
                fill(simd, image, bias);
                self.add(simd, own, products.len() / POINTS, image);
            });
        });
    }

    #[inline(always)]
    fn read<S: Simd>(&self, simd: S, image: &[f32], points: &mut [f32]) {
        let channels = self.image.channels;
        let zero = Vector::splat(simd, 0.0);
        for (tile, points) in self.tiles.iter().zip(points.chunks_mut(Points::tile_step(channels))) {
            for channel in (0..channels).step_by(S::F32_LANES) {
                let mut columns = [[zero; N]; SIDE];
                unrolled!(for row in 0..N {
                    let mut values = [zero; N];
                    unrolled!(for column in 0..N {
                        if tile[row][column] != OUTSIDE {
                            values[column] = Vector::load(simd, image, tile[row][column] + channel);
                        }
                    });
                    let transformed = to_points::<S, T, N>(simd, values);
                    unrolled!(for column in 0..SIDE {
                        columns[column][row] = transformed[column];
                    });
                });
                for (column, values) in columns.iter().enumerate() {
                    let transformed = to_points::<S, T, N>(simd, *values);
                    unrolled!(for row in 0..SIDE {
                        transformed[row].store(points, (column * SIDE + row) * channels + channel);
                    });
                }
            }
        }
    }

    #[inline(always)]
    fn add<S: Simd>(&self, simd: S, products: &[f32], point_step: usize, image: &mut [f32]) {
        let channels = self.image.channels;
        let zero = Vector::splat(simd, 0.0);
        for (index, tile) in self.tiles.iter().enumerate() {
            for channel in (0..channels).step_by(S::F32_LANES) {
                let mut rows = [[zero; SIDE]; N];
                for (column, products) in products.chunks(SIDE * point_step).enumerate() {
                    let mut points = [zero; SIDE];
                    let first = index * channels + channel;
                    unrolled!(for row in 0..SIDE {
                        points[row] = Vector::load(simd, products, first + row * point_step);
                    });
                    let transformed = from_points::<S, T, N>(simd, points);
                    unrolled!(for row in 0..N {
                        rows[row][column] = transformed[row];
                    });
                }
                for (row, places) in tile.iter().enumerate() {
                    let values = from_points::<S, T, N>(simd, rows[row]);
                    unrolled!(for column in 0..N {
                        if places[column] != OUTSIDE {
                            values[column].add_to(image, places[column] + channel);
                        }
                    });
                }
            }
        }
    }
}

#[inline(always)]
fn fill<S: Simd>(simd: S, image: &mut [f32], bias: Option<&[f32]>) {
    let Some(bias) = bias else { return image.fill(0.0) };
    for pixel in image.chunks_exact_mut(bias.len()) {
        for channel in (0..bias.len()).step_by(S::F32_LANES) {
            Vector::load(simd, bias, channel).store(pixel, channel);
        }
    }
}
