//! Moving tensors to a GPU, and counting each upload and each wait for a result.
//!
//! A GPU runs ahead of the program only while it need not report back, and every upload has a fixed cost. So a
//! round sends what it can in one piece. On the CPU nothing moves, and nothing is counted.

use std::cell::Cell;
use std::ops::Sub;

use burn::tensor::{DType, Device, Int, Tensor, TensorData};

/// The most values in one upload, which is half of what the smallest GPUs can bind at once.
pub const MOST_VALUES: usize = 16 << 20;

thread_local!(static COUNTS: Cell<Counts> = const { Cell::new(Counts { waits: 0, uploads: 0 }) });

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub waits: usize,
    pub uploads: usize,
}

impl Counts {
    /// Of all the threads of the current pool, which belongs to one trial.
    pub fn so_far(device: &Device) -> Self {
        if !is_gpu(device) {
            return Self::default();
        }
        let each = rayon::broadcast(|_| COUNTS.get());
        Self {
            waits: each.iter().map(|counts| counts.waits).sum(),
            uploads: each.iter().map(|counts| counts.uploads).sum(),
        }
    }

    pub fn max(self, other: Self) -> Self {
        Self { waits: self.waits.max(other.waits), uploads: self.uploads.max(other.uploads) }
    }
}

impl Sub for Counts {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self { waits: self.waits - earlier.waits, uploads: self.uploads - earlier.uploads }
    }
}

pub(super) fn count_a_wait(device: &Device) {
    let counts = COUNTS.get();
    COUNTS.set(Counts { waits: counts.waits + usize::from(is_gpu(device)), ..counts });
}

fn count_an_upload(device: &Device) {
    let counts = COUNTS.get();
    COUNTS.set(Counts { uploads: counts.uploads + usize::from(is_gpu(device)), ..counts });
}

pub fn is_gpu(device: &Device) -> bool {
    *device != Device::flex()
}

pub fn on<const D: usize>(tensor: Tensor<D>, device: &Device) -> Tensor<D> {
    if tensor.device() == *device {
        return tensor;
    }
    count_an_upload(device);
    tensor.to_device(&device.clone().without_autodiff())
}

/// Moves `tensor` to the device of `other`.
pub fn beside<const D: usize, const E: usize>(tensor: Tensor<D>, other: &Tensor<E>) -> Tensor<D> {
    on(tensor, &other.device())
}

/// Moves those of `tensors` that are not on `device` yet, in as few uploads as their size allows.
pub fn upload<'a, const D: usize>(tensors: impl IntoIterator<Item = &'a mut Tensor<D>>, device: &Device) {
    let absent = tensors.into_iter().filter(|tensor| tensor.device() != *device);
    for piece in pieces(absent, |tensor| tensor.shape().num_elements(), MOST_VALUES) {
        let flat: Vec<Tensor<1>> = piece.iter().map(|tensor| (*tensor).clone().reshape([-1])).collect();
        let lengths = flat.iter().map(|tensor| tensor.dims()[0]).collect();
        let parts = on(Tensor::cat(flat, 0), device).split_with_sizes(lengths, 0);
        for (tensor, part) in piece.into_iter().zip(parts) {
            *tensor = part.reshape(tensor.dims());
        }
    }
}

/// Groups `items` in order, as they are needed. A group's sizes add up to at most `limit`, unless it has one item.
pub fn pieces<T>(
    items: impl IntoIterator<Item = T>,
    size: impl Fn(&T) -> usize,
    limit: usize,
) -> impl Iterator<Item = Vec<T>> {
    let mut items = items.into_iter().peekable();
    std::iter::from_fn(move || {
        let mut piece = vec![items.next()?];
        let mut total = size(&piece[0]);
        while let Some(item) = items.next_if(|item| total + size(item) <= limit) {
            total += size(&item);
            piece.push(item);
        }
        Some(piece)
    })
}

pub fn integers(values: Vec<i32>, device: &Device) -> Tensor<1, Int> {
    count_an_upload(device);
    let length = values.len();
    Tensor::from_data(TensorData::new(values, [length]), (&device.clone().without_autodiff(), DType::I32))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_keep_the_order_and_the_limit_and_a_large_item_goes_alone() {
        let grouped: Vec<Vec<usize>> = pieces([2, 3, 1, 9, 5, 1, 1], |&size| size, 5).collect();
        assert_eq!(grouped, [&[2, 3][..], &[1], &[9], &[5], &[1, 1]]);
    }
}
