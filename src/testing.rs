//! What the unit tests share.

use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

/// Property tests that try the same cases on every run.
pub fn seeded_cases(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}

/// The cases that `tests/fixtures/make_pytorch.py` wrote.
pub fn pytorch() -> Value {
    serde_json::from_str(include_str!("../tests/fixtures/pytorch.json")).unwrap()
}

pub fn floats(list: &Value) -> Vec<f32> {
    serde_json::from_value(list.clone()).unwrap()
}

#[track_caller]
pub fn assert_close(actual: &[f32], expected: &[f32]) {
    assert_eq!(actual.len(), expected.len());
    for (at, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert!(
            (actual - expected).abs() <= 2e-5 * (1.0 + expected.abs()),
            "at {at}: {actual}, not {expected}"
        );
    }
}
