//! Networks and trees as nodes, from an encoded batch to their outputs.

use super::attribute;
use super::builder::Builder;
use crate::data::{Shape, transpose_each};
use crate::model::nn::forward::LEAKY_SLOPE;
use crate::model::nn::network::Stage;
use crate::model::nn::tensor;
use crate::model::{Layer, Network, Trees};

pub fn of_network(graph: &mut Builder, network: &Network, input: &str) -> String {
    let mut x = input.to_owned();
    // For each residual block that is open, the path that is not being followed.
    let mut other_paths = Vec::new();
    for Stage { layer, input: shape, parameters } in &network.stages {
        let mut weights = Vec::new();
        for ((_, sizes), parameter) in layer.tensors(*shape).into_iter().zip(parameters) {
            weights.push(graph.floats(&sizes, &tensor::values(parameter.values.clone())));
        }
        let mut x_and_weights = vec![x.as_str()];
        x_and_weights.extend(weights.iter().map(String::as_str));

        x = match *layer {
            Layer::Linear { .. } => {
                graph.node_with("Gemm", &x_and_weights, vec![attribute::int("transB", 1)])
            }
            Layer::Conv(convolution) => {
                let strides = attribute::ints("strides", [convolution.stride; 2]);
                let pads = attribute::ints("pads", [convolution.padding; 4]);
                graph.node_with("Conv", &x_and_weights, vec![strides, pads])
            }
            Layer::BatchNorm { affine: true } => {
                let mean = &weights[0];
                let variance = &weights[1];
                let scale = &weights[2];
                let bias = &weights[3];
                graph.node("BatchNormalization", &[&x, scale, bias, mean, variance])
            }
            Layer::Relu => graph.node("Relu", &[&x]),
            Layer::Tanh => graph.node("Tanh", &[&x]),
            Layer::LeakyRelu => {
                let slope = graph.floats(&[1], &[LEAKY_SLOPE]);
                graph.node("PRelu", &[&x, &slope])
            }
            Layer::MaxPool { kernel } => {
                let kernel_shape = attribute::ints("kernel_shape", [kernel; 2]);
                graph.node_with("MaxPool", &[&x], vec![kernel_shape, attribute::ints("strides", [2; 2])])
            }
            Layer::AveragePool { side } => adaptive_average_pool(graph, &x, *shape, side),
            Layer::Dropout => x,
            Layer::Flatten => graph.node("Flatten", &[&x]),
            Layer::Branch => {
                other_paths.push(x.clone());
                x
            }
            Layer::Shortcut => std::mem::replace(other_paths.last_mut().expect("a block is open"), x),
            Layer::Join => {
                let other_path = other_paths.pop().expect("a block is open");
                let sum = graph.node("Add", &[&other_path, &x]);
                graph.node("Relu", &[&sum])
            }
            Layer::AppendInput => graph.along_rows("Concat", &[&x, input]),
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

/// ONNX has no adaptive pooling, but it is a product with a matrix on either side.
fn adaptive_average_pool(graph: &mut Builder, images: &str, shape: Shape, side: usize) -> String {
    let over_rows = graph.floats(&[side, shape.height], &averaging_matrix(side, shape.height));
    let transposed = transpose_each(&averaging_matrix(side, shape.width), side, shape.width);
    let over_columns = graph.floats(&[shape.width, side], &transposed);
    let shorter = graph.node("MatMul", &[&over_rows, images]); // [batch, channels, side, width]
    graph.node("MatMul", &[&shorter, &over_columns]) // [batch, channels, side, side]
}

/// The weight of each input in each output's window, as `[outputs, inputs]`.
fn averaging_matrix(outputs: usize, inputs: usize) -> Vec<f32> {
    let mut weights = Vec::with_capacity(outputs * inputs);
    for output in 0..outputs {
        let window = output * inputs / outputs..((output + 1) * inputs).div_ceil(outputs);
        for input in 0..inputs {
            weights.push(f32::from(window.contains(&input)) / window.len() as f32);
        }
    }
    weights
}

/// A tree's node as ONNX lists it. A leaf has zeros for its feature and its children.
#[derive(Default)]
struct TreeNode {
    tree: usize,
    id: usize,
    is_leaf: bool,
    feature: usize,
    threshold: f32,
    id_below: usize,
    id_above: usize,
}

/// What a leaf adds to one output.
struct Leaf {
    tree: usize,
    id: usize,
    output: usize,
    weight: f32,
}

pub fn of_trees(graph: &mut Builder, trees: &Trees, input: &str) -> String {
    let mut nodes = Vec::new();
    let mut leaves = Vec::new();
    for (tree, &[root, first_output]) in trees.roots.iter().enumerate() {
        // A node's id within its tree is its position in this queue.
        let mut queue = vec![root];
        let mut id = 0;
        while id < queue.len() {
            let node = trees.nodes[queue[id] as usize];
            let values = trees.values_of(queue[id] as usize);
            let is_leaf = node.is_leaf();
            let mut listed = TreeNode { tree, id, is_leaf, threshold: values[0], ..TreeNode::default() };
            if is_leaf {
                let outputs = (first_output as usize..).zip(values);
                leaves.extend(outputs.map(|(output, &weight)| Leaf { tree, id, output, weight }));
            } else {
                listed.feature = node.input as usize;
                listed.id_below = queue.len();
                listed.id_above = queue.len() + 1;
                queue.extend([node.below, node.above]);
            }
            nodes.push(listed);
            id += 1;
        }
    }
    let mode = |node: &TreeNode| if node.is_leaf { "LEAF" } else { "BRANCH_LT" };
    let attributes = vec![
        attribute::int("n_targets", trees.outputs as i64),
        attribute::floats("nodes_values", nodes.iter().map(|node| node.threshold).collect()),
        attribute::strings("nodes_modes", nodes.iter().map(mode)),
        attribute::floats("target_weights", leaves.iter().map(|leaf| leaf.weight).collect()),
        attribute::ints("nodes_treeids", nodes.iter().map(|node| node.tree)),
        attribute::ints("nodes_nodeids", nodes.iter().map(|node| node.id)),
        attribute::ints("nodes_featureids", nodes.iter().map(|node| node.feature)),
        attribute::ints("nodes_truenodeids", nodes.iter().map(|node| node.id_below)),
        attribute::ints("nodes_falsenodeids", nodes.iter().map(|node| node.id_above)),
        attribute::ints("target_treeids", leaves.iter().map(|leaf| leaf.tree)),
        attribute::ints("target_nodeids", leaves.iter().map(|leaf| leaf.id)),
        attribute::ints("target_ids", leaves.iter().map(|leaf| leaf.output)),
    ];
    graph.node_with("TreeEnsembleRegressor", &[input], attributes)
}
