//! Colours as photographs have them. They vary far less than brightness does, more slowly, and mostly from warm to cold.

use rand::RngExt;

use super::canvas::{self, normal};
use crate::data::Shape;
use crate::support::rng::Rng;

/// The chance that a surface is painted or dyed, and so more vivid than the rest.
const VIVID: f64 = 0.15;

/// What each channel adds to a surface's brightness, as `[channels, area]`. `grain` is how far it varies from place to place.
pub fn tints(shape: Shape, saturation: f32, grain: f32, smoothness: f32, rng: &mut Rng) -> Vec<f32> {
    let saturation = saturation * if rng.random_bool(VIVID) { 2.5 } else { 1.0 };
    let axis = |mean: f32, deviation: f32, rng: &mut Rng| -> Vec<f32> {
        let level = mean + deviation * normal(rng);
        let field = canvas::field(shape, smoothness + 1.0, rng);
        field.iter().map(|value| saturation * (level + deviation / 2.0 * grain * value)).collect()
    };
    let warmth = axis(0.1, 0.45, rng);
    let greenness = axis(0.0, 0.2, rng);

    let mut tints = Vec::with_capacity(shape.values());
    for channel in 0..shape.channels {
        // Red, green and blue. Channels of any other kind are taken to lie along a spectrum too.
        let along = 1.0 - 2.0 * channel as f32 / (shape.channels - 1) as f32;
        let middle = 1.0 - 1.5 * along.abs();
        tints.extend(warmth.iter().zip(&greenness).map(|(warm, green)| along * warm + middle * green));
    }
    tints
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::rng;

    #[test]
    fn tints_keep_the_brightness_and_run_mostly_from_warm_to_cold() {
        let (shape, rng) = (Shape { channels: 3, height: 2, width: 2 }, &mut rng::seeded(0, "test"));
        let (mut warmth, mut greenness) = (0.0, 0.0);
        for _ in 0..200 {
            let tints = tints(shape, 1.0, 1.0, 1.0, rng);
            let [red, green, blue] = [0, 4, 8].map(|at| tints[at]);
            assert!((red + green + blue).abs() < 1e-5);
            warmth += (red - blue).abs() / 2.0;
            greenness += green.abs();
        }
        assert!(warmth > 1.8 * greenness, "{warmth}, {greenness}");
    }
}
