//! How far the target labels a mirror image as it labels the image. Learning each answer for both
//! helps with photographs, and would ruin house numbers.

use serde::{Deserialize, Serialize};

use super::batch::Lesson;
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

    pub fn learn(&mut self, Lesson { images, labels, .. }: &Lesson) {
        let answered = || images.bytes.chunks(images.shape.values()).zip(labels.iter().copied());
        let mirrors = self.waiting.len();
        for ((mirror, original), (image, label)) in self.waiting.drain(..).zip(answered()) {
            // A resumed trial may get the answers to other images.
            self.pairs.extend((mirror == image).then_some((original, label)));
        }
        let next =
            answered().skip(mirrors).map(|(image, label)| (canvas::mirrored(images.shape, image), label));
        self.waiting = next.take(PAIRS - self.pairs.len()).collect();
    }

    /// Cohen's kappa of the two labels, once the test is done: 0 by chance, and 1 if they always agree.
    pub fn kappa(&self) -> Option<f64> {
        let (count, pairs) = (self.pairs.len() as f64, || self.pairs.iter());
        let agreed = pairs().filter(|(original, mirror)| original == mirror).count() as f64 / count;
        let matches =
            |(original, _): &(usize, usize)| pairs().filter(|(_, mirror)| mirror == original).count();
        let chance = pairs().map(matches).sum::<usize>() as f64 / count.powi(2);
        (self.pairs.len() == PAIRS && chance < 1.0).then(|| (agreed - chance) / (1.0 - chance))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Images, Shape};

    /// For images of two pixels, which are brighter on the left as often as on the right.
    fn kappa(label: fn(&[u8]) -> usize) -> Option<f64> {
        let mut symmetry = Symmetry::default();
        for _ in 0..6 {
            assert_eq!(symmetry.kappa(), None);
            let mut bytes = symmetry.queries(50).concat();
            bytes.extend((0..50).flat_map(|at| if at % 2 == 0 { [at, 99] } else { [99, at] }));
            let labels = bytes.chunks(2).map(label).collect();
            symmetry.learn(&Lesson {
                images: Images::new(Shape { channels: 1, height: 1, width: 2 }, bytes),
                labels,
                logits: None,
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
