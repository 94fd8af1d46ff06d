//! `trees`: gradient boosting with Newton steps (Chen and Guestrin, 2016).
//!
//! One tree serves all the classes, so that many classes cost little more than two. With more than three, its
//! cuts are chosen on three random sums of their gradients, as in SketchBoost (Iosipoi and Vakhrushev, 2022).

use rand::RngExt;
use rand_distr::StandardNormal;

use super::loss::Loss;
use super::samples::Samples;
use super::tree::{self, GRADIENTS, Shape, SortedFeature, Sums};
use crate::Result;
use crate::model::Output;
use crate::model::trees::{Node, Trees};
use crate::support::cancel;
use crate::support::rng::Rng;

/// Of a wide table, a tree sees about this many full columns, and those that have proved their worth.
const MOST_COLUMNS_A_TREE: f64 = 60.0;

pub struct Boosting {
    pub trees: usize,
    pub depth: usize,
    pub rate: f32,
    /// The penalty on the squared value of a leaf.
    pub l2: f32,
    /// The shares that each tree sees, where there are enough to leave some out.
    pub rows_a_tree: f64,
    pub features_a_tree: f64,
}

impl Boosting {
    /// A number says more than a label does, so its trees can do with fewer rows, and a weaker penalty.
    pub fn usual(trees: usize, depth: usize, output: &Output) -> Self {
        let of_classes = Self { trees, depth, rate: 0.15, l2: 1.0, rows_a_tree: 0.7, features_a_tree: 0.6 };
        match output {
            Output::Classes(_) => of_classes,
            Output::Number => Self { l2: 0.3, rows_a_tree: 0.45, features_a_tree: 0.9, ..of_classes },
        }
    }

    pub fn fit(&self, samples: &Samples, rng: &mut Rng) -> Result<Trees> {
        let (rows, outputs) = (samples.len(), samples.outputs());
        let features = SortedFeature::each_of(&samples.encoded, samples.features());
        let full_columns =
            features.iter().map(|feature| feature.others.len()).sum::<usize>() as f64 / rows as f64;
        let usual_chance = if features.len() > 4 { self.features_a_tree } else { 1.0 };
        let mut chances = vec![usual_chance.min(MOST_COLUMNS_A_TREE / full_columns); samples.features()];
        let row_chance = if rows > 20 { self.rows_a_tree } else { 1.0 };
        let Self { l2, rate, .. } = *self;

        let loss = Loss::new(&samples.targets);
        let mut trees =
            Trees { outputs, leaf_width: outputs, roots: Vec::new(), nodes: Vec::new(), values: Vec::new() };
        let mut so_far = vec![0.0; outputs * rows]; // [outputs, rows]
        for _ in 0..self.trees {
            cancel::check()?;
            let mut gradient = so_far.clone();
            loss.to_gradient(&mut gradient);
            let mut curvature = loss.curvature(&gradient);
            // A row that is left out still shows where the gaps are.
            let is_seen: Vec<f32> = (0..rows).map(|_| rng.random_bool(row_chance).into()).collect();
            for of_output in gradient.chunks_mut(rows).chain(curvature.chunks_mut(rows)) {
                of_output.iter_mut().zip(&is_seen).for_each(|(value, is_seen)| *value *= is_seen);
            }

            let seen: Vec<&SortedFeature> =
                features.iter().filter(|sorted| rng.random_bool(chances[sorted.feature])).collect();
            let shape = tree::grow(
                &samples.encoded,
                &seen,
                &sketch(&gradient, &curvature, rows, rng),
                self.depth,
                l2,
            );
            if !shape.nodes[0].is_leaf() {
                chances[shape.nodes[0].input as usize] = usual_chance;
            }
            let steps = steps(&shape, &gradient, &curvature, l2, rate);
            for (so_far, steps) in so_far.chunks_mut(rows).zip(&steps) {
                so_far
                    .iter_mut()
                    .zip(&shape.leaf_of_row)
                    .for_each(|(sum, &leaf)| *sum += steps[leaf as usize]);
            }
            add_tree(&mut trees, &shape, &steps);
        }
        Ok(trees)
    }
}

/// Each row's gradients or random sums of them, with its mean curvature. Both come as `[outputs, rows]`.
fn sketch(gradient: &[f32], curvature: &[f32], rows: usize, rng: &mut Rng) -> Vec<Sums> {
    let outputs = gradient.len() / rows;
    let mut sums = vec![Sums::default(); rows];
    for (output, (gradient, curvature)) in gradient.chunks(rows).zip(curvature.chunks(rows)).enumerate() {
        let factors: [f32; GRADIENTS] = std::array::from_fn(|at| {
            if outputs > GRADIENTS { rng.sample(StandardNormal) } else { (at == output).into() }
        });
        for ((sums, gradient), curvature) in sums.iter_mut().zip(gradient).zip(curvature) {
            sums.iter_mut().zip(factors).for_each(|(sum, factor)| *sum += factor * gradient);
            sums[GRADIENTS] += curvature / outputs as f32;
        }
    }
    sums
}

/// For each output, what each node adds to it.
fn steps(shape: &Shape, gradient: &[f32], curvature: &[f32], l2: f32, rate: f32) -> Vec<Vec<f32>> {
    let rows = shape.leaf_of_row.len();
    let of_output = |(gradient, curvature): (&[f32], &[f32])| {
        let mut totals = vec![[0.0, l2]; shape.nodes.len()];
        for ((&leaf, gradient), curvature) in shape.leaf_of_row.iter().zip(gradient).zip(curvature) {
            totals[leaf as usize][0] += gradient;
            totals[leaf as usize][1] += curvature;
        }
        totals.into_iter().map(|[gradient, curvature]| -rate * gradient / curvature).collect()
    };
    gradient.chunks(rows).zip(curvature.chunks(rows)).map(of_output).collect()
}

fn add_tree(trees: &mut Trees, shape: &Shape, steps: &[Vec<f32>]) {
    let root = trees.nodes.len() as u32;
    trees.roots.push([root, 0]);
    for (at, &node) in shape.nodes.iter().enumerate() {
        if node.is_leaf() {
            trees.nodes.push(node);
            trees.values.extend(steps.iter().map(|steps| steps[at]));
        } else {
            trees.nodes.push(Node { below: root + node.below, above: root + node.above, ..node });
            trees.values.push(shape.thresholds[at]);
            trees.values.resize(trees.nodes.len() * trees.leaf_width, 0.0);
        }
    }
}
