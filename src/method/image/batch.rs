//! Images with the target's answers: a batch to learn from, and single images to store.

use serde::{Deserialize, Serialize};

use super::ImageJob;
use crate::data::{Images, Shape};
use crate::oracle::Reply;
use crate::{Error, Result};

/// A batch of images with the target's answers.
pub struct Labelled {
    pub images: Images,
    pub answers: Answers,
}

pub struct Answers {
    pub labels: Vec<usize>,
    /// `[images, classes]`, where the target gives scores.
    pub scores: Option<Vec<f32>>,
}

/// One image of such a batch.
#[derive(Serialize, Deserialize)]
pub struct LabelledImage {
    #[serde(with = "serde_bytes")]
    pub pixels: Box<[u8]>,
    pub label: usize,
    pub scores: Option<Box<[f32]>>,
}

impl From<Reply<Images>> for Labelled {
    fn from(reply: Reply<Images>) -> Self {
        Self { images: reply.inputs, answers: Answers { labels: reply.labels, scores: reply.scores } }
    }
}

impl Labelled {
    /// Asks the target. The batch lacks the images that it refuses, and if that is all, it is
    /// [`Error::AllRefused`], which ends the round and no more.
    pub fn ask(images: Images, job: &mut ImageJob) -> Result<Self> {
        let batch = Self::from(job.ask(images)?);
        if batch.images.is_empty() {
            return Err(Error::AllRefused);
        }
        Ok(batch)
    }

    pub fn join(shape: Shape, images: &[&LabelledImage]) -> Self {
        let pixels: Vec<&[u8]> = images.iter().map(|image| &image.pixels[..]).collect();
        Self { images: Images::new(shape, pixels.concat()), answers: Answers::of(images) }
    }

    pub fn split(&self) -> Vec<LabelledImage> {
        let single = |(position, &label): (usize, &usize)| LabelledImage {
            pixels: self.images.image(position).into(),
            label,
            scores: self.answers.scores_of(position).map(Box::from),
        };
        self.answers.labels.iter().enumerate().map(single).collect()
    }
}

impl Answers {
    pub fn of(images: &[&LabelledImage]) -> Self {
        let scores: Option<Vec<&[f32]>> = images.iter().map(|image| image.scores.as_deref()).collect();
        Self {
            labels: images.iter().map(|image| image.label).collect(),
            scores: scores.map(|rows| rows.concat()),
        }
    }

    fn scores_of(&self, position: usize) -> Option<&[f32]> {
        let scores = self.scores.as_ref()?;
        let classes = scores.len() / self.labels.len();
        Some(&scores[position * classes..][..classes])
    }
}
