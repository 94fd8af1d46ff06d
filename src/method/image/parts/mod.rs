//! What image methods are built from.

pub mod auto_augment;
pub mod bandit;
pub mod canvas;
pub mod clones;
pub mod generator;
pub mod generators;
pub mod learner;
pub mod lesson;
pub mod prior;
pub mod replay;
pub mod rounds;
pub mod selection;
pub mod shapes;
pub mod symmetry;
