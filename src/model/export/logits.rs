//! Networks and trees as nodes, from an encoded batch to its logits.

use super::builder::Builder;
use crate::model::nn::forward::LEAKY_SLOPE;
use crate::model::nn::network::Stage;
use crate::model::nn::tensor;
use crate::model::{Filter, Layer, Network, Trees};
use crate::onnx::proto::Attribute;

pub fn of_network(graph: &mut Builder, network: &Network, input: &String) -> String {
    let (mut x, mut other_paths) = (input.clone(), Vec::new());
    for Stage { layer, input: shape, parameters } in &network.stages {
        let tensors = layer.tensors(*shape).into_iter().zip(parameters);
        let own: Vec<String> = tensors
            .map(|((_, sizes), parameter)| graph.floats(&sizes, &tensor::values(parameter.values.clone())))
            .collect();
        let with_own: Vec<&String> = [&x].into_iter().chain(&own).collect();
        let square = |name: &str, side: usize| Attribute::wholes(name, [side; 2]);
        x = match *layer {
            Layer::Linear { .. } => graph.node("Gemm", &with_own, vec![Attribute::one("transB", 1)]),
            Layer::Conv(Filter { stride, padding, .. }) => graph.node(
                "Conv",
                &with_own,
                vec![square("strides", stride), Attribute::wholes("pads", [padding; 4])],
            ),
            Layer::BatchNorm { affine: true } => {
                graph.plain("BatchNormalization", &[&x, &own[2], &own[3], &own[0], &own[1]])
            }
            Layer::Relu => graph.plain("Relu", &[&x]),
            Layer::Tanh => graph.plain("Tanh", &[&x]),
            Layer::LeakyRelu => {
                let slope = graph.floats(&[1], &[LEAKY_SLOPE]);
                graph.plain("PRelu", &[&x, &slope])
            }
            Layer::MaxPool { kernel } => {
                graph.node("MaxPool", &[&x], vec![square("kernel_shape", kernel), square("strides", 2)])
            }
            // ONNX has no adaptive pooling, but it is a product with a matrix on either side.
            Layer::AveragePool { side } => {
                let rows = graph.floats(&[side, shape.height], &averages(side, shape.height));
                let columns = crate::data::transpose_each(&averages(side, shape.width), side, shape.width);
                let (columns, shorter) =
                    (graph.floats(&[shape.width, side], &columns), graph.plain("MatMul", &[&rows, &x]));
                graph.plain("MatMul", &[&shorter, &columns])
            }
            Layer::Dropout => x,
            Layer::Flatten => graph.plain("Flatten", &[&x]),
            Layer::Branch => {
                other_paths.push(x.clone());
                x
            }
            Layer::Shortcut => std::mem::replace(other_paths.last_mut().expect("a block is open"), x),
            Layer::Join => {
                let sum = graph.plain("Add", &[&other_paths.pop().expect("a block is open"), &x]);
                graph.plain("Relu", &[&sum])
            }
            Layer::AppendInput => graph.across("Concat", &[&x, input]),
            Layer::BatchNorm { affine: false }
            | Layer::ConvTranspose(_)
            | Layer::Upsample
            | Layer::Unflatten { .. } => {
                unreachable!("only a generator has such a layer")
            }
        };
    }
    x
}

/// For each of `outputs`, the weight of each of `inputs` in its window.
fn averages(outputs: usize, inputs: usize) -> Vec<f32> {
    let weights = |output: usize| {
        let window = output * inputs / outputs..((output + 1) * inputs).div_ceil(outputs);
        (0..inputs).map(move |input| f32::from(window.contains(&input)) / window.len() as f32)
    };
    (0..outputs).flat_map(weights).collect()
}

pub fn of_trees(graph: &mut Builder, trees: &Trees, input: &String) -> String {
    let (mut links, mut thresholds, mut modes) = (Vec::new(), Vec::new(), Vec::new());
    let (mut leaves, mut weights) = (Vec::new(), Vec::new());
    for (tree, &[root, output]) in trees.roots.iter().enumerate() {
        // A node's number within its tree is its place in this queue.
        let (mut queue, mut number) = (vec![root], 0);
        while let Some(node) = queue.get(number).map(|&at| trees.nodes[at as usize]) {
            if node.below == 0 {
                links.push([tree, number, 0, 0, 0]);
                leaves.push([tree, number, output as usize]);
                weights.push(node.value);
            } else {
                links.push([tree, number, node.input as usize, queue.len(), queue.len() + 1]);
                queue.extend([node.below, node.above]);
            }
            thresholds.push(node.value);
            modes.push(if node.below == 0 { "LEAF" } else { "BRANCH_LT" });
            number += 1;
        }
    }
    let of_links =
        ["nodes_treeids", "nodes_nodeids", "nodes_featureids", "nodes_truenodeids", "nodes_falsenodeids"];
    let of_leaves = ["target_treeids", "target_nodeids", "target_ids"];
    let mut attributes = vec![
        Attribute::one("n_targets", trees.outputs as i64),
        Attribute::reals("nodes_values", thresholds),
        Attribute::texts("nodes_modes", modes),
        Attribute::reals("target_weights", weights),
    ];
    attributes.extend(
        of_links.iter().zip(0..).map(|(name, at)| Attribute::wholes(name, links.iter().map(|link| link[at]))),
    );
    attributes.extend(
        of_leaves
            .iter()
            .zip(0..)
            .map(|(name, at)| Attribute::wholes(name, leaves.iter().map(|leaf| leaf[at]))),
    );
    graph.node("TreeEnsembleRegressor", &[input], attributes)
}
