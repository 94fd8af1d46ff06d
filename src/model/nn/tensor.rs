//! Moving numbers between plain vectors and Burn. A new tensor is on the CPU.

use burn::tensor::{Device, Tensor, TensorData};

use super::transfer;
use crate::support::panics::GPU_FAILED;

pub fn vector(values: Vec<f32>) -> Tensor<1> {
    let length = values.len();
    Tensor::from_data(TensorData::new(values, [length]), &Device::flex())
}

/// `[values.len() / width, width]`.
pub fn matrix(values: Vec<f32>, width: usize) -> Tensor<2> {
    let rows = values.len() / width;
    Tensor::from_data(TensorData::new(values, [rows, width]), &Device::flex())
}

/// This waits for a GPU to finish the tensor. Burn panics on some failures of a GPU and returns the rest here,
/// so these panic too, and `threads::with` makes an error of both.
pub fn values<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    transfer::count_a_wait(&tensor.device());
    tensor.try_into_vec_as().unwrap_or_else(|cause| panic!("{GPU_FAILED}{cause}"))
}

/// As little-endian floats.
pub(in crate::model) fn to_bytes(tensor: Tensor<1>) -> Vec<u8> {
    values(tensor).into_iter().map(f32::to_le_bytes).collect::<Vec<_>>().into_flattened()
}

pub(in crate::model) fn from_bytes(bytes: &[u8]) -> Tensor<1> {
    vector(bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect())
}

/// Makes a tensor the start of a graph, so that it gets a gradient.
pub fn tracked<const D: usize>(tensor: Tensor<D>) -> Tensor<D> {
    tensor.without_autodiff().autodiff().require_grad()
}
