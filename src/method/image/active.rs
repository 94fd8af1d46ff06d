//! `active` for images: ask about real pictures, and fit a head on a public encoder's embeddings of them.
//!
//! 1. Begin with the pictures that lie nearest to the centres of k-means.
//! 2. In each round, fit a head, and ask about half as many pictures again. Of those on which the head's two
//!    likeliest classes are closest, k-means takes the ones that differ most.
//!
//! The copy is the last head.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::kmeans::representatives;
use super::{ImageJob, ImageKnowledge, ImageTask};
use crate::data::{Images, Inputs, Shape};
use crate::method::{Held, Method, Task, Use};
use crate::model::features::Source;
use crate::model::fit::head::{HeadFitter, MOST_TOGETHER};
use crate::model::fit::targets::Targets;
use crate::model::nn::loss;
use crate::model::{Input, Model, Output};
use crate::support::checked::Count;
use crate::support::numbers::leader;
use crate::target::Answers;
use crate::{Error, Result};

/// The most pictures in one request, which is also the most that a crash can lose.
const BATCH: usize = 250;
/// Without an encoder, the head sees the pixels of a picture of at most this side.
const THUMBNAIL_SIDE: usize = 28;
/// Memory may be estimated before the encoder is at hand.
const USUAL_WIDTH: usize = 3072;

#[derive(Serialize, Deserialize)]
pub struct Active {
    /// The pictures of the first round.
    first: Count<100_000>,
    /// How many of the least sure pictures k-means gets for each that it takes.
    shortlist: Count<1000>,
}

impl Default for Active {
    fn default() -> Self {
        Self { first: Count(50), shortlist: Count(3) }
    }
}

/// The pictures that the copier holds, and what it knows of them so far.
struct Pool<'a> {
    images: &'a Images,
    positions_by_hash: HashMap<blake3::Hash, usize>,
    /// `[images, width]`
    points: Vec<f32>,
    width: usize,
    is_asked: Vec<bool>,
    answered: Vec<usize>,
    labels: Vec<usize>,
    /// `[answered, classes]`, or none.
    scores: Vec<f32>,
}

impl Method for Active {
    type Knowledge = ImageKnowledge;

    const NAME: &str = "active";
    const USES: &[Use] = &[Use::Pictures];
    const RUNS_BY_DEFAULT: bool = true;

    /// The pool's points, the support of two heads and their files, and the matrices of one fit.
    fn memory(&self, task: &ImageTask) -> usize {
        let width = task.encoder.as_ref().map_or(USUAL_WIDTH, |encoder| encoder.width());
        let together = task.budget.min(MOST_TOGETHER);
        size_of::<f32>() * ((2 * held(task).len() + 5 * task.budget) * width + 4 * together * together)
    }

    fn run(&self, mut job: ImageJob) -> Result<Model> {
        let task = job.task;
        let fitter = fitter(task);
        job.observer.chose(&"head", None);
        let mut pool = Pool::new(held(task), &fitter)?;
        let mut copy = None;
        for milestone in task.milestones() {
            while job.oracle.spent() < milestone {
                let spent = job.oracle.spent();
                let wanted = if spent == 0 { self.first.0 } else { spent.div_ceil(2) };
                let chosen = self.choose(&pool, copy.as_ref(), wanted.min(milestone - spent), &mut job)?;
                pool.ask(&chosen, &mut job)?;
                copy = pool.fit(&fitter, job.oracle.classes())?;
                job.observer.progress(job.share_spent());
            }
            if let Some(copy) = copy.as_ref().filter(|_| job.oracle.left() > 0) {
                job.observer.point(job.oracle.spent(), copy)?;
            }
        }
        copy.ok_or(Error::AllRefused)
    }
}

