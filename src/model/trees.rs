//! Decision trees whose leaves add up to a model's outputs.

use safetensors::{Dtype, SafeTensors};

use super::file::NamedTensor;

/// Rows walk down a tree this many at a time, so that the processor need not wait for each step.
const SIDE_BY_SIDE: usize = 8;

#[derive(Clone)]
pub struct Trees {
    pub outputs: usize,
    /// How many outputs in a row a leaf adds to.
    pub(super) leaf_width: usize,
    /// For each tree, its first node and the first output that it adds to.
    pub(super) roots: Vec<[u32; 2]>,
    pub(super) nodes: Vec<Node>,
    /// `[nodes, leaf width]`: what a leaf adds. Any other node has its threshold first.
    pub(super) values: Vec<f32>,
}

/// A row goes `below` if its `input` is less than the threshold, and else `above`. Both come later among the
/// nodes. A leaf has 0 for both.
#[derive(Clone, Copy, Default)]
pub(super) struct Node {
    pub input: u32,
    pub below: u32,
    pub above: u32,
}

impl Node {
    pub fn is_leaf(&self) -> bool {
        self.below == 0
    }
}

impl Trees {
    pub(super) fn values_of(&self, node: usize) -> &[f32] {
        &self.values[node * self.leaf_width..][..self.leaf_width]
    }

    /// From `[rows, features]` to `[rows, outputs]`.
    pub(super) fn outputs_of(&self, encoded: &[f32], features: usize) -> Vec<f32> {
        let mut sums = vec![0.0; encoded.len() / features * self.outputs];
        let batches =
            encoded.chunks(SIDE_BY_SIDE * features).zip(sums.chunks_mut(SIDE_BY_SIDE * self.outputs));
        for (rows, sums) in batches {
            let starts = std::array::from_fn(|row| (row * features).min(rows.len() - features));
            for &[root, first_output] in &self.roots {
                for (leaf, sums) in
                    self.leaves(root, rows, starts).into_iter().zip(sums.chunks_mut(self.outputs))
                {
                    for (sum, value) in
                        sums[first_output as usize..].iter_mut().zip(self.values_of(leaf as usize))
                    {
                        *sum += value;
                    }
                }
            }
        }
        sums
    }

    /// The leaf of one tree that each row comes to. The rows begin at `starts` in `rows`.
    fn leaves(&self, root: u32, rows: &[f32], starts: [usize; SIDE_BY_SIDE]) -> [u32; SIDE_BY_SIDE] {
        let mut reached = [root; SIDE_BY_SIDE];
        loop {
            let mut moved = 0;
            for (at, start) in reached.iter_mut().zip(starts) {
                let node = self.nodes[*at as usize];
                let is_below =
                    rows[start + node.input as usize] < self.values[*at as usize * self.leaf_width];
                let next = std::hint::select_unpredictable(is_below, node.below, node.above);
                moved |= next;
                *at = next.max(*at);
            }
            if moved == 0 {
                return reached;
            }
        }
    }

    /// Their names begin with `prefix`.
    pub(super) fn tensors(&self, prefix: &str) -> [NamedTensor; 3] {
        let named = |name: &str, dtype, dimensions, bytes| NamedTensor {
            name: format!("{prefix}.{name}"),
            dtype,
            dimensions,
            bytes,
        };
        let roots = self.roots.iter().flatten().flat_map(|number| number.to_le_bytes());
        let links = self.nodes.iter().flat_map(|node| [node.input, node.below, node.above]);
        let values = self.values.iter().flat_map(|value| value.to_le_bytes());
        let mut of_values = vec![self.nodes.len()];
        of_values.extend((self.leaf_width > 1).then_some(self.leaf_width));
        [
            named("roots", Dtype::U32, vec![self.roots.len(), 2], roots.collect()),
            named("links", Dtype::U32, vec![self.nodes.len(), 3], links.flat_map(u32::to_le_bytes).collect()),
            named("values", Dtype::F32, of_values, values.collect()),
        ]
    }

