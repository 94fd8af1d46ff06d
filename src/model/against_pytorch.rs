//! Layers, losses and optimiser steps beside PyTorch's results.

use burn::tensor::Tensor;
use serde_json::Value;

use super::{Init, Layer, Mode, Network, Optimiser, Rule, loss, tensor};
use crate::data::Shape;
use crate::support::rng;
use crate::testing::{assert_close, floats, pytorch};

fn network_and_input(case: &Value) -> (Network, Tensor<2>) {
    let input: Shape = serde_json::from_value(case["input"].clone()).unwrap();
    let layers: Vec<Layer> = serde_json::from_value(case["layers"].clone()).unwrap();
    let mut network = Network::new(input, &layers, Init::PyTorch, &mut rng::seeded(0, "test"));
    let parameters = network.stages.iter_mut().flat_map(|stage| &mut stage.parameters);
    for (parameter, values) in parameters.zip(case["before"].as_array().unwrap()) {
        parameter.values = tensor::vector(floats(values));
    }
    (network, tensor::matrix(floats(&case["x"]), input.values()))
}

fn parameters(network: &Network) -> Vec<Vec<f32>> {
    let parameters = network.stages.iter().flat_map(|stage| &stage.parameters);
    parameters.map(|parameter| tensor::values(parameter.values.clone())).collect()
}

#[track_caller]
fn assert_all_close(actual: Vec<Vec<f32>>, expected: &Value) {
    assert_eq!(actual.len(), expected.as_array().unwrap().len());
    actual.iter().enumerate().for_each(|(at, actual)| assert_close(actual, &floats(&expected[at])));
}

#[test]
fn every_layer_agrees_forward_and_backward_in_both_modes() {
    for name in ["classifier", "generator"] {
        let case = &pytorch()[name];
        let (mut network, x) = network_and_input(case);
        let slopes = tensor::vector(floats(&case["slopes"])).reshape([x.dims()[0] as i64, -1]);

        network.track();
        let input = tensor::tracked(x.clone());
        let output = network.forward(input.clone(), Mode::TRAIN);
        assert_close(&tensor::values(output.clone()), &floats(&case["train"]));
        let gradients = (output * slopes.clone()).sum().backward();
        assert_close(&tensor::values(input.grad(&gradients).unwrap()), &floats(&case["train_gradient"]));
        assert_all_close(
            network.take_gradients(gradients).into_iter().map(tensor::values).collect(),
            &case["gradients"],
        );
        assert_all_close(parameters(&network), &case["after"]);

        assert_close(&tensor::values(network.eval(x.clone())), &floats(&case["eval"]));
        let input = tensor::tracked(x);
        let gradients = (network.eval(input.clone()) * slopes).sum().backward();
        assert_close(&tensor::values(input.grad(&gradients).unwrap()), &floats(&case["eval_gradient"]));
    }
}

#[test]
fn optimisers_agree_over_four_steps() {
    for (name, mut optimiser) in [
        ("sgd", Optimiser::new(Rule::Sgd { decay: 0.05 }, 0.1).with_clip(0.25)),
        ("adam", Optimiser::new(Rule::Adam, 0.01)),
        ("rmsprop", Optimiser::new(Rule::RmsProp, 0.01).with_l1(0.01)),
    ] {
        let case = &pytorch()[name];
        let (mut network, x) = network_and_input(case);
        let labels: Vec<usize> = serde_json::from_value(case["labels"].clone()).unwrap();
        for _ in 0..4 {
            network.track();
            let logits = network.forward(x.clone(), Mode::TRAIN);
            let targets = tensor::matrix(loss::one_hot(&labels, 3), 3);
            optimiser.step(&mut network, loss::cross_entropy(logits, targets).mean());
        }
        assert_all_close(parameters(&network), &case["after"]);
    }
}

#[test]
fn losses_agree() {
    let case = &pytorch()["losses"];
    let (logits, probabilities) =
        (tensor::matrix(floats(&case["logits"]), 3), floats(&case["probabilities"]));
    let check = |name: &str, losses: Tensor<2>| assert_close(&tensor::values(losses), &floats(&case[name]));
    check("hard", loss::cross_entropy(logits.clone(), tensor::matrix(loss::one_hot(&[2, 0, 1, 1], 3), 3)));
    check("soft", loss::cross_entropy(logits.clone(), tensor::matrix(probabilities.clone(), 3)));
    let pseudo_logits = probabilities.chunks(3).flat_map(loss::pseudo_logits).collect();
    check("squared", loss::squared_error(logits.clone(), tensor::matrix(pseudo_logits, 3)));
    let two = loss::one_logit_a_class(logits.narrow(1, 0, 1), 2);
    check("binary", loss::cross_entropy(two, tensor::matrix(loss::one_hot(&[0, 1, 1, 0], 2), 2)));
    assert!(loss::pseudo_logits(&[0.0, 1.0]).iter().all(|logit| logit.is_finite()));
}

/// By hand. The loss is the sum of the outputs at x = (1, 2), so each row's gradient is (1, 2) and
/// each bias's is 1. At rate 0.1 a first step moves a row by 0.1 gradients, and a second by 0.19.
#[test]
fn a_grown_head_keeps_its_rows_and_their_momentum() {
    let rng = &mut rng::seeded(0, "test");
    let mut network = Network::new(Shape::flat(2), &[Layer::Linear { outputs: 1 }], Init::PyTorch, rng);
    let mut optimiser = Optimiser::new(Rule::Sgd { decay: 0.0 }, 0.1);
    let mut step = |network: &mut Network| {
        let before = parameters(network).concat();
        network.track();
        let loss = network.forward(tensor::matrix(vec![1.0, 2.0], 2), Mode::TRAIN).sum();
        optimiser.step(network, loss);
        before
            .iter()
            .zip(parameters(network).concat())
            .map(|(before, after)| before - after)
            .collect::<Vec<_>>()
    };
    assert_close(&step(&mut network), &[0.1, 0.2, 0.1]);

    let old = parameters(&network);
    network.grow_head(2, rng);
    let grown = parameters(&network);
    assert_eq!((&grown[0][..2], &grown[1][..1]), (&old[0][..], &old[1][..]));
    assert!(grown[0][2..].iter().all(|weight| *weight != 0.0 && weight.abs() <= 0.5f32.sqrt()));
    assert_close(&step(&mut network), &[0.19, 0.38, 0.1, 0.2, 0.19, 0.1]);
}
