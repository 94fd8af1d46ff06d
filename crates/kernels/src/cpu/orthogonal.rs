//! Muon's orthogonalisation of a matrix.
//!
//! Each of Newton and Schulz's steps multiplies the matrix by a polynomial of its Gram matrix. That is far
//! smaller than the matrix, so the steps are taken on it alone, and their product is applied once.

use burn::backend::Flex;
use burn::tensor::Tensor;

use super::buffer::Buffer;
use super::graph::contiguous;
use super::product::{Left, Offsets, Right, Start, multiply};
use crate::{LEAST_NORM, NEWTON_SCHULZ, NEWTON_SCHULZ_STEPS};

pub fn apply(matrix: Tensor<1>, rows: usize) -> Tensor<1> {
    let matrix = contiguous(matrix);
    let values: &[f32] = matrix.storage();
    let columns = values.len() / rows;
    let whole = Left { values, rows: &Offsets::every(columns, rows), columns: &Offsets::every(1, columns) };
    let in_place = Right::rows(values, rows, columns, columns);

    let side = rows.min(columns);
    let mut gram = Buffer::dirty(side * side);
    let mut result = Buffer::dirty(values.len());
    if rows <= columns {
        multiply(whole, &Right::gathered(whole.transposed()), Start::Zero, &mut gram);
        let factor = whitening(gram, side);
        let factor =
            Left { values: &factor, rows: &Offsets::every(side, side), columns: &Offsets::every(1, side) };
        multiply(factor, &in_place, Start::Zero, &mut result);
    } else {
        multiply(whole.transposed(), &in_place, Start::Zero, &mut gram);
        let factor = whitening(gram, side);
        multiply(whole, &Right::rows(&factor, side, side, side), Start::Zero, &mut result);
    }
    Tensor::from_primitive::<Flex>(result.into_tensor([values.len()].into()))
}

/// The product of all the steps' polynomials, with the first division by the matrix's norm.
fn whitening(mut gram: Buffer, side: usize) -> Buffer {
    let (rows, columns) = (&Offsets::every(side, side), &Offsets::every(1, side));
    let times = |left: &[f32], right: &[f32]| {
        let mut product = Buffer::dirty(side * side);
        let right = Right::rows(right, side, side, side);
        multiply(Left { values: left, rows, columns }, &right, Start::Zero, &mut product);
        product
    };
    let polynomial = |gram: &[f32]| {
        let [constant, linear, square] = NEWTON_SCHULZ;
        let mut sum = times(gram, gram);
        sum.iter_mut().zip(gram).for_each(|(sum, gram)| *sum = square * *sum + linear * gram);
        sum.iter_mut().step_by(side + 1).for_each(|diagonal| *diagonal += constant);
        sum
    };

    let norm = gram.iter().step_by(side + 1).sum::<f32>().sqrt().max(LEAST_NORM);
    gram.iter_mut().for_each(|value| *value /= norm * norm);
    let mut latest = polynomial(&gram);
    let mut product = Buffer::dirty(side * side);
    product.iter_mut().zip(&*latest).for_each(|(product, first)| *product = first / norm);
    for _ in 1..NEWTON_SCHULZ_STEPS {
        gram = times(&times(&latest, &gram), &latest);
        latest = polynomial(&gram);
        product = times(&latest, &product);
    }
    product
}
