//! Neural networks on Burn: their layers, losses and optimisers.

pub mod blueprints;
pub mod dense;
pub mod forward;
pub mod layer;
pub mod loss;
pub mod network;
pub mod optimiser;
pub mod stored;
pub mod tensor;

#[cfg(test)]
mod against_pytorch;
