//! DFMS-HL: data-free model stealing in a hard-label setting (Sanyal, Addepalli and Babu, 2022).
//!
//! A GAN learns to paint like a set of proxy images, and is steered toward images that a clone spreads
//! evenly over the classes. Without `--proxy`, those are drawings of random shapes. [`STAGES`] is the
//! whole method, with the source's lengths at its 7.6 million queries.
//!
//! The source also picks its best epochs on 40,000 more answers. Here the last one counts.

use burn::tensor::Tensor;
use burn::tensor::activation::{log_sigmoid, softmax};
use rand::seq::{IndexedRandom, SliceRandom};
use serde::{Deserialize, Serialize};

use super::batch::Lesson;
use super::generator::{Design, Generator};
use super::replay::Example;
use super::rounds::Rounds;
use super::student::{Clones, ScoreLoss};
use super::synth::shapes;
use super::{auto_augment, generator, rounds, student};
use crate::Result;
use crate::data::{Augment, Images, InputKind, Shape};
use crate::method::{Job, Method, Task, Use};
use crate::model::fit::recipe::Schedule;
use crate::model::{Filter, Init, Layer, Mode, Model, Network, Optimiser, Rule};
use crate::support::checked::{Amount, Count};

#[derive(Clone, Copy)]
enum Stage {
    /// Trains the GAN, on this many images for each query of the budget.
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
    /// A clone that is fitted to a set takes twice as many a step.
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
    discriminator: (Network, Optimiser),
    clone: Option<Clones>,
    labelled: Vec<Example>,
    /// The proxy images that this pass over them has yet to use.
    unused: Vec<usize>,
}

impl Method for Dfms {
    const NAME: &str = "dfms";
    const KIND: InputKind = InputKind::Image;
    const USES: &[Use] = &[Use::ClassCount, Use::ProxyIfGiven];

    fn plan(&self, task: &Task) -> Result<usize> {
        let (shape, batch) = (task.image_shape(), self.batch.0);
        let gan = Design::Dcgan.memory(task, batch)
            + Network::training_memory(shape, &discriminator(shape), 2 * batch);
        Ok(gan + Clones::memory(1, task, 2 * batch) + set_size(task) * Example::memory(task))
    }

    fn run(&self, job: Job) -> Result<Model> {
        rounds::run(self, job)
    }
}

impl Rounds for Dfms {
    type State = State;

    fn begin(&self, job: &mut Job) -> State {
        let (shape, rate) = (job.task.image_shape(), self.generator_rate.0);
        let network =
            Network::new(shape, &discriminator(shape), Init::Gan, &mut job.rng).on(&job.task.device);
        State {
            stage: 0,
            step: 0,
            generator: Generator::new(Design::Dcgan, job.task, rate, &mut job.rng),
            discriminator: (network, Optimiser::new(Rule::Adam { momentum: 0.5 }, rate)),
            clone: None,
            labelled: Vec::new(),
            unused: Vec::new(),
        }
    }

    fn round(&self, state: &mut State, job: &mut Job) -> Result<()> {
        let (stage, batch, shape) = (STAGES[state.stage], self.batch.0, job.task.image_shape());
        let steps = self.steps(stage, job.task);
        let done = ((state.step as f64 + 0.5) / steps as f64).min(1.0);
        match stage {
            Stage::Gan { diversity, .. } => {
                let painted = state.paint_tracked(batch, job);
                state.train_gan(painted, diversity, job)?;
            }
            Stage::Label => {
                if state.step == 0 {
                    state.labelled.clear();
                }
                let count = (2 * batch)
                    .min(set_size(job.task).saturating_sub(state.labelled.len()))
                    .min(job.oracle.left());
                let painted = state.generator.paint(state.generator.noise(batch, &mut job.rng), Mode::TRAIN);
                let mut queries = generator::rounded(shape, painted)?.pick(0..count / 2);
                queries.bytes.extend(state.proxy(count - count / 2, job).bytes);
                if count > 0 {
                    state.labelled.extend(Lesson::ask(queries, job.oracle)?.examples());
                }
            }
            Stage::Fit { .. } => {
                if state.step == 0 {
                    let options = student::Options::new(Some(self.rate.0), ScoreLoss::Absolute, &[]);
                    state.clone = Some(Clones::new(1, &options, job));
                }
                let mut lesson = Lesson::of(shape, state.labelled.sample(&mut job.rng, 2 * batch));
                lesson.images = Augment::ShiftFlip.apply(lesson.images, &mut job.rng);
                let clone = state.clone.as_mut().expect("the first step made it");
                clone.set_rate_factor(Schedule::Cosine { warm_up: 0.0 }.factor(done));
                clone.learn(&[lesson])?;
            }
            Stage::Alternate { diversity } => {
                let painted = state.paint_tracked(batch, job);
                let images = generator::rounded(shape, painted.clone().without_autodiff())?;
                let queries = auto_augment::apply(images.pick(0..batch.min(job.oracle.left())), &mut job.rng);
                let clone = state.clone.as_mut().expect("a clone was fitted");
                let lesson = clone.ask(queries, job)?;
                clone.set_rate_factor(0.1 * Schedule::Cosine { warm_up: 10.0 / 150.0 }.factor(done));
                clone.learn(&[lesson])?;
                state.train_gan(painted, diversity, job)?;
            }
        }
        state.step += 1;
        if state.step == steps && state.stage + 1 < STAGES.len() {
            (state.stage, state.step) = (state.stage + 1, 0);
        }
        Ok(())
    }

