//! Layers, losses and optimiser steps beside PyTorch's results.

use burn::tensor::Tensor;
use serde_json::Value;

use super::layer::Role;
use super::{loss, tensor};
use crate::data::Shape;
use crate::model::{CopyChoice, Init, Layer, Mode, Network, Optimiser, Output, Readout, Rule};
use crate::support::rng;
use crate::testing::{assert_close, floats, pytorch};

fn network_and_input(case: &Value) -> (Network, Tensor<2>) {
    let input: Shape = serde_json::from_value(case["input"].clone()).unwrap();
    let layers: Vec<Layer> = serde_json::from_value(case["layers"].clone()).unwrap();
    let mut network = Network::new(input, &layers, Init::PyTorch, &mut rng::seeded(0, "test"));
    for (parameter, values) in network.parameters_mut().zip(case["before"].as_array().unwrap()) {
        parameter.values = tensor::vector(floats(values));
    }
    (network, tensor::matrix(floats(&case["x"]), input.values()))
}

fn parameters(network: &Network) -> Vec<Vec<f32>> {
    network.parameters().map(|parameter| tensor::values(parameter.values.clone())).collect()
}

#[track_caller]
fn assert_all_close(actual: Vec<Vec<f32>>, expected: &Value) {
    assert_eq!(actual.len(), expected.as_array().unwrap().len());
    for (at, actual) in actual.iter().enumerate() {
        assert_close(actual, &floats(&expected[at]));
    }
}

#[test]
fn every_layer_agrees_forward_and_backward_in_both_modes() {
    for name in ["classifier", "generator", "strided"] {
        let case = &pytorch()[name];
        let (mut network, x) = network_and_input(case);
        let output_gradient = tensor::vector(floats(&case["slopes"])).reshape([x.dims()[0] as i64, -1]);

        network.track();
        let input = tensor::tracked(x.clone());
        let output = network.forward(input.clone(), Mode::TRAIN);
        assert_close(&tensor::values(output.clone()), &floats(&case["train"]));
        let gradients = (output * output_gradient.clone()).sum().backward();
        assert_close(&tensor::values(input.grad(&gradients).unwrap()), &floats(&case["train_gradient"]));
        assert_all_close(
            network.take_gradients(gradients).into_iter().map(tensor::values).collect(),
            &case["gradients"],
        );
        assert_all_close(parameters(&network), &case["after"]);

        assert_close(&tensor::values(network.eval(x.clone())), &floats(&case["eval"]));
        let input = tensor::tracked(x);
        let gradients = (network.eval(input.clone()) * output_gradient).sum().backward();
        assert_close(&tensor::values(input.grad(&gradients).unwrap()), &floats(&case["eval_gradient"]));
    }
}

/// The values from −1 to 1 that `make_architectures.py` also computes, since 134 million cannot be stored.
fn fixed(count: usize, salt: usize, scale: f32, shift: f32) -> Tensor<1> {
    let value = |at: usize| {
        let mixed = ((at + 1_000_003 * salt) as u32).wrapping_mul(2_654_435_761);
        ((mixed ^ mixed >> 15).wrapping_mul(2_246_822_519) >> 8) as f32 / (1 << 23) as f32 - 1.0
    };
    tensor::vector((0..count).map(|at| value(at) * scale + shift).collect())
}

#[test]
fn every_architecture_has_pytorchs_parameter_count_and_output() {
    let cases: Vec<Value> =
        serde_json::from_str(include_str!("../../../tests/fixtures/architectures.json")).unwrap();
    assert_eq!(cases.len(), 24);
    for case in cases {
        let shape: Shape = serde_json::from_value(case["shape"].clone()).unwrap();
        let choice: CopyChoice = serde_json::from_value(case["arch"].clone()).unwrap();
        let arch = choice.for_images(shape).unwrap();
        let expected = floats(&case["output"]);
        let layers = arch.layers(shape, expected.len() / 2);
        assert_eq!(Network::parameter_count(shape, &layers), case["parameters"], "{arch} {shape}");

        let mut network = Network::new(shape, &layers, Init::PyTorch, &mut rng::seeded(0, "test"));
        let mut salt = 0;
        for stage in &mut network.stages {
            for (parameter, (role, sizes)) in
                stage.parameters.iter_mut().zip(stage.layer.tensors(stage.input))
            {
                let (scale, shift) = match role {
                    Role::Weight => ((4.0 / sizes[1..].iter().product::<usize>() as f32).sqrt(), 0.0),
                    Role::Scale | Role::RunningVariance => (0.25, 1.0),
                    _ => (0.05, 0.0),
                };
                salt += 1;
                parameter.values = fixed(sizes.iter().product(), salt, scale, shift);
            }
        }
        let actual =
            tensor::values(network.eval(fixed(2 * shape.values(), 0, 1.0, 0.0).reshape([2, shape.values()])));
        let largest = expected.iter().fold(0f32, |largest, value| largest.max(value.abs()));
        let agree = |(actual, expected): (&f32, &f32)| (actual - expected).abs() <= 5e-5 * largest;
        assert!(actual.iter().zip(&expected).all(agree), "{arch} {shape}: {actual:?}, not {expected:?}");
    }
}

