//! A head: a kernel machine on fixed features, such as a pretrained encoder's. Its outputs are a sum of terms.

use std::sync::Arc;

use mimetry_kernels::{Factor, add_scaled, dot, exp_each};
use rayon::prelude::*;

use super::features::Source;
use super::features::encoder::Encoder;
use super::{Input, Readout};
use crate::Result;
use crate::data::Inputs;

/// The rows of a product that make one task for a thread.
const ROWS_A_TASK: usize = 48;

#[derive(Clone)]
pub struct Head {
    pub encoder: Option<Arc<Encoder>>,
    pub terms: Vec<Term>,
    /// One for each output.
    pub bias: Vec<f32>,
    pub readout: Readout,
    /// Its share of its model's vote.
    pub weight: f64,
}

#[derive(Clone)]
pub struct Term {
    pub source: Source,
    pub scaling: Scaling,
    /// Without one, the term is linear in its features.
    pub radial: Option<Radial>,
    /// `[features, outputs]`, or for a radial term `[support, outputs]`.
    pub weights: Vec<f32>,
}

/// Each feature has its `centre` taken off, and is multiplied by its `scale`.
#[derive(Clone)]
pub struct Scaling {
    pub centre: Vec<f32>,
    pub scale: Vec<f32>,
    /// The row is then cut into so many vectors, and each gets length 1. With 0 it stays as it is.
    pub parts: usize,
}

/// An input is as like each of `support` as exp(−gamma · the squared distance).
#[derive(Clone)]
pub struct Radial {
    pub gamma: f32,
    /// `[support, features]`, already scaled.
    pub support: Vec<f32>,
}

impl Head {
    /// `[inputs, outputs]`
    pub fn outputs(&self, inputs: &Inputs, input: &Input) -> Result<Vec<f32>> {
        let mut outputs = self.bias.repeat(inputs.len());
        for term in &self.terms {
            let mut features =
                term.scaling.apply(term.source.features(inputs, input, self.encoder.as_deref())?);
            if let Some(Radial { gamma, support }) = &term.radial {
                features = likenesses(&features, support, term.scaling.width(), *gamma);
            }
            let weights = Factor::new(&term.weights, term.weights.len() / self.bias.len());
            add_scaled(&mut outputs, 1.0, &weights.after(&features, None));
        }
        Ok(outputs)
    }
}

impl Scaling {
    /// The least length that a vector is divided by, so that one of zeros stays so.
    pub const LEAST_LENGTH: f32 = 1e-6;

    pub fn width(&self) -> usize {
        self.centre.len()
    }

    /// `rows` is `[inputs, features]`.
    pub fn apply(&self, mut rows: Vec<f32>) -> Vec<f32> {
        for row in rows.chunks_mut(self.width()) {
            for ((value, centre), scale) in row.iter_mut().zip(&self.centre).zip(&self.scale) {
                *value = (*value - centre) * scale;
            }
        }
        if let Some(part_width) = self.width().checked_div(self.parts) {
            for part in rows.chunks_mut(part_width) {
                let factor = dot(part, part).sqrt().max(Self::LEAST_LENGTH).recip();
                part.iter_mut().for_each(|value| *value *= factor);
            }
        }
        rows
    }
}

/// The dot product of each of `rows` with each of `others`: `[rows, others]`.
pub fn products(rows: &[f32], others: &[f32], width: usize) -> Vec<f32> {
    let others = Factor::transposed(others, width);
    rows.par_chunks(ROWS_A_TASK * width).map(|rows| others.after(rows, None)).collect::<Vec<_>>().concat()
}

/// `[rows, others]`
pub fn squared_distances(rows: &[f32], others: &[f32], width: usize) -> Vec<f32> {
    let squares: Vec<f32> = others.chunks(width).map(|other| dot(other, other)).collect();
    let mut distances = products(rows, others, width);
    for (distances, row) in distances.chunks_mut(squares.len()).zip(rows.chunks(width)) {
        let own_square = dot(row, row);
        for (distance, square) in distances.iter_mut().zip(&squares) {
            *distance = own_square + square - 2.0 * *distance;
        }
    }
    distances
}

/// The radial kernel: `[rows, others]`.
pub fn likenesses(rows: &[f32], others: &[f32], width: usize, gamma: f32) -> Vec<f32> {
    let mut likenesses = squared_distances(rows, others, width);
    likenesses.iter_mut().for_each(|distance| *distance *= -gamma);
    exp_each(&mut likenesses);
    likenesses
}
