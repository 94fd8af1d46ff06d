//! The kernels, one file an operation, and what they stand on.

pub mod conv;
pub mod elementwise;
pub mod factor;
pub mod linear;
pub mod norm;
pub mod orthogonal;
pub mod pool;
pub mod residual;
pub mod step;
pub mod transformer;
pub mod transpose;

pub mod buffer;
mod graph;
mod product;
pub mod simd;

/// About this many values make a task that is worth a thread and still fits its cache.
const TASK_VALUES: usize = 32 * 1024;
