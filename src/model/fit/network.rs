//! Fitting a network, batch by batch, to examples that are all at hand: a reference target, or a copy of a table.

use burn::tensor::{Device, Tensor};
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::loss::Loss;
use super::recipe::{Recipe, RecipeName};
use super::samples::{Samples, pick_rows};
use super::whitening;
use crate::Result;
use crate::data::{Images, Shape, transpose_each};
use crate::model::features::pixels;
use crate::model::nn::{loss, tensor, transfer};
use crate::model::{Arch, Init, Mode, Network, Optimiser};
use crate::support::rng::Rng;

/// What a network should learn.
pub enum TrainingSet<'a> {
    Table(&'a Samples),
    Images {
        /// These are encoded a batch at a time, since floats take four times the memory.
        images: &'a Images,
        classes: &'a [String],
        /// Probabilities, `[images, classes]`.
        targets: &'a [f32],
    },
}

impl TrainingSet<'_> {
    fn shape(&self) -> Shape {
        match self {
            Self::Table(samples) => Shape::flat(samples.features()),
            Self::Images { images, .. } => images.shape,
        }
    }

    fn classes(&self) -> &[String] {
        match self {
            Self::Table(samples) => samples.targets.output.classes(),
            Self::Images { classes, .. } => classes,
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::Table(samples) => samples.len(),
            Self::Images { images, .. } => images.len(),
        }
    }

    /// A step on a table is so short that telling of each would slow the work.
    fn steps_between_progress(&self) -> usize {
        match self {
            Self::Table(_) => 32,
            Self::Images { .. } => 1,
        }
    }

    /// A value whose gradient is that of the mean loss of `network` on `rows`.
    fn loss(
        &self,
        network: &mut Network,
        rows: &[usize],
        epoch: usize,
        recipe: &Recipe,
        rng: &mut Rng,
    ) -> Tensor<1> {
        match self {
            Self::Table(samples) => {
                // The samples have a loss of their own, which gives its gradient at the outputs directly.
                let features = samples.features();
                let batch = tensor::matrix(pick_rows(&samples.encoded, features, rows), features);
                let outputs = network.forward(batch, Mode::TRAIN); // [batch, outputs]
                let width = outputs.dims()[1];
                let mut by_output = transpose_each(&tensor::values(outputs.clone()), rows.len(), width);
                Loss::new(&samples.targets.pick(rows)).to_gradient(&mut by_output);
                let mut gradient = transpose_each(&by_output, width, rows.len());
                for value in &mut gradient {
                    *value /= rows.len() as f32;
                }
                (transfer::beside(tensor::matrix(gradient, width), &outputs) * outputs).sum()
            }
            Self::Images { images, classes, targets } => {
                let batch = images.pick(rows.iter().copied());
                let batch = if recipe.recipe == RecipeName::Airbench {
                    // An image that is flipped in every other epoch repeats less than one flipped by chance.
                    recipe.augment.apply_gently(batch, rows.iter().map(|row| (row + epoch) % 2 == 1), rng)
                } else {
                    recipe.augment.apply(batch, rng)
                };
                let logits = network.forward(pixels::to_tensor(&batch), Mode::TRAIN); // [batch, classes]
                let mut targets = pick_rows(targets, classes.len(), rows);
                loss::smooth(&mut targets, classes.len(), recipe.smoothing);
                loss::cross_entropy(logits, tensor::matrix(targets, classes.len())).mean()
            }
        }
    }
}

/// A network between two epochs.
#[derive(Serialize, Deserialize)]
pub struct Fitting {
    network: Network,
    optimiser: Optimiser,
    /// The rows, in the order of the last epoch.
    order: Vec<usize>,
    pub epochs_left: usize,
}

impl Fitting {
    pub fn new(arch: &Arch, set: &TrainingSet, recipe: &Recipe, device: &Device, rng: &mut Rng) -> Self {
        let shape = set.shape();
        let classes = set.classes().len();
        let optimiser = recipe.optimiser();
        let (init, optimiser, outputs) = match set {
            TrainingSet::Table(samples) => (Init::Glorot, optimiser, samples.outputs()),
            TrainingSet::Images { .. } => (arch.init(), optimiser.with_guard(), classes),
        };
        let mut network = Network::new(shape, &arch.layers(shape, outputs), init, rng).on(device);
        if let (Arch::Airbench, TrainingSet::Images { images, .. }) = (arch, set) {
            network.freeze_first_layer(whitening::filters(images));
        }
        Self {
            network,
            optimiser,
            order: (0..set.len()).collect(),
            // With one class there is nothing to learn.
            epochs_left: if classes == 1 { 0 } else { recipe.epochs },
        }
    }

    /// `progress` is told the share of all the epochs that is done.
    pub fn epoch(
        &mut self,
        set: &TrainingSet,
        recipe: &Recipe,
        rng: &mut Rng,
        progress: &dyn Fn(f64),
    ) -> Result<()> {
        let steps_an_epoch = self.order.len().div_ceil(recipe.batch);
        let steps_before = (recipe.epochs - self.epochs_left) * steps_an_epoch;
        self.order.shuffle(rng);
        for (step, rows) in self.order.chunks(recipe.batch).enumerate() {
            let done = ((steps_before + step) as f64 + 0.5) / (recipe.epochs * steps_an_epoch) as f64;
            self.optimiser.rate_scale = recipe.schedule.rate_scale(done);
            self.network.track();
            let loss = set.loss(&mut self.network, rows, self.epochs_left, recipe, rng);
            self.optimiser.step(&mut self.network, loss)?;
            if step % set.steps_between_progress() == 0 {
                progress(done);
            }
        }
        self.epochs_left -= 1;
        Network::check_finite([&self.network])
    }

    pub fn into_network(self) -> Network {
        self.network
    }
}
