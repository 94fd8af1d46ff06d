//! Images that stay on a GPU, so that a store sends each of them only once.

use burn::tensor::{Device, Int, Tensor};

use crate::model::nn::transfer;

/// A byte is no type on some GPUs, so pixels are packed into integers.
const PIXELS_A_WORD: usize = 4;

/// Images of one size, numbered as they were added.
pub struct Shelf {
    /// Each is `[images, words]`, and all but the last are full.
    pages: Vec<Tensor<2, Int>>,
    images_a_page: usize,
    pixels: usize,
    device: Device,
}

impl Shelf {
    pub fn new(pixels: usize, device: &Device) -> Self {
        let images_a_page = transfer::MOST_VALUES / pixels.div_ceil(PIXELS_A_WORD);
        Self { pages: Vec::new(), images_a_page, pixels, device: device.clone() }
    }

    pub fn len(&self) -> usize {
        self.pages.iter().map(|page| page.dims()[0]).sum()
    }

    pub fn add(&mut self, mut images: &[&[u8]]) {
        while !images.is_empty() {
            let room = self.images_a_page - self.len() % self.images_a_page;
            let (some, rest) = images.split_at(room.min(images.len()));
            let words = some.iter().flat_map(|image| image.chunks(PIXELS_A_WORD)).map(packed).collect();
            let added = transfer::integers(words, &self.device).reshape([some.len() as i64, -1]);
            match self.pages.last_mut() {
                Some(page) if room < self.images_a_page => *page = Tensor::cat(vec![page.clone(), added], 0),
                _ => self.pages.push(added),
            }
            images = rest;
        }
    }

    /// The images with these `numbers`, as `[numbers, pixels]` from −1 to 1.
    pub fn take(&self, numbers: &[usize]) -> Tensor<2> {
        // Each page gives its images at once, and they are then put back in the order that was asked for.
        let mut sorted = numbers.to_vec();
        sorted.sort_unstable();
        let rows = sorted.iter().map(|number| number % self.images_a_page);
        let order = numbers.iter().map(|&number| sorted.partition_point(|&other| other < number));
        let positions = transfer::integers(rows.chain(order).map(|at| at as i32).collect(), &self.device);

        let mut by_page = Vec::new();
        let mut done = 0;
        for of_a_page in sorted.chunk_by(|a, b| a / self.images_a_page == b / self.images_a_page) {
            let page = self.pages[of_a_page[0] / self.images_a_page].clone();
            by_page.push(page.select(0, positions.clone().narrow(0, done, of_a_page.len())));
            done += of_a_page.len();
        }
        let words = Tensor::cat(by_page, 0).select(0, positions.narrow(0, done, numbers.len()));
        unpacked(words).narrow(1, 0, self.pixels).float() / 127.5 - 1.0
    }
}

fn packed(pixels: &[u8]) -> i32 {
    let mut bytes = [0; PIXELS_A_WORD];
    bytes[..pixels.len()].copy_from_slice(pixels);
    i32::from_le_bytes(bytes)
}

/// From `[images, words]` to `[images, pixels]`.
fn unpacked(words: Tensor<2, Int>) -> Tensor<2, Int> {
    let bytes =
        [0, 8, 16, 24].map(|shift| words.clone().bitwise_right_shift_scalar(shift).bitwise_and_scalar(255));
    Tensor::stack::<3>(bytes.to_vec(), 2).flatten(1, 2)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::nn::tensor;

    proptest! {
        #![proptest_config(crate::testing::seeded_cases(50))]

        #[test]
        fn images_come_back_as_they_were_added_in_any_order_and_from_any_page(
            images in prop::collection::vec(any::<[u8; 7]>(), 1..30),
            at_a_time in 1..9usize,
            wanted in prop::collection::vec(any::<prop::sample::Index>(), 1..40),
        ) {
            let mut shelf = Shelf { images_a_page: 4, ..Shelf::new(7, &Device::flex()) };
            for some in images.chunks(at_a_time) {
                shelf.add(&Vec::from_iter(some.iter().map(|image| &image[..])));
            }
            let numbers: Vec<usize> = wanted.iter().map(|index| index.index(images.len())).collect();
            let expected = numbers.iter().flat_map(|&number| images[number]).map(|byte| f32::from(byte) / 127.5 - 1.0);
            prop_assert_eq!(tensor::values(shelf.take(&numbers)), expected.collect::<Vec<_>>());
        }
    }
}
