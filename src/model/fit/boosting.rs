//! `trees`: gradient boosting by Forust, with one booster for each output.

use std::sync::Arc;

use forust_ml::sampler::SampleMethod;
use forust_ml::tree::Tree;
use forust_ml::{GradientBooster, Matrix};
use rand::RngExt;

use super::detached;
use super::recipe::Recipe;
use super::samples::Samples;
use crate::Result;
use crate::model::trees::{Node, Trees};
use crate::support::cancel;
use crate::support::rng::Rng;

const RATE: f32 = 0.15;
/// The shares that each tree sees, where there are enough to leave some out.
const ROWS_A_TREE: f32 = 0.7;
const COLUMNS_A_TREE: f64 = 0.6;

pub fn fit(samples: &Samples, recipe: &Recipe, rng: &mut Rng) -> Result<Trees> {
    let rows = samples.len();
    let features = samples.features();
    let outputs = samples.outputs();
    let columns = Arc::new(by_column(samples));
    let mut trees = Trees { outputs, roots: Vec::new(), nodes: Vec::new() };
    for output in 0..outputs {
        // A single output stands for the second of two classes.
        let class = samples.classes.len() - outputs + output;
        let targets: Vec<f64> = (0..rows).map(|row| samples.target(row)[class].into()).collect();
        let mut booster = booster(recipe, rows, features, rng.random());
        let columns = Arc::clone(&columns);
        let grown = detached::run(move || {
            let weights = vec![1.0; rows];
            let data = Matrix::new(&columns, rows, features);
            booster.fit(&data, &targets, &weights, None).expect("the samples are finite");
            booster.trees
        })?;
        for tree in &grown {
            cancel::check()?;
            let root = convert(tree, 0, samples.encoded.chunks(features).collect(), &mut trees.nodes);
            trees.roots.push([root, output as u32]);
        }
    }
    Ok(trees)
}

/// `[features, rows]`, as Forust takes them.
fn by_column(samples: &Samples) -> Vec<f64> {
    let features = samples.features();
    let mut columns = Vec::with_capacity(samples.encoded.len());
    for feature in 0..features {
        let column = samples.encoded[feature..].iter().step_by(features);
        columns.extend(column.map(|&value| f64::from(value)));
    }
    columns
}

fn booster(recipe: &Recipe, rows: usize, features: usize, seed: u64) -> GradientBooster {
    GradientBooster::default()
        .set_iterations(recipe.trees)
        .set_max_depth(recipe.depth)
        .set_learning_rate(RATE)
        .set_l2(1.0)
        .set_min_leaf_weight(0.01)
        .set_sample_method(SampleMethod::Random)
        .set_subsample(if rows > 20 { ROWS_A_TREE } else { 1.0 })
        .set_colsample_bytree(if features > 4 { COLUMNS_A_TREE } else { 1.0 })
        .set_nbins(128)
        .set_initialize_base_score(false)
        .set_base_score(0.0)
        .set_parallel(false)
        .set_seed(seed)
}

/// Appends Forust's node `at` and all below it to `nodes`, and returns its position there.
/// `rows` are those that reach the node.
fn convert(tree: &Tree, at: usize, rows: Vec<&[f32]>, nodes: &mut Vec<Node>) -> u32 {
    let node = &tree.nodes[at];
    let position = nodes.len();
    nodes.push(Node { value: node.weight_value, ..Node::default() });
    if !node.is_leaf {
        let feature = node.split_feature;
        let cut = (node.split_value as f32).min(f32::MAX);
        let (rows_below, rows_above): (Vec<_>, Vec<_>) = rows.into_iter().partition(|row| row[feature] < cut);

        // Forust cuts at a value that it saw. The true cut is as likely anywhere in the gap below
        // that value, so ours goes in the middle.
        let highest_below = rows_below.iter().map(|row| row[feature]).reduce(f32::max);
        let lowest_above = rows_above.iter().map(|row| row[feature]).reduce(f32::min);
        let value = match (highest_below, lowest_above) {
            (Some(low), Some(high)) => low.midpoint(high).max(low.next_up()),
            _ => cut,
        };
        let below = convert(tree, node.left_child, rows_below, nodes);
        let above = convert(tree, node.right_child, rows_above, nodes);
        nodes[position] = Node { input: feature as u32, below, above, value };
    }
    position as u32
}
