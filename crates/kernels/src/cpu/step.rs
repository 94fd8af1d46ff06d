//! An optimiser's step, in place and in one pass.

use burn::backend::Flex;
use burn::backend::flex::FlexTensor;
use burn::tensor::Tensor;
use rayon::prelude::*;

use super::TASK_VALUES;
use super::graph::contiguous;
use super::simd::{Isa, vectorised};
use crate::{Rule, Step};

pub fn apply(step: Step, values: Tensor<1>, gradient: Tensor<1>, moments: &mut Vec<Tensor<1>>) -> Tensor<1> {
    let mut values = contiguous(values);
    let gradient = contiguous(gradient);
    let mut owned: Vec<FlexTensor> = moments.drain(..).map(contiguous).collect();
    let mut parts: Vec<_> =
        owned.iter_mut().map(|moment| moment.storage_mut::<f32>().chunks_mut(TASK_VALUES)).collect();
    let tasks = values
        .storage_mut::<f32>()
        .chunks_mut(TASK_VALUES)
        .zip(gradient.storage::<f32>().chunks(TASK_VALUES));
    let tasks: Vec<_> =
        tasks.map(|task| (task, parts.iter_mut().flat_map(Iterator::next).collect::<Vec<_>>())).collect();
    tasks.into_par_iter().for_each(|((values, gradient), mut moments)| {
        vectorised!(Isa::widest(), |_simd| descend(step, values, gradient, &mut moments));
    });
    moments.extend(owned.into_iter().map(Tensor::from_primitive::<Flex>));
    Tensor::from_primitive::<Flex>(values)
}

/// The compiler turns these loops into vector instructions.
#[inline(always)]
fn descend(step: Step, values: &mut [f32], gradient: &[f32], moments: &mut [&mut [f32]]) {
    let with_l1 =
        |gradient: f32, value: f32| gradient + if value == 0.0 { 0.0 } else { step.l1.copysign(value) };
    let pairs = values.iter_mut().zip(gradient);
    match (step.rule, moments) {
        (Rule::Sgd { momentum, decay }, [velocity]) => {
            for ((value, &gradient), velocity) in pairs.zip(&mut **velocity) {
                *velocity = momentum * *velocity + (with_l1(gradient, *value) + decay * *value);
                *value -= step.rate * *velocity;
            }
        }
        (Rule::RmsProp, [square]) => {
            for ((value, &gradient), square) in pairs.zip(&mut **square) {
                let gradient = with_l1(gradient, *value);
                *square = 0.9 * *square + 0.1 * gradient * gradient;
                *value -= gradient / (square.sqrt() + 1e-7) * step.rate;
            }
        }
        (Rule::Adam { momentum }, [mean, square]) => {
            let (rate, correction) = step.adam_corrections(momentum);
            let kept = momentum as f32;
            let added = (1.0 - momentum) as f32;
            for (((value, &gradient), mean), square) in pairs.zip(&mut **mean).zip(&mut **square) {
                let gradient = with_l1(gradient, *value);
                *mean = kept * *mean + added * gradient;
                *square = 0.999 * *square + 0.001 * gradient * gradient;
                *value -= *mean / ((*square * correction).sqrt() + 1e-8) * rate;
            }
        }
        _ => panic!("a rule needs as many moments as `Rule::moments` says"),
    }
}
