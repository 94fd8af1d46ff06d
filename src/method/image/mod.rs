//! Methods for images, one file each, and the parts that they share.

methods! {
    active: Active;
    collage: Collage;
    cabage: Cabage;
    disguide: Disguide;
    ideal: Ideal;
    dfme: Dfme;
    dfms: Dfms;
    dual_students: DualStudents;
    knockoff: Knockoff;
    random: Random;
}

mod auto_augment;
mod bandit;
mod batch;
mod clones;
mod doubt;
mod enlarging;
mod generator;
mod kmeans;
mod knowledge;
mod lesson;
mod replay;
mod replay_trainer;
mod rounds;
mod shelf;
mod student;
mod symmetry;
mod synth;
mod track_record;

pub use active::fit_head;
pub use knowledge::ImageKnowledge;
use knowledge::{ImageJob, ImageTask};