    fn copy(&self, state: &State, _: &Job) -> Option<Vec<Network>> {
        let is_usable = matches!(STAGES[state.stage], Stage::Gan { .. } | Stage::Alternate { .. });
        state.clone.as_ref().filter(|_| is_usable).map(Clones::networks)
    }

    fn share_done(&self, state: &State, job: &Job) -> f64 {
        let steps = |stages: &[Stage]| stages.iter().map(|&stage| self.steps(stage, job.task)).sum::<usize>();
        (steps(&STAGES[..state.stage]) + state.step) as f64 / steps(&STAGES) as f64
    }
}

impl Dfms {
    fn steps(&self, stage: Stage, task: &Task) -> usize {
        let free = |images: f64| (images * (self.effort.0 * task.budget) as f64).ceil() as usize;
        match stage {
            Stage::Gan { images, .. } => free(images).div_ceil(self.batch.0),
            Stage::Label => set_size(task).div_ceil(2 * self.batch.0),
            Stage::Fit { epochs } => (epochs * set_size(task)).div_ceil(2 * self.batch.0),
            Stage::Alternate { .. } => task.budget.saturating_sub(2 * set_size(task)).div_ceil(self.batch.0),
        }
    }
}

/// The source's 50,000, as long as that leaves half the budget for the last stage.
fn set_size(task: &Task) -> usize {
    task.budget.div_ceil(4).min(50_000)
}

impl State {
    fn paint_tracked(&mut self, count: usize, job: &mut Job) -> Tensor<2> {
        self.generator.network.track();
        self.generator.paint(self.generator.noise(count, &mut job.rng), Mode::TRAIN)
    }

    /// One step of the generator that `painted`, and one of the discriminator.
    fn train_gan(&mut self, painted: Tensor<2>, diversity: f64, job: &mut Job) -> Result<()> {
        let proxy = student::encoded(&self.proxy(painted.dims()[0], job));
        let (discriminator, optimiser) = &mut self.discriminator;
        let mut loss = log_sigmoid(discriminator.forward(painted.clone(), Mode::TRAIN)).mean().neg();
        if let Some(clone) = &self.clone {
            let shares = softmax(clone.logits(painted.clone()), 1).mean_dim(0);
            loss = loss + (shares.clone() * (shares + 1e-5).log()).sum() * diversity;
        }
        self.generator.step(loss);

        discriminator.track();
        let [real, fake] =
            [proxy, painted.without_autodiff()].map(|images| discriminator.forward(images, Mode::TRAIN));
        optimiser.step(discriminator, (log_sigmoid(real) + log_sigmoid(fake.neg())).mean().neg());
        self.generator.network.check_finite()
    }

    fn proxy(&mut self, count: usize, job: &mut Job) -> Images {
        let Some(proxy) = &job.task.proxy else {
            return shapes::draw(job.task.image_shape(), count, &mut job.rng);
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
        layers.extend((depth > 0).then_some(Layer::NORM));
        layers.push(Layer::LeakyRelu);
    }
    layers.extend([Layer::Flatten, Layer::Linear { outputs: 1 }]);
    layers
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::image_task;

    /// The source takes 200, 100 and 150 epochs of 50,000 images, in batches of 64 and of 128.
    #[test]
    fn at_the_sources_budget_the_stages_have_its_lengths() {
        let task = Task { budget: 7_600_000, ..image_task(3, 32, 32) };
        let expected = [156_250, 391, 78_125, 78_125, 391, 78_125, 117_188];
        for (stage, expected) in STAGES.into_iter().zip(expected) {
            assert!(Dfms::default().steps(stage, &task).abs_diff(expected) <= 1);
        }
    }
}
