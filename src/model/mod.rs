//! Models of our own: build, fit, save, load, export.

mod arch;
mod choice;
pub mod device;
pub mod export;
pub mod features;
mod file;
pub mod fit;
pub mod head;
mod head_file;
mod member;
pub mod nn;
mod trees;

use std::sync::Arc;

pub use arch::{Arch, IMAGE_MLP};
pub use choice::CopyChoice;
pub use export::Signature;
pub use features::{Input, View, ViewName, Views};
pub use fit::recipe::{FitOptions, Recipe};
pub use fit::train::{Training, train};
pub use member::Readout;
use member::{CHUNK, Function, Member};
pub use mimetry_kernels::Rule;
pub use nn::dense::Dense;
pub use nn::forward::Mode;
pub use nn::layer::{Filter, Init, Layer};
pub use nn::network::Network;
pub use nn::optimiser::Optimiser;
use trees::Trees;

use self::features::Source;
use self::head::Head;
use self::nn::loss;
use crate::data::Inputs;
use crate::support::cancel;
use crate::{Error, Result};

/// A model that takes raw inputs: a trained target, or a copy. It gives the weighted mean of the answers of its members and its head.
#[derive(Clone)]
pub struct Model {
    pub input: Input,
    pub output: Output,
    members: Vec<Member>,
    head: Option<Head>,
}

/// What a model gives for each input.
#[derive(Clone, Debug, PartialEq)]
pub enum Output {
    /// A probability for each of these.
    Classes(Vec<String>),
    Number,
}

impl Output {
    /// A number has none.
    pub fn classes(&self) -> &[String] {
        match self {
            Self::Classes(classes) => classes,
            Self::Number => &[],
        }
    }

    /// How many values an answer has.
    pub fn width(&self) -> usize {
        self.classes().len().max(1)
    }

    /// How many outputs a model of a table needs for that.
    pub fn outputs(&self) -> usize {
        loss::outputs_for(self.width())
    }
}

impl Model {
    /// A classifier whose networks have equal votes, and see what [`Input::encode`] gives.
    pub fn of(input: Input, classes: Vec<String>, networks: Vec<Network>) -> Self {
        let functions = networks.into_iter().map(Function::Network).collect();
        Self::of_equals(input, Output::Classes(classes), functions, Readout::PLAIN)
    }

    /// The same, where each network comes with its share of the vote.
    pub fn of_voters(input: Input, classes: Vec<String>, voters: Vec<(Network, f64)>) -> Self {
        let (networks, shares): (Vec<Network>, Vec<f64>) = voters.into_iter().unzip();
        let mut model = Self::of(input, classes, networks);
        for (member, share) in model.members.iter_mut().zip(shares) {
            member.weight = share;
        }
        model
    }

    /// A model of one network, which sees what [`Input::encode`] gives.
    pub fn of_one(input: Input, output: Output, network: Network, readout: Readout) -> Self {
        Self::of_equals(input, output, vec![Function::Network(network)], readout)
    }

    fn of_equals(input: Input, output: Output, functions: Vec<Function>, readout: Readout) -> Self {
        let view = match &input {
            Input::Table(schema) => Some(Arc::new(View::range(schema))),
            Input::Image(_) => None,
        };
        let weight = 1.0 / functions.len() as f64;
        let member = |function| Member { view: view.clone(), function, readout, weight };
        Self { input, output, members: functions.into_iter().map(member).collect(), head: None }
    }

    pub fn of_head(input: Input, output: Output, head: Head) -> Self {
        Self { input, output, members: Vec::new(), head: Some(head) }
    }

    /// This model of a head alone, with `share` of its vote given to the members of `other`.
    pub fn sharing_with(mut self, mut other: Self, share: f64) -> Self {
        other.members.iter_mut().for_each(|member| member.weight *= share);
        self.members = if share > 0.0 { other.members } else { Vec::new() };
        self.head = self.head.filter(|_| share < 1.0).map(|head| Head { weight: 1.0 - share, ..head });
        self
    }

    /// A regressor has none.
    pub fn classes(&self) -> &[String] {
        self.output.classes()
    }

    /// An equal vote of this model and another of the same input and output. Neither has a head.
    pub fn averaged_with(mut self, other: Self) -> Self {
        self.members.extend(other.members);
        for member in &mut self.members {
            member.weight /= 2.0;
        }
        self
    }

