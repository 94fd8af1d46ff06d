//! Decision trees whose leaves add up to logits. The layout is ours, so that a file outlives the crate that grew them.

use safetensors::{Dtype, SafeTensors};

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

impl Trees {
    pub fn logits(&self, encoded: &[f32], width: usize) -> Vec<f32> {
        let mut logits = vec![0.0; encoded.len() / width * self.outputs];
        for &[root, output] in &self.roots {
            for (row, logits) in encoded.chunks_exact(width).zip(logits.chunks_exact_mut(self.outputs)) {
                let mut node = &self.nodes[root as usize];
                while node.below > 0 {
                    let is_below = row[node.input as usize] < node.value;
                    node = &self.nodes
                        [std::hint::select_unpredictable(is_below, node.below, node.above) as usize];
                }
                logits[output as usize] += node.value;
            }
        }
        logits
    }

    /// Trees whose logits are the mean of these and of `other`'s.
    pub(super) fn averaged_with(mut self, other: Self) -> Self {
        let offset = self.nodes.len() as u32;
        self.roots.extend(other.roots.into_iter().map(|[root, output]| [root + offset, output]));
        self.nodes.extend(other.nodes.into_iter().map(|node| match node.below {
            0 => node,
            _ => Node { below: node.below + offset, above: node.above + offset, ..node },
        }));
        self.nodes.iter_mut().filter(|node| node.below == 0).for_each(|leaf| leaf.value /= 2.0);
        self
    }

    /// The name, type, dimensions and bytes of each tensor in a file.
    pub(super) fn tensors(&self) -> [(String, Dtype, Vec<usize>, Vec<u8>); 3] {
        let roots = self.roots.iter().flatten().flat_map(|number| number.to_le_bytes());
        let links = self.nodes.iter().flat_map(|node| [node.input, node.below, node.above]);
        let values = self.nodes.iter().flat_map(|node| node.value.to_le_bytes());
        [
            (ROOTS.into(), Dtype::U32, vec![self.roots.len(), 2], roots.collect()),
            (LINKS.into(), Dtype::U32, vec![self.nodes.len(), 3], links.flat_map(u32::to_le_bytes).collect()),
            (VALUES.into(), Dtype::F32, vec![self.nodes.len()], values.collect()),
        ]
    }

    pub(super) fn read(tensors: &SafeTensors, width: usize, outputs: usize) -> Result<Self, String> {
        let words = |name: &str, kind: Dtype| match tensors.tensor(name) {
            Ok(view) if view.dtype() == kind => {
                Ok(Vec::from_iter(view.data().as_chunks().0.iter().copied().map(u32::from_le_bytes)))
            }
            _ => Err(format!("it has no tensor {name} of {kind}")),
        };
        let (links, values) = (words(LINKS, Dtype::U32)?, words(VALUES, Dtype::F32)?);
        let node = |(&[input, below, above], &bits): (&[u32; 3], &u32)| Node {
            input,
            below,
            above,
            value: f32::from_bits(bits),
        };
        let nodes: Vec<Node> = links.as_chunks().0.iter().zip(&values).map(node).collect();
        let roots: Vec<[u32; 2]> = words(ROOTS, Dtype::U32)?.as_chunks().0.to_vec();
        let is_sound = |(at, node): (usize, &Node)| {
            let leads_on =
                [node.below, node.above].iter().all(|&next| (at + 1..nodes.len()).contains(&(next as usize)));
            node.value.is_finite() && (node.below == 0 || leads_on && (node.input as usize) < width)
        };
        let fits = |&[root, output]: &[u32; 2]| (root as usize) < nodes.len() && (output as usize) < outputs;
        match nodes.iter().enumerate().all(is_sound) && roots.iter().all(fits) {
            true => Ok(Self { outputs, roots, nodes }),
            false => Err("its trees do not hold together".into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use safetensors::tensor::TensorView;

    use super::*;

    fn stored_and_read(trees: &Trees) -> Result<Trees, String> {
        let tensors = trees.tensors();
        let views = tensors
            .iter()
            .map(|(name, kind, sizes, bytes)| (name, TensorView::new(*kind, sizes.clone(), bytes).unwrap()));
        Trees::read(&SafeTensors::deserialize(&safetensors::serialize(views, None).unwrap()).unwrap(), 2, 1)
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
        assert_eq!(trees.clone().averaged_with(other).logits(&[9.0, 0.4, 0.0, 0.5], 2), [9.0, 13.0]);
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
