//! PyTorch's update rules. Burn's own keep their state private, and a growing head must extend it.

use burn::tensor::Tensor;

use super::Network;
use super::layer::Role;

#[derive(Clone, Copy)]
pub enum Rule {
    /// Momentum 0.9, with weight decay on every parameter.
    Sgd { decay: f64 },
    /// Betas 0.9 and 0.999, epsilon 1e-8.
    Adam,
    /// Keras's defaults: decay 0.9, epsilon 1e-7.
    RmsProp,
}

pub struct Optimiser {
    rule: Rule,
    pub rate: f64,
    l1: f64,
    clip: f64,
    steps: i32,
    /// For each parameter, running means of its gradient and of the gradient's square.
    moments: Vec<[Option<Tensor<1>>; 2]>,
}

impl Optimiser {
    pub fn new(rule: Rule, rate: f64) -> Self {
        Self { rule, rate, l1: 0.0, clip: 0.0, steps: 0, moments: Vec::new() }
    }

    /// Adds `l1` times the absolute weights to the loss. Biases go free.
    pub fn with_l1(self, l1: f64) -> Self {
        Self { l1, ..self }
    }

    /// Caps the norm of the whole gradient. Zero means no cap.
    pub fn with_clip(self, clip: f64) -> Self {
        Self { clip, ..self }
    }

    /// Takes one step down `loss`, which a tracked `network` computed.
    pub fn step(&mut self, network: &mut Network, loss: Tensor<1>) {
        let gradients = self.clipped(network.take_gradients(loss.backward()));
        self.moments.resize(gradients.len(), [None, None]);
        self.steps = self.steps.saturating_add(1);
        for ((parameter, mut gradient), [mean, square]) in
            network.learned().zip(gradients).zip(&mut self.moments)
        {
            let values = parameter.values.clone();
            if self.l1 > 0.0 && parameter.role == Role::Weight {
                gradient = gradient + values.clone().sign() * self.l1;
            }
            let change = match self.rule {
                Rule::Sgd { decay } => accumulate(mean, 0.9, gradient + values.clone() * decay) * self.rate,
                Rule::RmsProp => {
                    let square = accumulate(square, 0.9, gradient.clone().square() * 0.1);
                    gradient / (square.sqrt() + 1e-7) * self.rate
                }
                Rule::Adam => {
                    let mean = accumulate(mean, 0.9, gradient.clone() * 0.1);
                    let square = accumulate(square, 0.999, gradient.square() * 0.001);
                    let spread = (square / (1.0 - 0.999f64.powi(self.steps))).sqrt() + 1e-8;
                    mean / spread * (self.rate / (1.0 - 0.9f64.powi(self.steps)))
                }
            };
            parameter.values = values - change;
        }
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

/// Sets `moment` to `keep · moment + addition`. Values that it does not have yet start from zero.
fn accumulate(moment: &mut Option<Tensor<1>>, keep: f64, addition: Tensor<1>) -> Tensor<1> {
    let updated = match moment.take() {
        None => addition,
        Some(old) if old.dims() == addition.dims() => old * keep + addition,
        Some(old) => addition.zeros_like().slice_assign(0..old.dims()[0], old * keep) + addition,
    };
    moment.insert(updated).clone()
}
