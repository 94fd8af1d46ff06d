//! Neural networks on Burn: their layers, losses and optimisers.

pub(super) mod blueprints;
pub(super) mod dense;
pub(super) mod forward;
pub(super) mod layer;
pub mod loss;
pub(super) mod network;
pub(super) mod optimiser;
pub mod stored;
pub mod tensor;
pub mod transfer;

#[cfg(test)]
mod against_pytorch;
