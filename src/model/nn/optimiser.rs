//! An optimiser's state. Burn's own keep theirs private, and a growing head must extend it.

use burn::tensor::Tensor;
use mimetry_kernels::{Rule, Step, orthogonalise};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::layer::Role;
use super::stored::Tensors;
use crate::Result;
use crate::model::Network;
use crate::support::cancel;

const MUON_MOMENTUM: f32 = 0.9;
/// The longest step of SGD that the guard against divergence lets pass.
const LONGEST_STEP: f64 = 0.1;

#[derive(Clone, Serialize, Deserialize)]
pub struct Optimiser {
    rule: Rule,
    rate: f64,
    /// What a schedule multiplies the rate by.
    pub rate_scale: f64,
    l1: f64,
    decay: f64,
    clip: f64,
    /// Whether the weights of convolutions follow Muon, in place of the rule.
    muon: bool,
    steps: i32,
    /// For each parameter, the running means that the rule keeps.
    moments: Vec<Tensors>,
}

impl Optimiser {
    pub fn new(rule: Rule, rate: f64) -> Self {
        Self {
            rule,
            rate,
            rate_scale: 1.0,
            l1: 0.0,
            decay: 0.0,
            clip: 0.0,
            muon: false,
            steps: 0,
            moments: Vec::new(),
        }
    }

    /// The usual optimiser of an image classifier.
    pub fn sgd(rate: f64) -> Self {
        Self::new(Rule::Sgd { momentum: 0.9, decay: 5e-4 }, rate)
    }

    /// Muon (Jordan and others, 2024) for the weights of convolutions, and Adam for the rest. Muon takes a
    /// step of one length in every direction of a layer, and so learns in far fewer steps.
    pub fn muon(rate: f64) -> Self {
        Self { muon: true, ..Self::new(Rule::Adam { momentum: 0.9 }, rate) }
    }

    /// Adds `l1` times the absolute weights to the loss. Biases are not penalised.
    pub fn with_l1(self, l1: f64) -> Self {
        Self { l1, ..self }
    }

    /// Shrinks each parameter by `decay` times the rate before each step, which makes Adam AdamW.
    pub fn with_decay(self, decay: f64) -> Self {
        Self { decay, ..self }
    }

    /// Caps the norm of the whole gradient. Zero means no cap.
    pub fn with_clip(self, clip: f64) -> Self {
        Self { clip, ..self }
    }

    /// The cap that guards against divergence. SGD diverges by long steps, so a low rate allows a larger gradient.
    pub fn with_guard(self) -> Self {
        let clip = match self.rule {
            Rule::Sgd { .. } => (LONGEST_STEP / self.rate).max(1.0),
            _ => 1.0,
        };
        self.with_clip(clip)
    }

    /// How many steps it has taken.
    pub fn steps(&self) -> usize {
        self.steps as usize
    }

    /// Takes one step down `loss`, which a tracked `network` computed. It fails only if the work is cancelled.
    pub fn step(&mut self, network: &mut Network, loss: Tensor<1>) -> Result<()> {
        cancel::check()?;
        let gradients = self.clipped(network.take_gradients(loss.backward()));
        self.moments.resize(gradients.len(), Tensors::default());
        self.steps = self.steps.saturating_add(1);
        let rate = (self.rate * self.rate_scale) as f32;
        let filter_counts = if self.muon { network.filter_counts() } else { vec![None; gradients.len()] };
        let mut for_muon = Vec::new();
        for (((parameter, gradient), Tensors(moments)), filters) in
            network.learned().zip(gradients).zip(&mut self.moments).zip(filter_counts)
        {
            // The moments of new parameters, and of a head's new rows, start from zero.
            moments.resize_with(self.rule.moments(), || gradient.zeros_like());
            for moment in moments.iter_mut().filter(|moment| moment.dims() != gradient.dims()) {
                *moment = gradient.zeros_like().slice_assign(0..moment.dims()[0], moment.clone());
            }
            let l1 = if parameter.role == Role::Weight { self.l1 as f32 } else { 0.0 };
            if self.decay > 0.0 {
                parameter.values.inplace(|values| values * (1.0 - rate * self.decay as f32));
            }
            if let Some(filters) = filters {
                let gradient =
                    if l1 > 0.0 { gradient + parameter.values.clone().sign() * l1 } else { gradient };
                for_muon.push((&mut parameter.values, gradient, &mut moments[0], filters));
            } else {
                let step = Step { rule: self.rule, rate, l1, number: self.steps };
                parameter.values.inplace(|values| step.apply(values, gradient, moments));
            }
        }
        for_muon.into_par_iter().for_each(|(values, gradient, velocity, filters)| {
            values.inplace(|values| values - muon_direction(gradient, velocity, filters) * rate);
        });
        Ok(())
    }

    fn clipped(&self, gradients: Vec<Tensor<1>>) -> Vec<Tensor<1>> {
        if self.clip == 0.0 {
            return gradients;
        }
        let squares = gradients.iter().map(|gradient| gradient.clone().square().sum());
        let norm = squares.reduce(Tensor::add).expect("a network has parameters").sqrt();
        let factor = ((norm + 1e-6).recip() * self.clip).clamp_max(1.0);
        gradients.into_iter().map(|gradient| gradient * factor.clone()).collect()
    }
}

/// Nesterov's direction made orthogonal, and scaled to be as long as Adam's usually is.
fn muon_direction(gradient: Tensor<1>, velocity: &mut Tensor<1>, rows: usize) -> Tensor<1> {
    let longer_side = rows.max(gradient.dims()[0] / rows);
    velocity.inplace(|velocity| velocity * MUON_MOMENTUM + gradient.clone());
    orthogonalise(gradient + velocity.clone() * MUON_MOMENTUM, rows) * (0.2 * (longer_side as f32).sqrt())
}
