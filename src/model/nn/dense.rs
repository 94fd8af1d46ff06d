//! A network of tables on plain slices, for the thousands of tiny passes of the gradient explainer.

use mimetry_kernels::Factor;

use super::tensor;
use crate::model::{Layer, Model};

pub struct Dense(Vec<Step>);

enum Step {
    Linear { forward: Factor, backward: Box<Factor>, bias: Vec<f32> },
    Relu,
    Tanh,
    AppendInput { own: usize, appended: usize },
}

/// The input and what each step made of it, row by row.
pub struct Pass(Vec<Vec<f32>>);

impl Pass {
    pub fn outputs(&self) -> &[f32] {
        self.0.last().expect("it holds the input")
    }
}

impl Dense {
    /// `None` unless the model is one network of such layers.
    pub fn of(model: &Model) -> Option<Self> {
        let ([network], None) = (&model.networks[..], &model.trees) else { return None };
        let mut steps = Vec::new();
        for stage in network.stages.iter().filter(|stage| stage.layer != Layer::Flatten) {
            steps.push(match stage.layer {
                Layer::Linear { outputs } => {
                    let [weight, bias] = [0, 1].map(|at| tensor::values(stage.parameters[at].values.clone()));
                    let forward = Factor::transposed(&weight, stage.input.channels);
                    Step::Linear { forward, backward: Box::new(Factor::new(&weight, outputs)), bias }
                }
                Layer::Relu => Step::Relu,
                Layer::Tanh => Step::Tanh,
                Layer::AppendInput => {
                    Step::AppendInput { own: stage.input.channels, appended: model.input.shape().values() }
                }
                _ => return None,
            });
        }
        Some(Self(steps))
    }

    pub fn forward(&self, encoded: Vec<f32>) -> Pass {
        let mut values = vec![encoded];
        for step in &self.0 {
            let last = values.last().expect("it holds the input");
            values.push(match step {
                Step::Linear { forward, bias, .. } => forward.after(last, Some(bias)),
                Step::Relu => last.iter().map(|&value| if value > 0.0 { value } else { 0.0 }).collect(),
                Step::Tanh => last.iter().map(|value| value.tanh()).collect(),
                Step::AppendInput { own, appended } => {
                    let rows = last.chunks(*own).zip(values[0].chunks(*appended));
                    rows.flat_map(|(own, appended)| own.iter().chain(appended)).copied().collect()
                }
            });
        }
        Pass(values)
    }

    /// Carries the `slopes` of the outputs back to the input.
    pub fn backward(&self, Pass(values): &Pass, mut slopes: Vec<f32>) -> Vec<f32> {
        let mut at_input = vec![0.0; values[0].len()];
        for (step, made) in self.0.iter().zip(&values[1..]).rev() {
            let pairs = slopes.iter_mut().zip(made);
            match step {
                Step::Relu => pairs.for_each(|(slope, &made)| *slope = if made > 0.0 { *slope } else { 0.0 }),
                Step::Tanh => pairs.for_each(|(slope, made)| *slope *= 1.0 - made * made),
                Step::Linear { backward, .. } => slopes = backward.after(&slopes, None),
                &Step::AppendInput { own, appended } => {
                    let rows = || slopes.chunks(own + appended);
                    at_input
                        .iter_mut()
                        .zip(rows().flat_map(|row| &row[own..]))
                        .for_each(|(sum, slope)| *sum += slope);
                    slopes = rows().flat_map(|row| &row[..own]).copied().collect();
                }
            }
        }
        at_input.iter_mut().zip(slopes).for_each(|(sum, slope)| *sum += slope);
        at_input
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Shape;
    use crate::model::{Arch, Init, Input, Network};
    use crate::support::rng;
    use crate::testing::assert_close;

    #[test]
    fn outputs_and_gradients_are_burns() {
        let (shape, rows) = (Shape::flat(5), Vec::from_iter((0..15).map(|at| (at as f32).sin())));
        let slopes = Vec::from_iter((0..9).map(|at| (at as f32).cos()));
        for arch in [Arch::Linear, Arch::LinearTanh, Arch::Mlp(vec![7, 20])] {
            let network =
                Network::new(shape, &arch.layers(shape, 3), Init::PyTorch, &mut rng::seeded(0, "test"));
            let tracked = tensor::tracked(tensor::matrix(rows.clone(), 5));
            let outputs = network.eval(tracked.clone());
            let gradients = (outputs.clone() * tensor::matrix(slopes.clone(), 3)).sum().backward();

            let dense = Dense::of(&Model::of(Input::Image(shape), Vec::new(), vec![network])).unwrap();
            let pass = dense.forward(rows.clone());
            assert_close(pass.outputs(), &tensor::values(outputs));
            assert_close(
                &dense.backward(&pass, slopes.clone()),
                &tensor::values(tracked.grad(&gradients).unwrap()),
            );
        }
    }
}
