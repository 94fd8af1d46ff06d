//! Standardising the features of a table, which [`Schema::encode`] has scaled by their range.

use crate::data::{Domain, Schema};

/// A feature that varies less than this is constant, and is not scaled up.
const LEAST_DEVIATION: f32 = 1e-4;

/// A feature is standardised by subtracting `mean` and dividing by `scale`.
pub struct Standardiser {
    pub mean: f32,
    pub scale: f32,
}

/// One for each feature of `encoded`, which is `[rows, features]`.
/// Only numbers are scaled: a rare level would otherwise weigh the most.
pub fn standardisers(schema: &Schema, encoded: &[f32]) -> Vec<Standardiser> {
    let features = schema.encoded_width();
    let rows = (encoded.len() / features) as f32;
    let mut standardisers = Vec::with_capacity(features);
    for column in &schema.columns {
        for position in 0..column.domain.encoded_width() {
            // The second feature of a numeric column only says that the number is missing.
            let is_number = position == 0 && matches!(column.domain, Domain::Numeric { .. });
            let values = encoded[standardisers.len()..].iter().step_by(features);
            let mean = values.clone().sum::<f32>() / rows;
            let variance = values.map(|value| (value - mean).powi(2)).sum::<f32>() / rows;
            let deviation = variance.sqrt();
            let scale = if is_number && deviation > LEAST_DEVIATION { deviation } else { 1.0 };
            standardisers.push(Standardiser { mean, scale });
        }
    }
    standardisers
}
