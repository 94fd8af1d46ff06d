//! Growing one tree, level by level. Every cut between two values is tried, and lies in the middle of their gap.

use crate::model::trees::Node;

/// A leaf needs this much curvature.
const LEAST_CURVATURE: f32 = 0.01;

/// Up to three gradients, and then the curvature. Four floats add up in one instruction.
pub type Sums = [f32; 4];
pub const GRADIENTS: usize = 3;

/// One feature's values. The rows with the lowest are left out, so a flag costs only the rows that have it.
pub struct SortedFeature {
    pub feature: usize,
    lowest: f32,
    /// Values with their rows, from the highest down.
    pub others: Vec<(f32, u32)>,
}

impl SortedFeature {
    /// Those that vary in `encoded`, which is `[rows, features]`.
    pub fn each_of(encoded: &[f32], features: usize) -> Vec<Self> {
        let of_feature = |feature: usize| {
            let values = encoded[feature..].iter().step_by(features).copied();
            let lowest = values.clone().fold(f32::MAX, f32::min);
            let mut others: Vec<(f32, u32)> = values.zip(0..).filter(|&(value, _)| value > lowest).collect();
            others.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
            Self { feature, lowest, others }
        };
        (0..features).map(of_feature).filter(|sorted| !sorted.others.is_empty()).collect()
    }
}

/// A tree without the values of its leaves. Its nodes are numbered from 0.
pub struct Shape {
    pub nodes: Vec<Node>,
    /// For each node. Those of leaves mean nothing.
    pub thresholds: Vec<f32>,
    pub leaf_of_row: Vec<u32>,
}

/// A leaf that may yet be split.
#[derive(Clone, Copy, Default)]
struct OpenLeaf {
    total: Sums,
    /// The rows of the feature in hand that have been passed, and the last of their values.
    passed: Sums,
    last: f32,
    /// The score to beat, and the cut that has it: a feature, and the values on either side.
    best_score: f32,
    best_cut: Option<(usize, [f32; 2])>,
}

/// `sums` has each row's. `l2` is the penalty on the squared value of a leaf.
pub fn grow(encoded: &[f32], features: &[&SortedFeature], sums: &[Sums], depth: usize, l2: f32) -> Shape {
    let width = encoded.len() / sums.len();
    let mut tree =
        Shape { nodes: vec![Node::default()], thresholds: vec![0.0], leaf_of_row: vec![0; sums.len()] };
    // Each leaf's node. While the tree grows, `leaf_of_row` has positions in this.
    let mut node_of_leaf = vec![0];
    for _ in 0..depth {
        let mut leaves = vec![OpenLeaf::default(); node_of_leaf.len()];
        for (&leaf, sums) in tree.leaf_of_row.iter().zip(sums) {
            leaves[leaf as usize].total = add(leaves[leaf as usize].total, *sums);
        }
        for leaf in &mut leaves {
            leaf.best_score = 1.0001 * squares(leaf.total) / (leaf.total[GRADIENTS] + l2);
        }
        for feature in features {
            try_cuts(&mut leaves, feature, &tree.leaf_of_row, sums, l2);
        }

        // The rows below a cut keep their leaf's position, and those above it get a new one.
        let mut moves = vec![(0, f32::INFINITY, 0); leaves.len()];
        for (position, leaf) in leaves.iter().enumerate() {
            let Some((feature, [low, high])) = leaf.best_cut else { continue };
            let (node, below) = (node_of_leaf[position], tree.nodes.len());
            let threshold = low.midpoint(high).max(low.next_up());
            tree.nodes[node] = Node { input: feature as u32, below: below as u32, above: below as u32 + 1 };
            tree.thresholds[node] = threshold;
            tree.nodes.extend([Node::default(); 2]);
            tree.thresholds.extend([0.0; 2]);
            moves[position] = (feature, threshold, node_of_leaf.len() as u32);
            node_of_leaf[position] = below;
            node_of_leaf.push(below + 1);
        }
        if node_of_leaf.len() == leaves.len() {
            break;
        }
        for (leaf, row) in tree.leaf_of_row.iter_mut().zip(encoded.chunks(width)) {
            let (feature, threshold, above) = moves[*leaf as usize];
            *leaf = std::hint::select_unpredictable(row[feature] < threshold, *leaf, above);
        }
    }
    tree.leaf_of_row.iter_mut().for_each(|leaf| *leaf = node_of_leaf[*leaf as usize] as u32);
    tree
}

/// One pass down a feature's values serves all the leaves.
fn try_cuts(leaves: &mut [OpenLeaf], feature: &SortedFeature, leaf_of_row: &[u32], sums: &[Sums], l2: f32) {
    for leaf in leaves.iter_mut() {
        leaf.passed = Sums::default();
    }
    for &(value, row) in &feature.others {
        let leaf = &mut leaves[leaf_of_row[row as usize] as usize];
        leaf.try_cut_above(value, feature.feature, l2);
        leaf.passed = add(leaf.passed, sums[row as usize]);
        leaf.last = value;
    }
    for leaf in leaves {
        leaf.try_cut_above(feature.lowest, feature.feature, l2);
    }
}

impl OpenLeaf {
    #[inline(always)]
    fn try_cut_above(&mut self, value: f32, feature: usize, l2: f32) {
        let above = self.passed;
        let below: Sums = std::array::from_fn(|at| self.total[at] - above[at]);
        let (stiff_above, stiff_below) = (above[GRADIENTS] + l2, below[GRADIENTS] + l2);
        // The score is a sum of two fractions. Few cuts beat the best, so only those pay for a division.
        let numerator = squares(above) * stiff_below + squares(below) * stiff_above;
        let denominator = stiff_above * stiff_below;
        let is_allowed = (value < self.last) & (above[GRADIENTS].min(below[GRADIENTS]) >= LEAST_CURVATURE);
        if (numerator > self.best_score * denominator) & is_allowed {
            self.best_score = numerator / denominator;
            self.best_cut = Some((feature, [value, self.last]));
        }
    }
}

fn add(a: Sums, b: Sums) -> Sums {
    std::array::from_fn(|at| a[at] + b[at])
}

fn squares(sums: Sums) -> f32 {
    sums[0] * sums[0] + sums[1] * sums[1] + sums[2] * sums[2]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cut_is_the_best_for_its_leaf_and_lies_in_the_middle_of_the_gap() {
        // A flag decides most. Where it is set, the number does too, and its gap there is from 2 to 8.
        let rows = [[1.0, 0.0], [5.0, 0.0], [9.0, 0.0], [1.0, 1.0], [2.0, 1.0], [8.0, 1.0]];
        let sums = [9.0, 9.0, 9.0, -1.0, -1.0, -7.0].map(|gradient| [gradient, 0.0, 0.0, 1.0]);
        let features = SortedFeature::each_of(rows.as_flattened(), 2);
        let tree = grow(rows.as_flattened(), &Vec::from_iter(&features), &sums, 5, 0.01);
        let inner = tree.nodes.iter().zip(&tree.thresholds).filter(|(node, _)| !node.is_leaf());
        assert_eq!(
            Vec::from_iter(inner.map(|(node, &threshold)| (node.input, threshold))),
            [(1, 0.5), (0, 5.0)]
        );
        assert_eq!(tree.leaf_of_row, [1, 1, 1, 3, 3, 4]);
    }
}
