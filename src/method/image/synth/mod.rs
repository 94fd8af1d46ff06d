//! Pictures that are painted by rule, and not by a network.

pub mod canvas;
pub mod prior;
pub mod shapes;
