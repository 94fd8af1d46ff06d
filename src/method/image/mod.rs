//! Methods for images, one file each, and the parts that they share.

pub mod auto_augment;
pub mod bandit;
pub mod batch;
pub mod cabage;
pub mod collage;
pub mod dfme;
pub mod dfms;
pub mod disguide;
pub mod dual_students;
pub mod generator;
pub mod ideal;
pub mod knockoff;
pub mod random;
pub mod replay;
pub mod replay_trainer;
pub mod rounds;
pub mod clones;
pub use clones as student;
pub mod symmetry;
pub mod synth;
