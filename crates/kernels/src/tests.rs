//! Every kernel beside Burn's plain operations, forward and backward, with each instruction set.
//!
//! In tests a buffer starts as NaN, so a kernel that reads what it never wrote fails here.

use std::sync::Mutex;
use std::sync::atomic::Ordering;

use burn::tensor::{Device, Tensor, TensorData};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::cpu::conv::Choice;
use crate::cpu::simd::MAX_LANES;
use crate::{Conv, Norm, Pool, Rule, Size, Statistics, Step, Sweep, cpu, plain};

type Operation<'a> = &'a (dyn Fn(&[Tensor<1>]) -> Tensor<2> + Sync);

type Descent<'a> = &'a dyn Fn(Step, Tensor<1>, Tensor<1>, &mut Vec<Tensor<1>>) -> Tensor<1>;

/// Values from −1 to 1 that depend on `seed` alone.
fn noise(length: usize, seed: usize) -> Tensor<1> {
    let value = |at: usize| {
        let mixed = ((at * 31 + seed) as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((mixed ^ mixed >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 40) as f32 / (1 << 23) as f32 - 1.0
    };
    Tensor::from_data(TensorData::new((0..length).map(value).collect(), [length]), &Device::flex())
}

fn values<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor.try_into_vec_as().unwrap()
}

/// The output, and then the gradient of each input whose bit is set in `tracked`.
fn run(operation: Operation, inputs: &[Tensor<1>], tracked: usize) -> Vec<Vec<f32>> {
    let track = |(index, input): (usize, &Tensor<1>)| match tracked >> index & 1 {
        1 => input.clone().autodiff().require_grad(),
        _ => input.clone(),
    };
    let inputs: Vec<Tensor<1>> = inputs.iter().enumerate().map(track).collect();
    let output = operation(&inputs).flatten::<1>(0, 1);
    let gradients =
        output.is_tracked().then(|| (output.clone() * noise(output.dims()[0], 9)).sum().backward());
    let gradients = inputs.iter().filter_map(|input| input.grad(gradients.as_ref()?));
    [output].into_iter().chain(gradients).map(values).collect()
}

/// Runs `check` held to each width of vector in turn. The limit is global, so tests take turns.
fn with_each_instruction_set(check: impl Fn()) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    for lanes in [1, 8, usize::MAX] {
        MAX_LANES.store(lanes, Ordering::Relaxed);
        check();
    }
}

#[track_caller]
fn assert_agree(actual: &[Vec<f32>], expected: &[Vec<f32>]) {
    assert_eq!(
        actual.iter().map(Vec::len).collect::<Vec<_>>(),
        expected.iter().map(Vec::len).collect::<Vec<_>>()
    );
    for (part, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        let tolerance = 1e-4 * expected.iter().fold(1f32, |largest, value| largest.max(value.abs()));
        for (at, (actual, expected)) in actual.iter().zip(expected).enumerate() {
            assert!((actual - expected).abs() <= tolerance, "part {part} at {at}: {actual}, not {expected}");
        }
    }
}

/// The kernel must agree with the plain form, and give the same bits on one thread as on three.
fn compare(kernel: Operation, plain: Operation, inputs: &[Tensor<1>], tracked: usize) {
    let expected = run(plain, inputs, tracked);
    with_each_instruction_set(|| {
        let on = |threads| {
            rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .build()
                .unwrap()
                .install(|| run(kernel, inputs, tracked))
        };
        let actual = on(1);
        assert_agree(&actual, &expected);
        assert!(actual == on(3), "the thread count changed the result");
    });
}

fn rows(values: &Tensor<1>, batch: usize) -> Tensor<2> {
    values.clone().reshape([batch as i64, -1])
}

fn fits(conv: Conv) -> bool {
    conv.sweep.side(conv.input.height.min(conv.input.width), conv.kernel).is_some()
}

