//! Methods for images, one file each, and the parts that they share.

pub mod cabage;
pub mod collage;
pub mod dfme;
pub mod dfms;
pub mod disguide;
pub mod dual_students;
pub mod ideal;
pub mod knockoff;
pub mod random;

mod parts;
