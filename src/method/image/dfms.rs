//! DFMS-HL: data-free model stealing in a hard-label setting (Sanyal, Addepalli and Babu, 2022).
//!
//! A GAN learns to imitate a set of proxy images, and is steered toward images that a clone spreads
//! evenly over the classes. Without `--proxy`, those are drawings of random shapes. [`STAGES`] is the
//! whole method, with the source's lengths at its 7.6 million queries.
//!
//! The source also picks its best epochs on 40,000 more answers. Here the last one counts.

use burn::tensor::Tensor;
use burn::tensor::activation::{log_sigmoid, softmax};
use rand::seq::{IndexedRandom, SliceRandom};
use serde::{Deserialize, Serialize};

use super::batch::{Labelled, LabelledImage};
use super::clones::{CloneOptions, Clones};
use super::generator::{Design, Generator};
use super::lesson::LogitError;
use super::rounds::{self, Rounds, Vote};
use super::student::Student;
use super::synth::shapes;
use super::{ImageJob, ImageKnowledge, ImageTask, auto_augment, replay};
use crate::Result;
use crate::data::{Augment, Images, Shape};
use crate::method::{Method, Use};
use crate::model::features::pixels;
use crate::model::fit::recipe::Schedule;
use crate::model::{Filter, Init, Layer, Mode, Model, Network, Optimiser, Rule};
use crate::support::checked::{Amount, Count};

#[derive(Clone, Copy)]
enum Stage {
    /// Trains the GAN, on this many images for each query of the budget.
    /// `diversity` weighs an even spread over the clone's classes in the generator's loss.
    Gan { images: f64, diversity: f64 },
    /// Asks about a set that is half proxy and half generated images.
    Label,
    /// Trains a new clone on that set.
    Fit { epochs: usize },
    /// Spends the rest of the budget, training the clone and the GAN in turns.
    Alternate { diversity: f64 },
}

const STAGES: [Stage; 7] = [
    Stage::Gan { images: 10.0 / 7.6, diversity: 0.0 },
    Stage::Label,
    Stage::Fit { epochs: 200 },
    Stage::Gan { images: 5.0 / 7.6, diversity: 10.0 },
    Stage::Label,
    Stage::Fit { epochs: 200 },
    Stage::Alternate { diversity: 500.0 },
];

#[derive(Serialize, Deserialize)]
pub struct Dfms {
    /// Images a step. A clone that is fitted to a labelled set takes twice as many.
    batch: Count<10_000>,
    generator_rate: Amount,
    /// The clone's highest rate. It has a tenth of it in the last stage.
    rate: Amount,
    /// Multiplies the stages that train the GAN alone.
    effort: Count<1000>,
}

impl Default for Dfms {
    fn default() -> Self {
        Self { batch: Count(64), generator_rate: Amount(2e-4), rate: Amount(0.1), effort: Count(1) }
    }
}

#[derive(Serialize, Deserialize)]
pub struct State {
    stage: usize,
    step: usize,
    generator: Generator,
    discriminator: Network,
    discriminator_optimiser: Optimiser,
    /// There is just one, once the first has been fitted.
    clone: Option<Clones>,
    labelled: Vec<LabelledImage>,
    /// The proxy images that this pass over them has yet to use.
    unused: Vec<usize>,
}

impl Method for Dfms {
    type Knowledge = ImageKnowledge;

    const NAME: &str = "dfms";
    const USES: &[Use] = &[Use::ClassCount, Use::ProxyIfGiven];

    fn memory(&self, task: &ImageTask) -> usize {
        let batch = self.batch.0;
        Design::Dcgan.memory(task, batch)
            + Network::training_memory(task.shape(), &discriminator(task.shape()), 2 * batch)
            + Student::memory(&task.arch(), task, 2 * batch)
            + set_size(task) * replay::bytes_per_image(task)
    }

    fn run(&self, job: ImageJob) -> Result<Model> {
        rounds::run(self, job)
    }
}

impl Rounds for Dfms {
    type State = State;