fn compare_conv(conv: Conv, choice: Choice, batch: usize, tracked: usize) {
    let weights = conv.channels * conv.input.channels * conv.kernel.pow(2);
    compare(
        &|given| cpu::conv::apply(conv, choice, rows(&given[0], batch), given[1].clone(), given[2].clone()),
        &|given| plain::conv(conv, rows(&given[0], batch), given[1].clone(), given[2].clone()),
        &[noise(batch * conv.input.values(), 0), noise(weights, 1), noise(conv.channels, 2)],
        tracked,
    );
}

fn compare_norm(norm: Norm, batch: usize, by_batch: bool, tracked: usize) {
    let channels = norm.input.channels;
    let given =
        (!by_batch).then(|| Statistics { mean: noise(channels, 3), variance: noise(channels, 4) + 1.5 });
    // Coarse values make windows with ties, and the offset a mean that dwarfs the spread.
    let x = (noise(batch * norm.input.values(), 0) * 4.0).round() * 0.37 + if by_batch { 30.0 } else { 0.0 };
    let with_statistics = |(y, used): (Tensor<2>, Statistics)| {
        Tensor::cat(vec![y.flatten(0, 1), used.mean / 30.0, used.variance], 0).unsqueeze()
    };
    compare(
        &|all| {
            with_statistics(cpu::norm::apply(
                norm,
                rows(&all[0], batch),
                all[1].clone(),
                all[2].clone(),
                given.clone(),
            ))
        },
        &|all| {
            with_statistics(plain::norm(
                norm,
                rows(&all[0], batch),
                all[1].clone(),
                all[2].clone(),
                given.clone(),
            ))
        },
        &[x, noise(channels, 1), noise(channels, 2)],
        tracked,
    );
}

/// Counts that fill a vector, and counts that do not.
fn channels() -> impl Strategy<Value = usize> {
    prop_oneof![1..20usize, Just(8), Just(16), Just(32), Just(48), Just(70)]
}

fn size(least_side: usize) -> impl Strategy<Value = Size> {
    (least_side..12, least_side..12, channels()).prop_map(|(height, width, channels)| Size {
        height,
        width,
        channels,
    })
}

