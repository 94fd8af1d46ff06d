//! Transformed tiles, and their products.
//!
//! Transforms write tile by tile and products write point by point, so that each thread's part is in
//! one piece. In both, a spare line keeps the steps off powers of two, which would meet in one cache set.

use rayon::prelude::*;

use super::transform::SIDE;
use crate::cpu::buffer::{Buffer, LINE};
use crate::cpu::product::{Left, Offsets, Right, Start, multiply};

pub const POINTS: usize = SIDE * SIDE;
/// Below this many multiplications, one piece's products are not worth sharing among threads.
const WORTH_SHARING: usize = 20_000_000;

/// Ordered by tile, point and channel.
pub struct Points {
    pub values: Buffer,
    tiles: usize,
    channels: usize,
}

impl Points {
    pub fn dirty(tiles: usize, channels: usize) -> Self {
        Self { values: Buffer::dirty(tiles * Self::tile_step(channels)), tiles, channels }
    }

    pub fn tile_step(channels: usize) -> usize {
        POINTS * channels + LINE
    }

    /// The length of products, which are ordered by point, tile and channel.
    pub fn products_length(tiles: usize, channels: usize) -> usize {
        POINTS * (tiles * channels + LINE)
    }

    pub fn times(&self, weights: &Points) -> Buffer {
        let mut products = Buffer::dirty(Self::products_length(self.tiles, weights.channels));
        self.multiply(false, weights, Start::Zero, &mut products);
        products
    }

    /// At each point, multiplies the matrix of tiles by channels, or its transpose, by that of `right`.
    pub fn multiply(&self, transposed: bool, right: &Points, start: Start, products: &mut [f32]) {
        let rows = &Offsets::every(Self::tile_step(self.channels), self.tiles);
        let columns = &Offsets::every(1, self.channels);
        let step = products.len() / POINTS;
        let is_large = self.tiles * self.channels * right.channels * POINTS >= WORTH_SHARING;
        let tasks = products.par_chunks_mut(step).enumerate().with_min_len(if is_large { 1 } else { POINTS });
        tasks.for_each(|(point, products)| {
            let left = Left { values: &self.values[point * self.channels..], rows, columns };
            let right = Right::rows(
                &right.values[point * right.channels..],
                right.tiles,
                right.channels,
                Self::tile_step(right.channels),
            );
            multiply(
                if transposed { left.transposed() } else { left },
                &right,
                start,
                &mut products[..step - LINE],
            );
        });
    }
}
