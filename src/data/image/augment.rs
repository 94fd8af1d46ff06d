//! Random changes that leave an image's class as it is.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::data::{Images, Shape};
use crate::support::rng::Rng;

/// The furthest shift, in pixels. This is the usual crop from an image padded by four.
const MAX_SHIFT: usize = 4;
/// That of a training too short to gain from more.
const GENTLE_SHIFT: i32 = 2;

/// A flip is from left to right, half the time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Augment {
    #[default]
    None,
    Flip,
    Shift,
    ShiftFlip,
}

impl Augment {
    fn flips(self) -> bool {
        matches!(self, Self::Flip | Self::ShiftFlip)
    }

    fn shifts(self) -> bool {
        matches!(self, Self::Shift | Self::ShiftFlip)
    }

    /// Draws one image's change: where each of its values comes from, or `None` for black.
    fn sources(self, shape: Shape, rng: &mut Rng) -> Vec<Option<usize>> {
        let (row_starts, columns) = self.row_starts_and_columns(shape, rng);
        let mut sources = Vec::with_capacity(shape.values()); // [channels, height, width]
        for row_start in row_starts {
            sources.extend(columns.iter().map(|&column| Some(row_start? + column?)));
        }
        sources
    }

    /// The two terms of each source: one for each row of each channel, and one for each column.
    pub fn row_starts_and_columns(
        self,
        shape: Shape,
        rng: &mut Rng,
    ) -> (Vec<Option<usize>>, Vec<Option<usize>>) {
        let rows = self.shifted_axis(shape.height, rng);
        let mut columns = self.shifted_axis(shape.width, rng);
        if self.flips() && rng.random() {
            columns.reverse();
        }
        let mut row_starts = Vec::new();
        for channel in 0..shape.channels {
            row_starts
                .extend(rows.iter().map(|row| row.map(|row| (channel * shape.height + row) * shape.width)));
        }
        (row_starts, columns)
    }

    /// Draws a shift, and gives the source of each position along an axis, or `None` beyond the edge.
    fn shifted_axis(self, length: usize, rng: &mut Rng) -> Vec<Option<usize>> {
        let crop_start = if self.shifts() { rng.random_range(0..=2 * MAX_SHIFT) } else { MAX_SHIFT };
        let source = |position: usize| (position + crop_start).checked_sub(MAX_SHIFT);
        (0..length).map(|position| source(position).filter(|&source| source < length)).collect()
    }

    pub fn apply(self, images: Images, rng: &mut Rng) -> Images {
        if self == Self::None {
            return images;
        }
        let mut bytes = Vec::with_capacity(images.len() * images.shape.values());
        for image in images.bytes().chunks(images.shape.values()) {
            let sources = self.sources(images.shape, rng);
            bytes.extend(sources.into_iter().map(|source| source.map_or(0, |position| image[position])));
        }
        Images::new(images.shape, bytes)
    }

    /// Shifts half as far, and draws out the edge. `flipped` says which images to flip, if any are to be.
    pub fn apply_gently(self, images: Images, flipped: impl Iterator<Item = bool>, rng: &mut Rng) -> Images {
        let shape = images.shape;
        let mut axis = |length: usize| -> Vec<usize> {
            let shift = if self.shifts() { rng.random_range(-GENTLE_SHIFT..=GENTLE_SHIFT) } else { 0 };
            (0..length)
                .map(|position| position.saturating_add_signed(shift as isize).min(length - 1))
                .collect()
        };
        let mut bytes = Vec::with_capacity(images.len() * shape.values());
        for (image, is_flipped) in images.bytes().chunks(shape.values()).zip(flipped) {
            let (rows, mut columns) = (axis(shape.height), axis(shape.width));
            if self.flips() && is_flipped {
                columns.reverse();
            }
            for channel in image.chunks(shape.area()) {
                for row in &rows {
                    bytes.extend(columns.iter().map(|column| channel[row * shape.width + column]));
                }
            }
        }
        Images::new(shape, bytes)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::support::rng;

    #[test]
    fn a_gentle_change_flips_as_told_and_shifts_by_two_at_most() {
        let (shape, rng) = (Shape { channels: 1, height: 1, width: 5 }, &mut rng::seeded(0, "test"));
        let rows = Images::new(shape, [1, 2, 3, 4, 5].repeat(100));
        let mut changed = |augment: Augment, flipped: bool| -> BTreeSet<Vec<u8>> {
            let images = augment.apply_gently(rows.clone(), std::iter::repeat(flipped), rng);
            images.bytes().chunks(5).map(Vec::from).collect()
        };
        assert_eq!(changed(Augment::None, true), [vec![1, 2, 3, 4, 5]].into());
        assert_eq!(changed(Augment::Flip, true), [vec![5, 4, 3, 2, 1]].into());
        let shifted = [[1, 1, 1, 2, 3], [1, 1, 2, 3, 4], [1, 2, 3, 4, 5], [2, 3, 4, 5, 5], [3, 4, 5, 5, 5]];
        assert_eq!(changed(Augment::ShiftFlip, false), shifted.map(Vec::from).into());
    }

    #[test]
    fn a_dot_goes_everywhere_that_it_can_in_all_channels_alike() {
        let (shape, rng) = (Shape { channels: 2, height: 11, width: 30 }, &mut rng::seeded(0, "test"));
        let dot =
            Images::new(shape, (0..shape.values()).map(|at| u8::from(at % 330 == 5 * 30 + 6)).collect());
        let mut places = |augment: Augment| -> BTreeSet<(usize, usize)> {
            let place = |_| {
                let bytes = augment.apply(dot.clone(), rng).bytes().into_owned();
                assert_eq!(bytes[..330], bytes[330..]);
                bytes.iter().position(|&byte| byte == 1).map(|at| (at / 30, at % 30)).unwrap()
            };
            (0..2000).map(place).collect()
        };
        let around =
            |column: usize| (1..=9).flat_map(move |row| (column - 4..=column + 4).map(move |at| (row, at)));
        assert_eq!(places(Augment::Flip), BTreeSet::from([(5, 6), (5, 23)]));
        assert_eq!(places(Augment::Shift), around(6).collect());
        assert_eq!(places(Augment::ShiftFlip), around(6).chain(around(23)).collect());
    }
}