proptest! {
    #![proptest_config(Config { cases: 60, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() })]

    #[test]
    fn direct_convolution(input in size(1), channels in channels(), kernel in 1..6usize, stride in 1..3usize, padding in 0..3usize, batch in 1..5usize, tracked in 0..8usize) {
        let conv = Conv { input, channels, kernel, sweep: Sweep::Window { stride, padding } };
        prop_assume!(fits(conv));
        compare_conv(conv, Choice::Direct, batch, tracked);
    }

    #[test]
    fn convolution_by_taps(input in size(1), channels in channels(), half in 0..3usize, padding in prop::option::of(0..3usize), batch in 1..4usize, tracked in 0..8usize) {
        let sweep = padding.map_or(Sweep::Upsampled, |padding| Sweep::Window { stride: 1, padding });
        let conv = Conv { input, channels, kernel: 2 * half + 1, sweep };
        prop_assume!(fits(conv));
        compare_conv(conv, Choice::Taps, batch, tracked);
    }

    #[test]
    fn transposed_convolution(input in size(1), channels in channels(), kernel in 1..5usize, stride in 1..3usize, padding in 0..2usize, batch in 1..4usize, tracked in 0..8usize) {
        let conv = Conv { input, channels, kernel, sweep: Sweep::Transposed { stride, padding } };
        prop_assume!(fits(conv));
        compare_conv(conv, Choice::Taps, batch, tracked);
    }

    #[test]
    fn winograd_convolution(input in size(1), channels in channels(), half in 1..3usize, padding in 0..3usize, batch in 1..5usize, tracked in 0..8usize) {
        let conv = Conv { input, channels, kernel: 2 * half + 1, sweep: Sweep::Window { stride: 1, padding } };
        prop_assume!(fits(conv));
        compare_conv(conv, Choice::Winograd, batch, tracked);
    }

    #[test]
    fn pooling(input in size(3), largest: bool, relu: bool, kernel in 2..4usize, side in 1..8usize, batch in 1..4usize) {
        let pool = if largest { Pool::Max { kernel, relu } } else { Pool::Average { side } };
        compare(
            &|given| cpu::pool::apply(pool, input, rows(&given[0], batch)),
            &|given| plain::pool(pool, input, rows(&given[0], batch)),
            &[(noise(batch * input.values(), 0) * 4.0).round()],
            1,
        );
    }

    #[test]
    fn norm(input in size(2), slope in prop::sample::select(&[0.0f32, 0.2, 1.0]), pool: bool, by_batch: bool, batch in 1..5usize, tracked in 0..8usize) {
        prop_assume!(!by_batch || batch * input.area() > 8);
        compare_norm(Norm { input, slope, pool }, batch, by_batch, tracked);
    }

    #[test]
    fn linear(inputs in channels(), outputs in channels(), batch in 1..40usize, relu: bool, tracked in 0..8usize) {
        compare(
            &|given| cpu::linear::apply(rows(&given[0], batch), given[1].clone(), given[2].clone(), relu),
            &|given| plain::linear(rows(&given[0], batch), given[1].clone(), given[2].clone(), relu),
            &[noise(batch * inputs, 0), noise(outputs * inputs, 1), noise(outputs, 2)],
            tracked,
        );
    }

    #[test]
    fn add_relu(width in 1..20_000usize, batch in 1..4usize, tracked in 0..4usize) {
        compare(
            &|given| cpu::residual::apply(rows(&given[0], batch), rows(&given[1], batch)),
            &|given| plain::add_relu(rows(&given[0], batch), rows(&given[1], batch)),
            &[noise(batch * width, 0), noise(batch * width, 1)],
            tracked,
        );
    }

    #[test]
    fn transpose(height in 1..300usize, width in 1..300usize, batch in 1..3usize) {
        compare(
            &|given| cpu::transpose::apply(rows(&given[0], batch), height),
            &|given| plain::transpose(rows(&given[0], batch), height),
            &[noise(batch * height * width, 0)],
            1,
        );
    }

    #[test]
    fn orthogonalising(height in channels(), width in prop_oneof![channels(), Just(300)], size in prop::sample::select(&[0.0f32, 1e-3, 50.0])) {
        compare(
            &|given| cpu::orthogonal::apply(given[0].clone(), height).unsqueeze(),
            &|given| plain::orthogonalise(given[0].clone(), height).unsqueeze(),
            &[noise(height * width, 0) * size],
            0,
        );
    }

    #[test]
    fn optimiser_steps(length in 1..70_000usize, rule in 0..3usize, l1 in prop::sample::select(&[0.0f32, 0.1])) {
        let rule = [Rule::Sgd { momentum: 0.7, decay: 0.05 }, Rule::Adam { momentum: 0.5 }, Rule::RmsProp][rule];
        let steps = |apply: Descent, start: &Tensor<1>| {
            let mut moments = vec![start.zeros_like(); rule.moments()];
            let step = |values, number| apply(Step { rule, rate: 0.01, l1, number }, values, noise(length, number as usize) + 1.2, &mut moments);
            (1..=3).fold(start.clone(), step).unsqueeze()
        };
        compare(
            &|given| steps(&cpu::step::apply, &given[0]),
            &|given| steps(&|step, values, gradient, moments| plain::step(step, values, gradient, moments), &given[0]),
            &[(noise(length, 0) * 3.0).round()],
            0,
        );
    }
}

#[test]
fn batches_that_are_split_into_many_pieces() {
    let input = Size { height: 13, width: 15, channels: 16 };
    for choice in [Choice::Direct, Choice::Taps, Choice::Winograd] {
        compare_conv(Conv { input, channels: 16, kernel: 3, sweep: Sweep::same(3) }, choice, 67, 7);
    }
    compare_conv(
        Conv {
            input: Size { height: 8, width: 8, channels: 128 },
            channels: 96,
            kernel: 3,
            sweep: Sweep::same(3),
        },
        Choice::Winograd,
        30,
        7,
    );
    for pool in [false, true] {
        compare_norm(Norm { input, slope: 0.2, pool }, 37, true, 7);
    }
}
