//! Pictures that are painted by rule, and not by a network.

pub mod canvas;
mod colour;
pub mod prior;
pub mod shapes;
