//! Joining a kernel to Burn's autodiff graph.

use std::fmt::Debug;

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::NoCheckpointing;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::flex::FlexTensor;
use burn::backend::tensor::FloatTensor;
use burn::backend::{Autodiff, AutodiffBackend, Flex, TensorMetadata};
use burn::tensor::Tensor;

use super::buffer::Buffer;

/// A kernel's backward pass, with whatever it keeps besides its inputs.
pub trait Adjoint<const N: usize>: Debug + Send + 'static {
    /// The gradients of the `needed` inputs, from `upstream`, which is the gradient of the output.
    fn gradients(self, inputs: [&[f32]; N], upstream: &[f32], needed: [bool; N]) -> [Option<Buffer>; N];
}

/// One input of a kernel.
pub struct Operand {
    values: FlexTensor,
    tracked: Option<FloatTensor<Autodiff<Flex>>>,
}

impl Operand {
    pub fn new<const D: usize>(tensor: Tensor<D>) -> Self {
        if !tensor.is_tracked() {
            return Self { values: contiguous(tensor), tracked: None };
        }
        let tracked = tensor.try_into_primitive::<Autodiff<Flex>>().expect("every operand is on the CPU");
        Self { values: tracked.primitive().to_contiguous(), tracked: Some(tracked) }
    }

    pub fn values(&self) -> &[f32] {
        self.values.storage()
    }
}

/// A tensor's own storage, where its layout allows.
pub fn contiguous<const D: usize>(tensor: Tensor<D>) -> FlexTensor {
    tensor
        .without_autodiff()
        .try_into_primitive::<Flex>()
        .expect("every operand is on the CPU")
        .to_contiguous()
}

pub fn matrix(values: Buffer, rows: usize) -> FlexTensor {
    let width = values.len() / rows;
    values.into_tensor([rows, width].into())
}

/// Makes `output` a tensor that leads back to the `operands`, if any of them needs a gradient.
pub fn record<const N: usize>(
    operands: [Operand; N],
    output: FlexTensor,
    adjoint: impl Adjoint<N>,
) -> Tensor<2> {
    if operands.iter().all(|operand| operand.tracked.is_none()) {
        return Tensor::from_primitive::<Flex>(output);
    }
    let inputs = operands.each_ref().map(|operand| operand.values.clone());
    let nodes = operands.map(|operand| {
        operand.tracked.unwrap_or_else(|| Autodiff::<Flex>::from_inner(operand.values)).node()
    });
    let output = match Node(adjoint).prepare::<NoCheckpointing>(nodes).compute_bound().stateful() {
        OpsKind::Tracked(node) => node.finish(inputs, output),
        OpsKind::UnTracked(node) => node.finish(output),
    };
    Tensor::from_primitive::<Autodiff<Flex>>(output)
}

#[derive(Debug)]
struct Node<A>(A);

impl<A: Adjoint<N>, const N: usize> Backward<Flex, N> for Node<A> {
    type State = [FlexTensor; N];

    fn backward(self, ops: Ops<Self::State, N>, all: &mut Gradients, _: &mut Checkpointer) {
        let upstream = all.consume::<Flex>(&ops.node).to_contiguous();
        let needed = ops.parents.each_ref().map(Option::is_some);
        let gradients =
            self.0.gradients(ops.state.each_ref().map(FlexTensor::storage), upstream.storage(), needed);
        for ((parent, gradient), input) in ops.parents.into_iter().zip(gradients).zip(&ops.state) {
            if let Some(parent) = parent {
                all.register::<Flex>(parent.id, gradient.expect("it was needed").into_tensor(input.shape()));
            }
        }
    }
}
