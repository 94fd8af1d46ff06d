//! Fitting a classifier to examples that are all at hand.

use burn::tensor::Device;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::{Arch, Init, Input, Mode, Model, Network, Optimiser, Rule, loss, tensor};
use crate::Result;
use crate::support::numbers::{Amount, Count};
use crate::support::rng::Rng;

/// The `fit.*` settings. Each replaces one value of the recipe for the kind of input.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub epochs: Option<Count<100_000>>,
    pub batch: Option<Count<65_536>>,
    pub rate: Option<Amount>,
    pub l1: Option<Amount>,
}

#[derive(Serialize)]
pub struct Recipe {
    pub epochs: usize,
    pub batch: usize,
    pub rate: f64,
    pub l1: f64,
}

impl Options {
    pub fn recipe(&self, input: &Input) -> Recipe {
        let usual = match input {
            // The counterfactual paper's, with Keras's defaults where the paper is silent.
            Input::Table(_) => Recipe { epochs: 100, batch: 32, rate: 0.001, l1: 0.001 },
            Input::Image(_) => Recipe { epochs: 5, batch: 128, rate: 0.1, l1: 0.0 },
        };
        Recipe {
            epochs: self.epochs.map_or(usual.epochs, |epochs| epochs.0),
            batch: self.batch.map_or(usual.batch, |batch| batch.0),
            rate: self.rate.map_or(usual.rate, |rate| rate.0),
            l1: self.l1.map_or(usual.l1, |l1| l1.0),
        }
    }
}

/// What a model should learn.
pub struct Examples<'a> {
    pub input: &'a Input,
    pub classes: &'a [String],
    /// Row by row, as [`Input::encode`] gives them.
    pub encoded: &'a [f32],
    /// One probability for each row and class.
    pub targets: &'a [f32],
}

/// Trains a resolved `arch` from scratch. `progress` hears the share of the work that is done.
pub fn fit(
    arch: &Arch,
    examples: &Examples,
    options: &Options,
    device: &Device,
    rng: &mut Rng,
    progress: &dyn Fn(f64),
) -> Result<Model> {
    let Examples { input, classes, encoded, targets } = *examples;
    let recipe = options.recipe(input);
    let (init, mut optimiser, outputs) = match input {
        Input::Table(_) => {
            let outputs = if classes.len() == 2 { 1 } else { classes.len() };
            (Init::Glorot, Optimiser::new(Rule::RmsProp, recipe.rate), outputs)
        }
        Input::Image(_) => (
            Init::PyTorch,
            Optimiser::new(Rule::Sgd { decay: 5e-4 }, recipe.rate).with_clip(1.0),
            classes.len(),
        ),
    };
    optimiser = optimiser.with_l1(recipe.l1);
    let mut network = Network::new(input.shape(), &arch.layers(input.shape(), outputs), init, rng).on(device);

    let gather = |values: &[f32], width: usize, rows: &[usize]| {
        let rows: Vec<&[f32]> = rows.iter().map(|&row| &values[row * width..][..width]).collect();
        tensor::matrix(rows.concat(), width)
    };
    let mut order: Vec<usize> = (0..targets.len() / classes.len()).collect();
    let batches = order.len().div_ceil(recipe.batch);
    // With one class there is nothing to learn.
    let epochs = if classes.len() > 1 { recipe.epochs } else { 0 };
    for epoch in 0..epochs {
        order.shuffle(rng);
        for (batch, rows) in order.chunks(recipe.batch).enumerate() {
            let done = ((epoch * batches + batch) as f64 + 0.5) / (epochs * batches) as f64;
            if let Input::Image(_) = input {
                optimiser.rate = recipe.rate * warm_up_and_decay(done);
            }
            network.track();
            let outputs = network.forward(gather(encoded, input.shape().values(), rows), Mode::TRAIN);
            let logits = loss::one_logit_a_class(outputs, classes.len());
            optimiser
                .step(&mut network, loss::cross_entropy(logits, gather(targets, classes.len(), rows)).mean());
            if batch % 32 == 0 {
                progress(done);
            }
        }
        network.check_finite()?;
    }
    Ok(Model { input: input.clone(), classes: classes.to_vec(), networks: vec![network] })
}

/// Rises to one over the first fifth of the work, and falls to zero over the rest.
fn warm_up_and_decay(done: f64) -> f64 {
    (done / 0.2).min((1.0 - done) / 0.8)
}
