//! Classifiers of our own: build, fit, save, load, export.

mod arch;
mod choice;
pub mod device;
pub mod export;
pub mod features;
mod file;
pub mod fit;
pub mod nn;
mod trees;

pub use arch::Arch;
use burn::tensor::Tensor;
use burn::tensor::activation::softmax;
pub use choice::CopyChoice;
pub use export::Signature;
pub use features::Input;
pub use fit::recipe::{FitOptions, Recipe};
pub use fit::train::{Training, train};
pub use mimetry_kernels::Rule;
pub use nn::dense::Dense;
pub use nn::forward::Mode;
pub use nn::layer::{Filter, Init, Layer};
pub use nn::network::Network;
pub use nn::optimiser::Optimiser;
use trees::Trees;

use self::nn::{loss, tensor};
use crate::data::Inputs;
use crate::support::cancel;
use crate::{Error, Result};

/// Inputs pass through a network this many at a time. The size is fixed, so that sums are too.
const CHUNK: usize = 250;

/// A classifier that takes raw inputs: a trained target, or a copy.
/// It turns them into features, and averages the probabilities that its members give for those.
#[derive(Clone)]
pub struct Model {
    pub input: Input,
    pub classes: Vec<String>,
    /// Networks, and then at most one set of trees, which is all that a model file can hold.
    members: Vec<Member>,
}

/// One voter of a model.
#[derive(Clone)]
enum Member {
    Network(Network),
    Trees(Trees),
}

impl Member {
    /// From `[rows, features]` to `[rows, outputs]`.
    fn outputs(&self, encoded: &[f32], features: usize) -> Tensor<2> {
        match self {
            Self::Network(network) => network.eval(tensor::matrix(encoded.to_vec(), features)),
            Self::Trees(trees) => tensor::matrix(trees.logits(encoded, features), trees.outputs),
        }
    }
}

impl Model {
    pub fn of(input: Input, classes: Vec<String>, networks: Vec<Network>) -> Self {
        Self { input, classes, members: networks.into_iter().map(Member::Network).collect() }
    }

    fn with_trees(mut self, trees: Trees) -> Self {
        self.members.push(Member::Trees(trees));
        self
    }

    fn networks(&self) -> impl Iterator<Item = &Network> {
        self.members.iter().filter_map(|member| match member {
            Member::Network(network) => Some(network),
            Member::Trees(_) => None,
        })
    }

    fn trees(&self) -> Option<&Trees> {
        self.members.iter().find_map(|member| match member {
            Member::Network(_) => None,
            Member::Trees(trees) => Some(trees),
        })
    }

    /// A vote of this model and another of the same architecture, input and classes.
    /// Two sets of trees become one, whose logits are their mean.
    pub fn averaged_with(mut self, other: Self) -> Self {
        for member in other.members {
            match (self.members.last_mut(), member) {
                (Some(Member::Trees(own)), Member::Trees(theirs)) => own.average_with(theirs),
                (_, member) => self.members.push(member),
            }
        }
        self
    }

    /// `[inputs, classes]`.
    pub fn probabilities(&self, inputs: &Inputs) -> Result<Vec<f32>> {
        let encoded_at_a_time = match inputs {
            // Matching levels by name takes time, so a table is encoded in larger pieces.
            Inputs::Table(table) if !table.is_wide() => 8 * CHUNK,
            Inputs::Table(_) | Inputs::Images(_) => CHUNK,
        };
        let mut probabilities = Vec::with_capacity(inputs.len() * self.classes.len());
        for chunk in inputs.chunks(encoded_at_a_time) {
            cancel::check()?;
            let encoded = self.input.encode(&chunk)?;
            probabilities.extend(self.probabilities_of_encoded(&encoded)?);
        }
        Ok(probabilities)
    }

    /// From `[inputs, features]`, as [`Input::encode`] gives them, to `[inputs, classes]`.
    pub fn probabilities_of_encoded(&self, encoded: &[f32]) -> Result<Vec<f32>> {
        let features = self.input.shape().values();
        let mut probabilities = Vec::new();
        for chunk in encoded.chunks(CHUNK * features) {
            probabilities.extend(tensor::values(self.mean_vote(chunk, features)));
        }
        if probabilities.iter().all(|value| value.is_finite()) {
            Ok(probabilities)
        } else {
            Err(Error::Diverged)
        }
    }

    /// From `[rows, features]` to `[rows, classes]`.
    fn mean_vote(&self, encoded: &[f32], features: usize) -> Tensor<2> {
        let vote = |member: &Member| {
            let logits = loss::one_logit_a_class(member.outputs(encoded, features), self.classes.len());
            softmax(logits, 1)
        };
        let (first, others) = self.members.split_first().expect("a model has a member");
        let mut total = vote(first);
        for member in others {
            total = tensor::beside(vote(member), &total) + total;
        }
        total / self.members.len() as f32
    }
}