impl Active {
    /// The positions of the next `count` pictures.
    fn choose(
        &self,
        pool: &Pool,
        copy: Option<&Model>,
        count: usize,
        job: &mut ImageJob,
    ) -> Result<Vec<usize>> {
        let mut shortlist: Vec<usize> =
            (0..pool.images.len()).filter(|&image| !pool.is_asked[image]).collect();
        if let Some(copy) = copy.filter(|copy| copy.classes().len() > 1) {
            let probabilities =
                copy.probabilities(&Inputs::Images(pool.images.pick(shortlist.iter().copied())))?;
            let leads = probabilities.chunks(copy.classes().len()).map(|row| leader(row).1);
            let mut by_lead: Vec<(f32, usize)> = leads.zip(shortlist).collect();
            by_lead.sort_by(|a, b| a.0.total_cmp(&b.0));
            shortlist = by_lead.into_iter().take(self.shortlist.0 * count).map(|(_, image)| image).collect();
        }
        let points =
            Vec::from_iter(shortlist.iter().map(|image| &pool.points[image * pool.width..][..pool.width]));
        let chosen = representatives(&points.concat(), pool.width, count, &mut job.rng)?;
        Ok(chosen.into_iter().map(|position| shortlist[position]).collect())
    }
}

/// The head that this method would fit, to images whose labels are all at hand.
pub fn fit_head(task: &Task, images: &Inputs, answers: &Answers) -> Result<Model> {
    let task = task.of_one_kind()?;
    let values = loss::one_hot(&answers.labels, answers.classes.len());
    fit(&fitter(&task), images, &answers.classes, &values)
}

fn fitter(task: &ImageTask) -> HeadFitter<'_> {
    HeadFitter {
        input: Input::Image(task.knowledge.target_shape),
        encoder: task.encoder.as_ref(),
        sources: vec![source(task)],
        are_of_the_task: task.held == Held::Task,
    }
}

/// `values` are `[images, classes]`.
fn fit(fitter: &HeadFitter, images: &Inputs, classes: &[String], values: &[f32]) -> Result<Model> {
    let targets =
        Targets::plain(Output::Classes(classes.to_vec()), values.iter().copied().map(f64::from).collect());
    fitter.fit(&fitter.choose(images, &targets)?, images, &targets)
}

fn held(task: &ImageTask) -> &Images {
    &task.images.as_ref().expect("planning gave it pictures").images
}

fn source(task: &ImageTask) -> Source {
    let ImageKnowledge { target_shape: shape, encoder_side: side, .. } = task.knowledge;
    if task.encoder.is_some() {
        return Source::Picture { side };
    }
    let [height, width] = [shape.height, shape.width].map(|side| side.min(THUMBNAIL_SIDE));
    Source::Thumbnail { shape: Shape { height, width, ..shape } }
}

impl<'a> Pool<'a> {
    fn new(images: &'a Images, fitter: &HeadFitter) -> Result<Self> {
        let (points, width) = fitter.points(&Inputs::Images(images.clone()))?;
        let positions_by_hash = (0..images.len()).map(|position| (images.hash(position), position)).collect();
        let (answered, labels, scores) = Default::default();
        Ok(Self {
            images,
            positions_by_hash,
            points,
            width,
            is_asked: vec![false; images.len()],
            answered,
            labels,
            scores,
        })
    }

    fn ask(&mut self, chosen: &[usize], job: &mut ImageJob) -> Result<()> {
        for batch in chosen.chunks(Inputs::Images(self.images.pick([])).batch_size(BATCH)) {
            // A resumed trial is answered in the batches of its ledger, which may be of other pictures.
            let batch = &batch[..job.affordable(batch.len())];
            if batch.is_empty() {
                break;
            }
            let reply = job.ask(self.images.pick(batch.iter().copied()))?;
            for refused in reply.refused.iter().filter_map(|&query| batch.get(query)) {
                self.is_asked[*refused] = true;
            }
            let classes = job.oracle.classes().len();
            for (answer, &label) in reply.labels.iter().enumerate() {
                let Some(&image) = self.positions_by_hash.get(&reply.inputs.hash(answer)) else { continue };
                self.is_asked[image] = true;
                self.answered.push(image);
                self.labels.push(label);
                self.scores
                    .extend(reply.scores.iter().flat_map(|scores| &scores[answer * classes..][..classes]));
            }
        }
        Ok(())
    }

    /// `None` before the first answer.
    fn fit(&self, fitter: &HeadFitter, classes: &[String]) -> Result<Option<Model>> {
        if self.answered.is_empty() {
            return Ok(None);
        }
        let values =
            if self.scores.is_empty() { &loss::one_hot(&self.labels, classes.len()) } else { &self.scores };
        let images = Inputs::Images(self.images.pick(self.answered.iter().copied()));
        fit(fitter, &images, classes, values).map(Some)
    }
}