    /// A model of one member alone.
    pub fn only_member(&self, position: usize) -> Self {
        let members = vec![Member { weight: 1.0, ..self.members[position].clone() }];
        Self { input: self.input.clone(), output: self.output.clone(), members, head: None }
    }

    /// The views of a table that its members see, each once.
    fn views(&self) -> Vec<&Arc<View>> {
        let mut views: Vec<&Arc<View>> = Vec::new();
        for view in self.members.iter().filter_map(|member| member.view.as_ref()) {
            if !views.iter().any(|known| Arc::ptr_eq(known, view)) {
                views.push(view);
            }
        }
        views
    }

    /// A classifier's: `[inputs, classes]`.
    pub fn probabilities(&self, inputs: &Inputs) -> Result<Vec<f32>> {
        Ok(self.predict(inputs)?.into_iter().map(|probability| probability as f32).collect())
    }

    /// For each input, the probability of each class, or the number.
    pub fn predict(&self, inputs: &Inputs) -> Result<Vec<f64>> {
        let at_a_time = match inputs {
            // Matching levels by name takes time, so a table is encoded in larger pieces.
            Inputs::Table(table) if !table.is_wide() && self.head.is_none() => 8 * CHUNK,
            Inputs::Table(_) | Inputs::Images(_) => inputs.batch_size(CHUNK),
        };
        // Encoding no inputs is enough to compare the columns or the shape.
        self.input.encode(&inputs.pick([]))?;
        let mut answers = Vec::with_capacity(inputs.len() * self.output.width());
        for chunk in inputs.chunks(at_a_time) {
            let mut total = match (&self.input, &chunk) {
                _ if self.members.is_empty() => vec![0.0; chunk.len() * self.output.width()],
                (Input::Table(schema), Inputs::Table(table)) => {
                    self.predict_cells(&schema.cells_of(table)?)?
                }
                _ => {
                    let pixels = self.input.encode(&chunk)?;
                    self.vote(chunk.len(), |_| &pixels)?
                }
            };
            if let Some(head) = &self.head {
                let outputs = head.outputs(&chunk, &self.input)?;
                add_vote(&mut total, head.weight, head.readout.answers(&outputs, chunk.len(), &self.output))?;
            }
            answers.extend(total);
        }
        Ok(answers)
    }

    /// The inputs that its ONNX file takes in place of pictures and texts, by name: each `[inputs, features]`.
    pub fn head_inputs(&self, inputs: &Inputs) -> Result<Vec<(String, Vec<f32>)>> {
        let Some(Head { terms, encoder, .. }) = &self.head else { return Ok(Vec::new()) };
        let sources =
            terms.iter().map(|term| &term.source).filter(|source| !matches!(source, Source::Cells { .. }));
        sources
            .map(|source| Ok((source.name(), source.features(inputs, &self.input, encoder.as_deref())?)))
            .collect()
    }

    /// The members' part of [`Self::predict`], for rows that [`Schema::cells_of`](crate::data::Schema::cells_of) has read.
    pub fn predict_cells(&self, cells: &[f64]) -> Result<Vec<f64>> {
        let views = self.views();
        let encoded: Vec<Vec<f32>> = views.iter().map(|view| view.encode(cells)).collect();
        self.vote(cells.len() / views[0].columns.len(), |member| &encoded[member.position_among(&views)])
    }

    /// `features` gives what a member sees of the `rows`.
    fn vote<'a>(&self, rows: usize, features: impl Fn(&Member) -> &'a [f32]) -> Result<Vec<f64>> {
        let mut total = vec![0.0; rows * self.output.width()];
        for member in self.members.iter().filter(|_| rows > 0) {
            cancel::check()?;
            let encoded = features(member);
            let outputs = member.function.outputs(encoded, encoded.len() / rows);
            add_vote(&mut total, member.weight, member.readout.answers(&outputs, rows, &self.output))?;
        }
        Ok(total)
    }
}

fn add_vote(total: &mut [f64], weight: f64, answers: Vec<f64>) -> Result<()> {
    total.iter_mut().zip(answers).for_each(|(total, answer)| *total += weight * answer);
    if total.iter().all(|value| value.is_finite()) { Ok(()) } else { Err(Error::Diverged) }
}
