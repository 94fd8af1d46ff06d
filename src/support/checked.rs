//! Numbers that are checked as settings are read.

use serde::{Deserialize, Serialize};

use super::numbers::grouped;

/// A finite number that is not negative: a rate, a weight, a penalty.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Amount(pub f64);

impl TryFrom<f64> for Amount {
    type Error = &'static str;

    fn try_from(value: f64) -> Result<Self, Self::Error> {
        let fits = (0.0..=f64::from(f32::MAX)).contains(&value);
        fits.then_some(Self(value)).ok_or("expected a finite number of at least 0")
    }
}

/// A rate or a number of seconds, within what a clock can count.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Positive(pub f64);

impl TryFrom<f64> for Positive {
    type Error = &'static str;

    fn try_from(value: f64) -> Result<Self, Self::Error> {
        (1e-3..=1e9)
            .contains(&value)
            .then_some(Self(value))
            .ok_or("expected a number from 0.001 to a billion")
    }
}

/// A share of a whole.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Share(pub f64);

impl TryFrom<f64> for Share {
    type Error = &'static str;

    fn try_from(value: f64) -> Result<Self, Self::Error> {
        (0.0..=1.0)
            .contains(&value)
            .then_some(Self(value))
            .ok_or("expected a number from 0 to 1, such as 0.9")
    }
}

/// A whole number from `MIN` to `MAX`, which may be typed as `25000`, `25k` or `2M`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub struct Count<const MAX: usize, const MIN: usize = 1>(pub usize);

impl<const MAX: usize, const MIN: usize> TryFrom<serde_json::Value> for Count<MAX, MIN> {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        let typed = value.as_str().map_or_else(|| value.to_string(), str::to_lowercase);
        // An exponent keeps 1.1k exact, where a multiplication would not.
        match typed.trim().replace('k', "e3").replace('m', "e6").parse::<f64>() {
            Ok(count) if count.fract() == 0.0 && (MIN as f64..=MAX as f64).contains(&count) => {
                Ok(Self(count as usize))
            }
            _ => Err(format!("expected a whole number from {MIN} to {} (25k means 25000)", grouped(MAX))),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn counts_take_suffixes_and_refuse_the_rest() {
        let read = |value| Count::<5_000_000>::try_from(value).ok().map(|count| count.0);
        assert_eq!(read(json!("25k")), Some(25_000));
        assert_eq!(read(json!("1.1K")), Some(1_100));
        assert_eq!(read(json!("2M")), Some(2_000_000));
        assert_eq!(read(json!(7)), Some(7));
        for bad in [json!(0), json!(-1), json!(1.5), json!("6M"), json!("k"), json!("nan"), json!([1])] {
            assert_eq!(read(bad), None);
        }
    }
}