    fn begin(&self, job: &mut ImageJob) -> State {
        let shape = job.task.shape();
        let rate = self.generator_rate.0;
        let discriminator = Network::new(shape, &discriminator(shape), Init::Gan, &mut job.rng);
        State {
            stage: 0,
            step: 0,
            generator: Generator::new(Design::Dcgan, job.task, rate, &mut job.rng),
            discriminator: discriminator.on(&job.task.device),
            discriminator_optimiser: Optimiser::new(Rule::Adam { momentum: 0.5 }, rate),
            clone: None,
            labelled: Vec::new(),
            unused: Vec::new(),
        }
    }

    /// One step of the current stage.
    fn round(&self, state: &mut State, job: &mut ImageJob) -> Result<()> {
        let stage = STAGES[state.stage];
        let steps = self.steps(stage, job.task);
        let share_of_stage = ((state.step as f64 + 0.5) / steps as f64).min(1.0);
        match stage {
            Stage::Gan { diversity, .. } => {
                let generated = state.generate_tracked(self.batch.0, job);
                state.train_gan(generated, diversity, job)?;
                Network::check_finite([&state.generator.network])?;
            }
            Stage::Label => self.label(state, job)?,
            Stage::Fit { .. } => self.fit(state, share_of_stage, job)?,
            Stage::Alternate { diversity } => self.alternate(state, diversity, share_of_stage, job)?,
        }
        state.step += 1;
        // The last stage goes on until the budget is spent.
        if state.step == steps && state.stage + 1 < STAGES.len() {
            state.stage += 1;
            state.step = 0;
        }
        Ok(())
    }

    fn copy(&self, state: &State, _: &ImageJob) -> Result<Option<Vote>> {
        Ok(match STAGES[state.stage] {
            Stage::Gan { .. } | Stage::Alternate { .. } => state.clone.as_ref().map(Clones::vote),
            Stage::Label | Stage::Fit { .. } => None,
        })
    }

    fn share_done(&self, state: &State, job: &ImageJob) -> f64 {
        let steps = |stages: &[Stage]| stages.iter().map(|&stage| self.steps(stage, job.task)).sum::<usize>();
        (steps(&STAGES[..state.stage]) + state.step) as f64 / steps(&STAGES) as f64
    }
}

impl Dfms {
    fn steps(&self, stage: Stage, task: &ImageTask) -> usize {
        let batch = self.batch.0;
        match stage {
            Stage::Gan { images, .. } => {
                let total = images * (self.effort.0 * task.budget) as f64;
                (total.ceil() as usize).div_ceil(batch)
            }
            Stage::Label => set_size(task).div_ceil(2 * batch),
            Stage::Fit { epochs } => (epochs * set_size(task)).div_ceil(2 * batch),
            Stage::Alternate { .. } => task.budget.saturating_sub(2 * set_size(task)).div_ceil(batch),
        }
    }

    fn label(&self, state: &mut State, job: &mut ImageJob) -> Result<()> {
        if state.step == 0 {
            state.labelled.clear();
        }
        let missing = set_size(job.task).saturating_sub(state.labelled.len());
        let count = job.affordable(missing.min(2 * self.batch.0));

        let noise = state.generator.noise(self.batch.0, &mut job.rng);
        let generated = state.generator.generate(noise, Mode::TRAIN);
        let generated = state.generator.images(generated)?.pick(0..count / 2);
        let proxy = state.proxy_images(count - count / 2, job);
        let queries = Images::new(job.task.shape(), [generated.bytes(), proxy.bytes()].concat());
        if count > 0 {
            state.labelled.extend(Labelled::from(job.ask(queries)?).split());
        }
        Ok(())
    }

    fn fit(&self, state: &mut State, share_of_stage: f64, job: &mut ImageJob) -> Result<()> {
        if state.step == 0 {
            let options = CloneOptions::new(Some(self.rate.0), LogitError::Absolute, &[]);
            state.clone = Some(Clones::new(1, &options, job));
        }
        if state.labelled.is_empty() {
            return Ok(());
        }
        let drawn: Vec<&LabelledImage> = state.labelled.sample(&mut job.rng, 2 * self.batch.0).collect();
        let mut batch = Labelled::join(job.task.shape(), &drawn);
        batch.images = Augment::ShiftFlip.apply(batch.images, &mut job.rng);
        let clone = state.clone.as_mut().expect("the first step made it");
        clone.set_rate_scale(Schedule::Cosine { warm_up: 0.0 }.rate_scale(share_of_stage));
        clone.learn([batch], &job.task.device)
    }

