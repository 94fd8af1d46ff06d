//! Decision trees whose leaves add up to logits. The layout is ours, so that a file outlives the crate that grew them.

use safetensors::{Dtype, SafeTensors};

use super::file::NamedTensor;

const ROOTS: &str = "trees.roots";
const LINKS: &str = "trees.links";
const VALUES: &str = "trees.values";

#[derive(Clone)]
pub struct Trees {
    pub outputs: usize,
    /// For each tree, its first node and the output that it adds to.
    pub(super) roots: Vec<[u32; 2]>,
    pub(super) nodes: Vec<Node>,
}

/// A row goes `below` if its `input` is less than `value`, and else `above`. Both come later among the
/// nodes. A leaf has 0 for both, and adds its `value`.
#[derive(Clone, Copy, Default)]
pub(super) struct Node {
    pub input: u32,
    pub below: u32,
    pub above: u32,
    pub value: f32,
}

impl Node {
    fn is_leaf(&self) -> bool {
        self.below == 0
    }
}

impl Trees {
    /// From `[rows, features]` to `[rows, outputs]`.
    pub(super) fn logits(&self, encoded: &[f32], features: usize) -> Vec<f32> {
        let mut logits = vec![0.0; encoded.len() / features * self.outputs];
        for &[root, output] in &self.roots {
            for (row, logits) in encoded.chunks_exact(features).zip(logits.chunks_exact_mut(self.outputs)) {
                let mut node = &self.nodes[root as usize];
                while !node.is_leaf() {
                    let is_below = row[node.input as usize] < node.value;
                    let next = std::hint::select_unpredictable(is_below, node.below, node.above);
                    node = &self.nodes[next as usize];
                }
                logits[output as usize] += node.value;
            }
        }
        logits
    }

    /// Takes in the trees of `other`, so that the logits become the mean of both sets.
    pub(super) fn average_with(&mut self, other: Self) {
        let offset = self.nodes.len() as u32;
        for [root, output] in other.roots {
            self.roots.push([root + offset, output]);
        }
        for mut node in other.nodes {
            if !node.is_leaf() {
                node.below += offset;
                node.above += offset;
            }
            self.nodes.push(node);
        }
        for leaf in self.nodes.iter_mut().filter(|node| node.is_leaf()) {
            leaf.value /= 2.0;
        }
    }

    pub(super) fn tensors(&self) -> [NamedTensor; 3] {
        let named = |name: &str, dtype, dimensions, bytes| NamedTensor {
            name: name.into(),
            dtype,
            dimensions,
            bytes,
        };
        let roots = self.roots.iter().flatten().flat_map(|number| number.to_le_bytes());
        let links = self.nodes.iter().flat_map(|node| [node.input, node.below, node.above]);
        let values = self.nodes.iter().flat_map(|node| node.value.to_le_bytes());
        [
            named(ROOTS, Dtype::U32, vec![self.roots.len(), 2], roots.collect()),
            named(LINKS, Dtype::U32, vec![self.nodes.len(), 3], links.flat_map(u32::to_le_bytes).collect()),
            named(VALUES, Dtype::F32, vec![self.nodes.len()], values.collect()),
        ]
    }

    pub(super) fn read(tensors: &SafeTensors, features: usize, outputs: usize) -> Result<Self, String> {
        let links = read_words(tensors, LINKS, Dtype::U32)?; // [nodes, 3]
        let values = read_words(tensors, VALUES, Dtype::F32)?; // [nodes]
        let roots = read_words(tensors, ROOTS, Dtype::U32)?; // [trees, 2]
        let mut nodes = Vec::new();
        for (&[input, below, above], bits) in links.as_chunks().0.iter().zip(values) {
            nodes.push(Node { input, below, above, value: f32::from_bits(bits) });
        }
        let trees = Self { outputs, roots: roots.as_chunks().0.to_vec(), nodes };
        if trees.hold_together(features) { Ok(trees) } else { Err("its trees do not hold together".into()) }
    }

    /// Whether every walk stays within bounds, and ends at a finite leaf.
    fn hold_together(&self, features: usize) -> bool {
        let node_is_sound = |(at, node): (usize, &Node)| {
            let comes_later = |next: u32| (at + 1..self.nodes.len()).contains(&(next as usize));
            let leads_on =
                comes_later(node.below) && comes_later(node.above) && (node.input as usize) < features;
            node.value.is_finite() && (node.is_leaf() || leads_on)
        };
        let root_is_sound = |&[root, output]: &[u32; 2]| {
            (root as usize) < self.nodes.len() && (output as usize) < self.outputs
        };
        self.nodes.iter().enumerate().all(node_is_sound) && self.roots.iter().all(root_is_sound)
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
        let tensors = trees.tensors();
        let file = safetensors::serialize(tensors.iter().map(NamedTensor::view), None).unwrap();
        Trees::read(&SafeTensors::deserialize(&file).unwrap(), 2, 1)
    }

    #[test]
    fn stored_trees_add_their_leaves_and_damaged_ones_are_refused() {
        let leaf = |value| Node { value, ..Node::default() };
        let split = Node { input: 1, below: 2, above: 3, value: 0.5 };
        let mut trees = Trees {
            outputs: 1,
            roots: vec![[0, 0], [1, 0]],
            nodes: vec![leaf(10.0), split, leaf(-1.0), leaf(2.0)],
        };
        assert_eq!(stored_and_read(&trees).unwrap().logits(&[9.0, 0.4, 0.0, 0.5], 2), [9.0, 12.0]);
        let mut other = trees.clone();
        other.nodes[3] = leaf(4.0);
        other.average_with(trees.clone());
        assert_eq!(other.logits(&[9.0, 0.4, 0.0, 0.5], 2), [9.0, 13.0]);
        for damaged in [
            Node { above: 1, ..split },
            Node { above: 4, ..split },
            Node { input: 2, ..split },
            leaf(f32::NAN),
        ] {
            trees.nodes[1] = damaged;
            assert!(stored_and_read(&trees).is_err());
        }
    }
}