#[test]
fn dropout_doubles_a_fresh_half_in_training_and_nothing_otherwise() {
    let mut network =
        Network::new(Shape::flat(1000), &[Layer::Dropout], Init::PyTorch, &mut rng::seeded(0, "test"));
    let ones = tensor::matrix(vec![1.0; 1000], 1000);
    let [first, second] = [(); 2].map(|()| tensor::values(network.forward(ones.clone(), Mode::TRAIN)));
    assert!(first != second && first.iter().all(|value| [0.0, 2.0].contains(value)));
    assert!((900.0..1100.0).contains(&first.iter().sum::<f32>()));
    assert_eq!(tensor::values(network.eval(ones)), [1.0; 1000]);
}

#[test]
fn optimisers_agree_over_four_steps() {
    for (name, mut optimiser) in [
        ("sgd", Optimiser::new(Rule::Sgd { momentum: 0.9, decay: 0.05 }, 0.1).with_clip(0.25)),
        ("adam", Optimiser::new(Rule::Adam { momentum: 0.5 }, 0.01)),
        ("adamw", Optimiser::new(Rule::Adam { momentum: 0.9 }, 0.01).with_decay(0.3)),
        ("muon", Optimiser::muon(0.01).with_decay(0.3)),
        ("rmsprop", Optimiser::new(Rule::RmsProp, 0.01).with_l1(0.01)),
    ] {
        let case = &pytorch()[name];
        let (mut network, x) = network_and_input(case);
        let labels: Vec<usize> = serde_json::from_value(case["labels"].clone()).unwrap();
        for _ in 0..4 {
            network.track();
            let logits = network.forward(x.clone(), Mode::TRAIN);
            let targets = tensor::matrix(loss::one_hot(&labels, 3), 3);
            optimiser.step(&mut network, loss::cross_entropy(logits, targets).mean()).unwrap();
        }
        assert_all_close(parameters(&network), &case["after"]);
    }
}

#[test]
fn losses_agree() {
    let case = &pytorch()["losses"];
    let logits = tensor::matrix(floats(&case["logits"]), 3);
    let probabilities = floats(&case["probabilities"]);
    let check = |name: &str, losses: Tensor<2>| assert_close(&tensor::values(losses), &floats(&case[name]));
    check("hard", loss::cross_entropy(logits.clone(), tensor::matrix(loss::one_hot(&[2, 0, 1, 1], 3), 3)));
    check("soft", loss::cross_entropy(logits.clone(), tensor::matrix(probabilities.clone(), 3)));
    let mut pseudo_logits = probabilities;
    for row in pseudo_logits.chunks_mut(3) {
        loss::to_pseudo_logits(row);
    }
    let pseudo_logits = tensor::matrix(pseudo_logits, 3);
    check("squared", loss::squared_error(logits.clone(), pseudo_logits.clone()));
    check("absolute", loss::absolute_error(logits.clone(), pseudo_logits));
    let two_classes = Output::Classes(vec![String::new(); 2]);
    let probabilities = Readout::PLAIN.answers(&tensor::values(logits.narrow(1, 0, 1)), 4, &two_classes);
    let losses = probabilities.chunks(2).zip([0, 1, 1, 0]).map(|(shares, label)| -shares[label].ln() as f32);
    assert_close(&Vec::from_iter(losses), &floats(&case["binary"]));
    let mut certain = [0.0, 1.0];
    loss::to_pseudo_logits(&mut certain);
    assert!(certain.iter().all(|logit| logit.is_finite()));
}

/// By hand. The loss is the sum of the outputs at x = (1, 2), so each row's gradient is (1, 2) and
/// each bias's is 1. At rate 0.1 a first step moves a row by 0.1 gradients, and a second by 0.19.
#[test]
fn a_grown_head_keeps_its_rows_and_their_momentum() {
    let rng = &mut rng::seeded(0, "test");
    let mut network = Network::new(Shape::flat(2), &[Layer::Linear { outputs: 1 }], Init::PyTorch, rng);
    let mut optimiser = Optimiser::new(Rule::Sgd { momentum: 0.9, decay: 0.0 }, 0.1);
    let mut step = |network: &mut Network| {
        let before = parameters(network).concat();
        network.track();
        let loss = network.forward(tensor::matrix(vec![1.0, 2.0], 2), Mode::TRAIN).sum();
        optimiser.step(network, loss).unwrap();
        before
            .iter()
            .zip(parameters(network).concat())
            .map(|(before, after)| before - after)
            .collect::<Vec<_>>()
    };
    assert_close(&step(&mut network), &[0.1, 0.2, 0.1]);

    let old = parameters(&network);
    network.grow_head(2, Init::PyTorch, rng);
    let grown = parameters(&network);
    assert_eq!((&grown[0][..2], &grown[1][..1]), (&old[0][..], &old[1][..]));
    assert!(grown[0][2..].iter().all(|weight| *weight != 0.0 && weight.abs() <= 0.5f32.sqrt()));
    assert_close(&step(&mut network), &[0.19, 0.38, 0.1, 0.2, 0.19, 0.1]);
}
