//! Random changes that leave an image's class as it is.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::data::{Images, Shape};
use crate::support::rng::Rng;

/// The furthest shift, in pixels. This is the usual crop from an image padded by four.
const MAX_SHIFT: usize = 4;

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
    /// Draws one image's change: where each of its values comes from, or `None` for black.
    pub fn sources(self, shape: Shape, rng: &mut Rng) -> Vec<Option<usize>> {
        let rows = self.shifted_axis(shape.height, rng);
        let mut columns = self.shifted_axis(shape.width, rng);
        if matches!(self, Self::Flip | Self::ShiftFlip) && rng.random() {
            columns.reverse();
        }
        let mut sources = Vec::with_capacity(shape.values()); // [channels, height, width]
        for channel in 0..shape.channels {
            for &row in &rows {
                let row_start = row.map(|row| (channel * shape.height + row) * shape.width);
                sources.extend(columns.iter().map(|&column| Some(row_start? + column?)));
            }
        }
        sources
    }

    /// Draws a shift, and gives the source of each position along an axis, or `None` beyond the edge.
    fn shifted_axis(self, length: usize, rng: &mut Rng) -> Vec<Option<usize>> {
        let shifts = matches!(self, Self::Shift | Self::ShiftFlip);
        let crop_start = if shifts { rng.random_range(0..=2 * MAX_SHIFT) } else { MAX_SHIFT };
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
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::support::rng;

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