    pub(super) fn read(
        tensors: &SafeTensors,
        prefix: &str,
        features: usize,
        outputs: usize,
    ) -> Result<Self, String> {
        let read = |name: &str, dtype| read_words(tensors, &format!("{prefix}.{name}"), dtype);
        let links = read("links", Dtype::U32)?; // [nodes, 3]
        let nodes: Vec<Node> =
            links.as_chunks().0.iter().map(|&[input, below, above]| Node { input, below, above }).collect();
        let values: Vec<f32> = read("values", Dtype::F32)?.into_iter().map(f32::from_bits).collect();
        let roots = read("roots", Dtype::U32)?.as_chunks().0.to_vec();
        let trees = Self { outputs, leaf_width: values.len() / nodes.len().max(1), roots, nodes, values };
        if trees.hold_together(features) { Ok(trees) } else { Err("its trees do not hold together".into()) }
    }

    /// Whether every walk stays within bounds, and ends at a finite leaf.
    fn hold_together(&self, features: usize) -> bool {
        let node_is_sound = |(at, node): (usize, &Node)| {
            let comes_later = |next: u32| (at + 1..self.nodes.len()).contains(&(next as usize));
            let is_leaf = node.below == 0 && node.above == 0;
            (node.input as usize) < features
                && (is_leaf || comes_later(node.below) && comes_later(node.above))
        };
        let root_is_sound = |&[root, output]: &[u32; 2]| {
            (root as usize) < self.nodes.len() && output as usize + self.leaf_width <= self.outputs
        };
        self.leaf_width > 0
            && self.values.iter().all(|value| value.is_finite())
            && self.nodes.iter().enumerate().all(node_is_sound)
            && self.roots.iter().all(root_is_sound)
    }
}

/// The bits of each 32-bit value of a tensor.
fn read_words(tensors: &SafeTensors, name: &str, dtype: Dtype) -> Result<Vec<u32>, String> {
    match tensors.tensor(name) {
        Ok(view) if view.dtype() == dtype => {
            Ok(view.data().as_chunks().0.iter().copied().map(u32::from_le_bytes).collect())
        }
        _ => Err(format!("it has no tensor {name} of {dtype}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored_and_read(trees: &Trees) -> Result<Trees, String> {
        let tensors = trees.tensors("trees");
        let file = safetensors::serialize(tensors.iter().map(NamedTensor::view), None).unwrap();
        Trees::read(&SafeTensors::deserialize(&file).unwrap(), "trees", 2, 2)
    }

    #[test]
    fn stored_trees_add_their_leaves_and_damaged_ones_are_refused() {
        let leaf = Node::default();
        let split = Node { input: 1, below: 2, above: 3 };
        let narrow = Trees {
            outputs: 2,
            leaf_width: 1,
            roots: vec![[0, 0], [1, 1]],
            nodes: vec![leaf, split, leaf, leaf],
            values: vec![10.0, 0.5, -1.0, 2.0],
        };
        let outputs = |trees: &Trees| stored_and_read(trees).unwrap().outputs_of(&[9.0, 0.4, 0.0, 0.5], 2);
        assert_eq!(outputs(&narrow), [10.0, -1.0, 10.0, 2.0]);

        let values = vec![10.0, 20.0, 0.5, 0.0, -1.0, -2.0, 2.0, 4.0];
        let wide = Trees { leaf_width: 2, roots: vec![[0, 0], [1, 0]], values, ..narrow.clone() };
        assert_eq!(outputs(&wide), [9.0, 18.0, 12.0, 24.0]);

        for node in [Node { above: 1, ..split }, Node { above: 4, ..split }, Node { input: 2, ..split }] {
            assert!(
                stored_and_read(&Trees { nodes: vec![leaf, node, leaf, leaf], ..narrow.clone() }).is_err()
            );
        }
        assert!(stored_and_read(&Trees { values: vec![f32::NAN; 4], ..narrow.clone() }).is_err());
        assert!(stored_and_read(&Trees { roots: narrow.roots, ..wide }).is_err());
    }
}
