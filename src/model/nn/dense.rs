//! A network of tables on plain slices, for the thousands of tiny passes of the gradient explainer.

use mimetry_kernels::Factor;

use super::tensor;
use crate::model::{Function, Input, Layer, Member, Model, Readout, View};

pub struct Dense(Vec<DenseLayer>);

enum DenseLayer {
    Linear {
        forward: Factor,
        backward: Box<Factor>,
        bias: Vec<f32>,
    },
    Relu,
    Tanh,
    /// With the widths of the two parts of a row.
    AppendInput {
        own: usize,
        appended: usize,
    },
}

/// The input and then the output of each layer, each `[rows, its width]`.
pub struct LayerOutputs(Vec<Vec<f32>>);

impl LayerOutputs {
    /// The last layer's: `[rows, outputs]`.
    pub fn outputs(&self) -> &[f32] {
        self.0.last().expect("it holds the input")
    }
}

impl Dense {
    /// `None` unless the model is one network of such layers, which sees what [`Input::encode`] gives.
    pub fn of(model: &Model) -> Option<Self> {
        let [Member { function: Function::Network(network), view, readout: Readout::PLAIN, .. }] =
            &model.members[..]
        else {
            return None;
        };
        if model.head.is_some() {
            return None;
        }
        if let (Input::Table(schema), Some(view)) = (&model.input, view)
            && **view != View::range(schema)
        {
            return None;
        }
        let mut layers = Vec::new();
        for stage in network.stages.iter().filter(|stage| stage.layer != Layer::Flatten) {
            layers.push(match stage.layer {
                Layer::Linear { outputs } => {
                    let [weight, bias] = [0, 1].map(|at| tensor::values(stage.parameters[at].values.clone()));
                    let forward = Factor::transposed(&weight, stage.input.channels);
                    let backward = Box::new(Factor::new(&weight, outputs));
                    DenseLayer::Linear { forward, backward, bias }
                }
                Layer::Relu => DenseLayer::Relu,
                Layer::Tanh => DenseLayer::Tanh,
                Layer::AppendInput => DenseLayer::AppendInput {
                    own: stage.input.channels,
                    appended: model.input.shape().values(),
                },
                _ => return None,
            });
        }
        Some(Self(layers))
    }

    /// Takes `[rows, features]`.
    pub fn forward(&self, encoded: Vec<f32>) -> LayerOutputs {
        let mut values = vec![encoded];
        for layer in &self.0 {
            let last = values.last().expect("it holds the input");
            values.push(match layer {
                DenseLayer::Linear { forward, bias, .. } => forward.after(last, Some(bias)),
                DenseLayer::Relu => last.iter().map(|&value| if value > 0.0 { value } else { 0.0 }).collect(),
                DenseLayer::Tanh => last.iter().map(|value| value.tanh()).collect(),
                DenseLayer::AppendInput { own, appended } => {
                    let rows = last.chunks(*own).zip(values[0].chunks(*appended));
                    rows.flat_map(|(own, appended)| own.iter().chain(appended)).copied().collect()
                }
            });
        }
        LayerOutputs(values)
    }

    /// Carries the `gradient` at the outputs, `[rows, outputs]`, back to the input: `[rows, features]`.
    pub fn backward(&self, LayerOutputs(values): &LayerOutputs, mut gradient: Vec<f32>) -> Vec<f32> {
        let mut at_input = vec![0.0; values[0].len()];
        for (layer, outputs) in self.0.iter().zip(&values[1..]).rev() {
            match layer {
                DenseLayer::Relu => {
                    for (gradient, &output) in gradient.iter_mut().zip(outputs) {
                        *gradient = if output > 0.0 { *gradient } else { 0.0 };
                    }
                }
                DenseLayer::Tanh => {
                    for (gradient, output) in gradient.iter_mut().zip(outputs) {
                        *gradient *= 1.0 - output * output;
                    }
                }
                DenseLayer::Linear { backward, .. } => gradient = backward.after(&gradient, None),
                &DenseLayer::AppendInput { own, appended } => {
                    let mut of_own = Vec::with_capacity(gradient.len());
                    for (row, at_input) in gradient.chunks(own + appended).zip(at_input.chunks_mut(appended))
                    {
                        of_own.extend(&row[..own]);
                        add(at_input, &row[own..]);
                    }
                    gradient = of_own;
                }
            }
        }
        add(&mut at_input, &gradient);
        at_input
    }
}

fn add(sums: &mut [f32], values: &[f32]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += value;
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
        let shape = Shape::flat(5);
        let rows = Vec::from_iter((0..15).map(|at| (at as f32).sin()));
        let output_gradient = Vec::from_iter((0..9).map(|at| (at as f32).cos()));
        for arch in [Arch::Linear, Arch::LinearTanh, Arch::Mlp(vec![7, 20])] {
            let network =
                Network::new(shape, &arch.layers(shape, 3), Init::PyTorch, &mut rng::seeded(0, "test"));
            let tracked = tensor::tracked(tensor::matrix(rows.clone(), 5));
            let outputs = network.eval(tracked.clone());
            let gradients = (outputs.clone() * tensor::matrix(output_gradient.clone(), 3)).sum().backward();

            let dense = Dense::of(&Model::of(Input::Image(shape), Vec::new(), vec![network])).unwrap();
            let pass = dense.forward(rows.clone());
            assert_close(pass.outputs(), &tensor::values(outputs));
            assert_close(
                &dense.backward(&pass, output_gradient.clone()),
                &tensor::values(tracked.grad(&gradients).unwrap()),
            );
        }
    }
}
