//! A batch of images with the target's answers.

use super::replay::Example;
use crate::data::{Images, Inputs, Shape};
use crate::model::nn::loss;
use crate::oracle::Ask;
use crate::{Error, Result};

pub struct Lesson {
    pub images: Images,
    pub labels: Vec<usize>,
    /// The target's pseudo-logits, image by image, where it gives scores.
    pub logits: Option<Vec<f32>>,
}

impl Lesson {
    pub fn ask(images: Images, oracle: &mut dyn Ask) -> Result<Self> {
        let reply = oracle.ask(Inputs::Images(images))?;
        let Inputs::Images(images) = reply.inputs else { unreachable!("images were asked about") };
        if images.is_empty() {
            return Err(Error::target("it refuses every image of a batch"));
        }
        let logits = reply
            .scores
            .map(|scores| scores.chunks(oracle.classes().len()).flat_map(loss::pseudo_logits).collect());
        Ok(Self { images, labels: reply.labels, logits })
    }

    pub fn of<'a>(shape: Shape, examples: impl IntoIterator<Item = &'a Example>) -> Self {
        let examples: Vec<&Example> = examples.into_iter().collect();
        let pixels: Vec<&[u8]> = examples.iter().map(|example| &example.pixels[..]).collect();
        let logits: Option<Vec<&[f32]>> = examples.iter().map(|example| example.logits.as_deref()).collect();
        Self {
            images: Images::new(shape, pixels.concat()),
            labels: examples.iter().map(|example| example.label).collect(),
            logits: logits.map(|logits| logits.concat()),
        }
    }

    pub fn examples(&self) -> Vec<Example> {
        let mut logits =
            self.logits.iter().flat_map(|logits| logits.chunks(logits.len() / self.labels.len()));
        let example =
            |(index, &label)| Example::new(self.images.image(index), label, logits.next().map(Vec::from));
        self.labels.iter().enumerate().map(example).collect()
    }
}
