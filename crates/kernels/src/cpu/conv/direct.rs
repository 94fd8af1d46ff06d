//! Direct convolution: the product reads each pixel's patch straight from the padded image.
//! It suits a first layer, whose few channels would not pay for a transform, and any stride.

use super::Scheme;
use crate::cpu::buffer::Buffer;
use crate::cpu::product::{Left, Offsets, Right, Start, multiply};
use crate::cpu::transpose;
use crate::{Conv, Size, Sweep};

pub struct Direct {
    conv: Conv,
    padded: Size,
    /// Where a patch's values lie, from its corner, in the order of the weights.
    patch: Offsets,
    /// The corners of the patches of a full piece.
    corners: Offsets,
}

fn images_at_a_time(conv: Conv) -> usize {
    256usize.div_ceil(conv.output().area())
}

fn stride_and_padding(conv: Conv) -> (usize, usize) {
    let Sweep::Window { stride, padding } = conv.sweep else { panic!("only a window reads patches") };
    (stride, padding)
}

fn corners(conv: Conv, padded: Size, images: usize) -> Offsets {
    let output = conv.output();
    let stride = stride_and_padding(conv).0;
    let rows =
        (0..images).flat_map(|image| (0..output.height).map(move |row| image * padded.height + row * stride));
    Offsets::new(rows.flat_map(|row| {
        (0..output.width).map(move |column| (row * padded.width + column * stride) * padded.channels)
    }))
}

impl Direct {
    pub fn new(conv: Conv) -> Self {
        let Size { height, width, channels } = conv.input;
        let side = conv.kernel;
        let margins = 2 * stride_and_padding(conv).1;
        let padded = Size { height: height + margins, width: width + margins, channels };
        let offset =
            |channel: usize, tap: usize| (tap / side * padded.width + tap % side) * channels + channel;
        let patch = Offsets::new(
            (0..channels).flat_map(|channel| (0..side * side).map(move |tap| offset(channel, tap))),
        );
        Self { conv, padded, patch, corners: corners(conv, padded, images_at_a_time(conv)) }
    }

    fn patch_length(&self) -> usize {
        self.patch.as_slice().len()
    }

    /// Where each row of `images` images starts among the padded ones.
    fn row_starts(&self, images: usize) -> impl Iterator<Item = usize> {
        let padded = self.padded;
        let margin = stride_and_padding(self.conv).1;
        let height = self.conv.input.height;
        (0..images * height).map(move |row| {
            ((row / height * padded.height + row % height + margin) * padded.width + margin) * padded.channels
        })
    }

    fn pad(&self, x: &[f32]) -> Buffer {
        let images = x.len() / self.conv.input.values();
        let row_length = self.conv.input.width * self.padded.channels;
        let mut padded = Buffer::zeroed(images * self.padded.values());
        for (row, start) in x.chunks(row_length).zip(self.row_starts(images)) {
            padded[start..start + row_length].copy_from_slice(row);
        }
        padded
    }

    fn with_corners(&self, x: &[f32], work: impl FnOnce(&Offsets)) {
        match x.len() / self.conv.input.values() {
            images if images == self.images_at_a_time() => work(&self.corners),
            fewer => work(&corners(self.conv, self.padded, fewer)),
        }
    }
}

impl Scheme for Direct {
    type Weights = Right<'static>;

    fn images_at_a_time(&self) -> usize {
        images_at_a_time(self.conv)
    }

    fn forward_weights(&self, weight: &[f32]) -> Self::Weights {
        let rows = &Offsets::every(1, self.patch_length());
        let columns = &Offsets::every(self.patch_length(), self.conv.channels);
        Right::gathered(Left { values: weight, rows, columns })
    }

    fn forward(&self, weights: &Self::Weights, bias: &[f32], x: &[f32], y: &mut [f32]) {
        self.with_corners(x, |rows| {
            multiply(Left { values: &self.pad(x), rows, columns: &self.patch }, weights, Start::Bias(bias), y)
        });
    }

    fn backward_weights(&self, weight: &[f32]) -> Self::Weights {
        Right::packed_rows(weight, self.conv.channels, self.patch_length(), self.patch_length())
    }

    fn sums_length(&self) -> usize {
        self.patch_length() * self.conv.channels
    }

    fn backward(
        &self,
        x: &[f32],
        upstream: &[f32],
        of_x: Option<(&Self::Weights, &mut [f32])>,
        sums: Option<(Start, &mut [f32])>,
    ) {
        let channels = self.conv.channels;
        let images = x.len() / self.conv.input.values();
        let pixels = images * self.conv.output().area();
        self.with_corners(x, |corners| {
            if let Some((start, sums)) = sums {
                let patches = Left { values: &self.pad(x), rows: corners, columns: &self.patch };
                multiply(
                    patches.transposed(),
                    &Right::rows(upstream, pixels, channels, channels),
                    start,
                    sums,
                );
            }
            let Some((weights, of_x)) = of_x else { return };
            let mut of_patches = Buffer::dirty(pixels * self.patch_length());
            let upstream = Left {
                values: upstream,
                rows: &Offsets::every(channels, pixels),
                columns: &Offsets::every(1, channels),
            };
            multiply(upstream, weights, Start::Zero, &mut of_patches);

            let mut padded = Buffer::zeroed(images * self.padded.values());
            for (patch, &corner) in of_patches.chunks(self.patch_length()).zip(corners.as_slice()) {
                let from_corner = &mut padded[corner..];
                patch
                    .iter()
                    .zip(self.patch.as_slice())
                    .for_each(|(gradient, &at)| from_corner[at] += gradient);
            }
            for (row, start) in
                of_x.chunks_mut(self.conv.input.width * self.padded.channels).zip(self.row_starts(images))
            {
                row.copy_from_slice(&padded[start..start + row.len()]);
            }
        });
    }

    fn weight_gradient(&self, sums: &[f32]) -> Buffer {
        transpose::each(sums, self.patch_length(), self.conv.channels)
    }
}
