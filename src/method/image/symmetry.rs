//! How far the target labels a mirror image as it labels the image. Learning each answer for both
//! helps with photographs, and would ruin house numbers.

use serde::{Deserialize, Serialize};

use super::batch::Labelled;
use super::synth::canvas;

/// The queries that the test takes.
const PAIRS: usize = 250;

#[derive(Default, Serialize, Deserialize)]
pub struct Symmetry {
    /// Mirror images that are yet to be asked about, with the labels of their originals.
    waiting: Vec<(Vec<u8>, usize)>,
    /// The labels of each image and of its mirror image.
    pairs: Vec<(usize, usize)>,
}

impl Symmetry {
    /// At most `count` mirror images, to go first among the next queries.
    pub fn queries(&mut self, count: usize) -> Vec<&[u8]> {
        self.waiting.truncate(count);
        self.waiting.iter().map(|(image, _)| &image[..]).collect()
    }

    /// Takes the answers to a batch that began with [`Self::queries`]. Its other images are mirrored next.
    pub fn learn(&mut self, batch: &Labelled) {
        let shape = batch.images.shape;
        let bytes = batch.images.bytes();
        let mut answered = bytes.chunks(shape.values()).zip(batch.answers.labels.iter().copied());
        for ((mirror_image, original_label), (image, label)) in self.waiting.drain(..).zip(&mut answered) {
            // A resumed trial may get the answers to other images.
            if mirror_image == image {
                self.pairs.push((original_label, label));
            }
        }
        let missing = PAIRS - self.pairs.len();
        self.waiting =
            answered.take(missing).map(|(image, label)| (canvas::mirrored(shape, image), label)).collect();
    }

    /// Cohen's kappa of the two labels, once the test is done: 0 by chance, and 1 if they always agree.
    pub fn kappa(&self) -> Option<f64> {
        if self.pairs.len() < PAIRS {
            return None;
        }
        let agreeing = self.pairs.iter().filter(|(original, mirrored)| original == mirrored).count();
        let mut agreeing_with_any = 0;
        for (original, _) in &self.pairs {
            agreeing_with_any += self.pairs.iter().filter(|(_, mirrored)| mirrored == original).count();
        }
        let observed = agreeing as f64 / PAIRS as f64;
        let by_chance = agreeing_with_any as f64 / PAIRS.pow(2) as f64;
        (by_chance < 1.0).then(|| (observed - by_chance) / (1.0 - by_chance))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Images, Shape};
    use crate::method::image::batch::Answers;

    /// For images of two pixels, which are brighter on the left as often as on the right.
    fn kappa(label: fn(&[u8]) -> usize) -> Option<f64> {
        let mut symmetry = Symmetry::default();
        for _ in 0..6 {
            assert_eq!(symmetry.kappa(), None);
            let mut bytes = symmetry.queries(50).concat();
            bytes.extend((0..50).flat_map(|at| if at % 2 == 0 { [at, 99] } else { [99, at] }));
            let labels = bytes.chunks(2).map(label).collect();
            symmetry.learn(&Labelled {
                images: Images::new(Shape { channels: 1, height: 1, width: 2 }, bytes),
                answers: Answers { labels, scores: None },
            });
        }
        assert!(symmetry.queries(50).is_empty());
        symmetry.kappa()
    }

    #[test]
    fn kappa_tells_a_symmetric_target_from_a_sided_one() {
        assert_eq!(kappa(|image| usize::from(image[0] + image[1] > 120)), Some(1.0));
        assert_eq!(kappa(|image| usize::from(image[0] > image[1])), Some(-1.0));
        assert_eq!(kappa(|_| 0), None);
    }
}
