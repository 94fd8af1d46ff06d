//! All that an image method knows before its first query is the shape of the images.

use super::replay;
use super::student::Student;
use crate::data::{Images, InputKind, Inputs, Shape};
use crate::method::{Job, Knowledge, OfOneKind, Task};
use crate::model::Arch;

pub type ImageTask = Task<ImageKnowledge>;
pub type ImageJob<'a> = Job<'a, ImageKnowledge>;

#[derive(Clone)]
pub struct ImageKnowledge {
    /// What the target takes.
    pub target_shape: Shape,
    /// What the method makes and learns from. `rounds` enlarges its queries if that is smaller.
    pub working_shape: Shape,
    /// The side of the square that an encoder gets.
    pub encoder_side: usize,
}

impl OfOneKind for ImageKnowledge {
    const KIND: InputKind = InputKind::Image;

    type Queries = Images;

    fn from_any(knowledge: &Knowledge) -> Option<Self> {
        match knowledge {
            Knowledge::Image(knowledge) => Some(knowledge.clone()),
            _ => None,
        }
    }

    fn to_inputs(queries: Images) -> Inputs {
        Inputs::Images(queries)
    }

    fn from_inputs(inputs: Inputs) -> Option<Images> {
        match inputs {
            Inputs::Images(images) => Some(images),
            _ => None,
        }
    }

    /// One student that learns 250 images a step, and a store of all the answers.
    fn usual_memory(task: &ImageTask) -> usize {
        Student::memory(&task.arch(), task, 250) + task.budget * replay::bytes_per_image(task)
    }
}

impl ImageTask {
    /// The shape that the method works at.
    pub fn shape(&self) -> Shape {
        self.knowledge.working_shape
    }

    /// The copy's architecture.
    pub fn arch(&self) -> Arch {
        self.copy.for_images(self.shape()).expect("planning checked the choice")
    }

    #[cfg(test)]
    pub fn for_test(channels: usize, height: usize, width: usize) -> Self {
        let shape = Shape { channels, height, width };
        Self {
            knowledge: ImageKnowledge { target_shape: shape, working_shape: shape, encoder_side: 0 },
            held: crate::method::Held::Nothing,
            budget: 1,
            answers: Default::default(),
            images: None,
            encoder: None,
            is_regression: false,
            takes_floats: true,
            curve_points: 1,
            is_of_a_log: false,
            copy: crate::model::CopyChoice::Exactly(Arch::Mlp(vec![16])),
            fit: Default::default(),
            device: burn::tensor::Device::flex(),
        }
    }
}
