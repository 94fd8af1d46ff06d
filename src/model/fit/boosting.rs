//! `trees`: gradient boosting by Forust, with one booster for each output.

use forust_ml::sampler::SampleMethod;
use forust_ml::tree::Tree;
use forust_ml::{GradientBooster, Matrix};
use rand::RngExt;

use super::recipe::Recipe;
use super::table::Samples;
use crate::model::Trees;
use crate::model::trees::Node;
use crate::support::interrupt;
use crate::support::rng::Rng;

const RATE: f32 = 0.15;
/// The shares that each tree sees, where there are enough to leave some out.
const ROWS_A_TREE: f32 = 0.7;
const COLUMNS_A_TREE: f64 = 0.6;

pub fn fit(samples: &Samples, recipe: &Recipe, rng: &mut Rng) -> Trees {
    let (count, width, outputs) = (samples.len(), samples.width(), samples.outputs());
    let column =
        |column: usize| samples.encoded[column..].iter().step_by(width).map(|&value| f64::from(value));
    let columns: Vec<f64> = (0..width).flat_map(column).collect();
    let weights = vec![1.0; count];
    let mut trees = Trees { outputs, roots: Vec::new(), nodes: Vec::new() };
    for (output, class) in (samples.classes.len() - outputs..samples.classes.len()).enumerate() {
        interrupt::stop_if_asked();
        let targets: Vec<f64> = (0..count).map(|row| samples.target(row)[class].into()).collect();
        let mut booster = GradientBooster::default()
            .set_iterations(recipe.trees)
            .set_max_depth(recipe.depth)
            .set_learning_rate(RATE)
            .set_l2(1.0)
            .set_min_leaf_weight(0.01)
            .set_sample_method(SampleMethod::Random)
            .set_subsample(if count > 20 { ROWS_A_TREE } else { 1.0 })
            .set_colsample_bytree(if width > 4 { COLUMNS_A_TREE } else { 1.0 })
            .set_nbins(128)
            .set_initialize_base_score(false)
            .set_base_score(0.0)
            .set_parallel(false)
            .set_seed(rng.random());
        booster
            .fit(&Matrix::new(&columns, count, width), &targets, &weights, None)
            .expect("the samples are finite");
        for tree in &booster.trees {
            trees.roots.push([trees.nodes.len() as u32, output as u32]);
            take_over(tree, 0, samples.encoded.chunks(width).collect(), &mut trees.nodes);
        }
    }
    trees
}

/// Appends the node `at` and all below it, which `rows` reach, and returns its position. Forust cuts at a value
/// that it saw. The true cut is as likely anywhere in the gap below that, so ours goes in the middle.
fn take_over(tree: &Tree, at: usize, rows: Vec<&[f32]>, nodes: &mut Vec<Node>) -> u32 {
    let (node, position) = (&tree.nodes[at], nodes.len());
    nodes.push(Node { value: node.weight_value, ..Node::default() });
    if !node.is_leaf {
        let (input, cut) = (node.split_feature, (node.split_value as f32).min(f32::MAX));
        let (below, above): (Vec<_>, Vec<_>) = rows.into_iter().partition(|row| row[input] < cut);
        let highest = below.iter().map(|row| row[input]).reduce(f32::max);
        let gap = highest.zip(above.iter().map(|row| row[input]).reduce(f32::min));
        let value = gap.map_or(cut, |(low, high)| low.midpoint(high).max(low.next_up()));
        let below = take_over(tree, node.left_child, below, nodes);
        let above = take_over(tree, node.right_child, above, nodes);
        nodes[position] = Node { input: input as u32, below, above, value };
    }
    position as u32
}
