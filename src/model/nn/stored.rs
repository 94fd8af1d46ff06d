//! Tensors in checkpoints.

use std::cell::RefCell;

use burn::tensor::{Device, Tensor};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::ByteBuf;

use super::{tensor, transfer};
use crate::support::checkpoint::Checkpoint;

thread_local! {
    /// Serde has no way to hand this to the tensors deep inside a state.
    static DEVICE: RefCell<Device> = RefCell::new(Device::flex());
}

/// Reads a checkpoint, with all its networks on `device`.
pub fn restore<T: DeserializeOwned>(checkpoint: &Checkpoint, device: &Device) -> Option<T> {
    DEVICE.set(device.clone());
    checkpoint.load()
}

pub(super) fn device() -> Device {
    DEVICE.with_borrow(Device::clone)
}

pub(super) fn serialize<S: Serializer>(values: &Tensor<1>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(&tensor::to_bytes(values.clone()))
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Tensor<1>, D::Error> {
    Ok(transfer::on(tensor::from_bytes(&ByteBuf::deserialize(deserializer)?), &device()))
}

#[derive(Serialize, Deserialize)]
struct StoredTensor(#[serde(with = "self")] Tensor<1>);

/// A list of tensors that serde can write and read.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<StoredTensor>", into = "Vec<StoredTensor>")]
pub struct Tensors(pub Vec<Tensor<1>>);

impl From<Vec<StoredTensor>> for Tensors {
    fn from(each: Vec<StoredTensor>) -> Self {
        Self(each.into_iter().map(|stored| stored.0).collect())
    }
}

impl From<Tensors> for Vec<StoredTensor> {
    fn from(tensors: Tensors) -> Self {
        tensors.0.into_iter().map(StoredTensor).collect()
    }
}