    fn alternate(
        &self,
        state: &mut State,
        diversity: f64,
        share_of_stage: f64,
        job: &mut ImageJob,
    ) -> Result<()> {
        let generated = state.generate_tracked(self.batch.0, job);
        let images = state.generator.images(generated.clone().without_autodiff())?;
        let queries = auto_augment::apply(images.pick(0..job.affordable(self.batch.0)), &mut job.rng);

        let clone = state.clone.as_mut().expect("a clone was fitted");
        let batch = clone.ask(queries, job)?;
        // The source warms up over 10 of its 150 epochs.
        clone.set_rate_scale(0.1 * Schedule::Cosine { warm_up: 10.0 / 150.0 }.rate_scale(share_of_stage));
        clone.learn([batch], &job.task.device)?;
        state.train_gan(generated, diversity, job)
    }
}

/// The images in a labelled set: the source's 50,000, as long as that leaves half the budget for the last stage.
fn set_size(task: &ImageTask) -> usize {
    task.budget.div_ceil(4).min(50_000)
}

impl State {
    /// `[count, pixels]`, through which a gradient reaches the generator.
    fn generate_tracked(&mut self, count: usize, job: &mut ImageJob) -> Tensor<2> {
        self.generator.network.track();
        let noise = self.generator.noise(count, &mut job.rng);
        self.generator.generate(noise, Mode::TRAIN)
    }

    /// One step of the generator that made `generated`, and one of the discriminator.
    fn train_gan(&mut self, generated: Tensor<2>, diversity: f64, job: &mut ImageJob) -> Result<()> {
        let proxy = pixels::to_tensor(&self.proxy_images(generated.dims()[0], job)); // [batch, pixels]

        let realism = self.discriminator.forward(generated.clone(), Mode::TRAIN); // [batch, 1]
        let mut loss = log_sigmoid(realism).mean().neg();
        if let Some(clone) = &self.clone {
            let class_shares = softmax(clone.first().eval(generated.clone()), 1).mean_dim(0); // [1, classes]
            let negative_entropy = (class_shares.clone() * (class_shares + 1e-5).log()).sum();
            loss = loss + negative_entropy * diversity;
        }
        self.generator.step(loss)?;

        self.discriminator.track();
        let real = self.discriminator.forward(proxy, Mode::TRAIN); // [batch, 1]
        let fake = self.discriminator.forward(generated.without_autodiff(), Mode::TRAIN);
        let loss = (log_sigmoid(real) + log_sigmoid(fake.neg())).mean().neg();
        self.discriminator_optimiser.step(&mut self.discriminator, loss)
    }

    fn proxy_images(&mut self, count: usize, job: &mut ImageJob) -> Images {
        let Some(proxy) = &job.task.images else {
            return shapes::draw(job.task.shape(), count, &mut job.rng);
        };
        let next = |_| {
            if self.unused.is_empty() {
                self.unused.extend(0..proxy.images.len());
                self.unused.shuffle(&mut job.rng);
            }
            self.unused.pop().expect("there are proxy images")
        };
        proxy.images.pick((0..count).map(next))
    }
}

/// Gives the logit of "proxy". It halves the image four times, or as often as it can.
fn discriminator(image: Shape) -> Vec<Layer> {
    let mut layers = Vec::new();
    for depth in 0..image.height.min(image.width).ilog2().min(4) {
        layers.push(Layer::Conv(Filter {
            channels: 64 << depth,
            kernel: 4,
            stride: 2,
            padding: 1,
            bias: false,
        }));
        if depth > 0 {
            layers.push(Layer::NORM);
        }
        layers.push(Layer::LeakyRelu);
    }
    layers.extend([Layer::Flatten, Layer::Linear { outputs: 1 }]);
    layers
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The source takes 200, 100 and 150 epochs of 50,000 images, in batches of 64 and of 128.
    #[test]
    fn at_the_sources_budget_the_stages_have_its_lengths() {
        let task = ImageTask { budget: 7_600_000, ..ImageTask::for_test(3, 32, 32) };
        let expected = [156_250, 391, 78_125, 78_125, 391, 78_125, 117_188];
        for (stage, expected) in STAGES.into_iter().zip(expected) {
            assert!(Dfms::default().steps(stage, &task).abs_diff(expected) <= 1);
        }
    }
}
