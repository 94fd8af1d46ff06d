//! AutoAugment (Cubuk and others, 2019) with its CIFAR-10 policy, at torchvision's magnitudes.

use rand::RngExt;
use rand::seq::IndexedRandom;

use self::Change::*;
use crate::data::{Images, Shape, luma};
use crate::support::rng::Rng;

#[derive(Clone, Copy, Debug)]
enum Change {
    AutoContrast,
    Brightness,
    Color,
    Contrast,
    Equalize,
    Invert,
    Posterize,
    Rotate,
    Sharpness,
    ShearY,
    Solarize,
    TranslateX,
    TranslateY,
}

/// An image gets one pair of changes. Each has its chance, and a level from 0 to 9.
const POLICY: [[(Change, f64, u8); 2]; 25] = [
    [(Invert, 0.1, 0), (Contrast, 0.2, 6)],
    [(Rotate, 0.7, 2), (TranslateX, 0.3, 9)],
    [(Sharpness, 0.8, 1), (Sharpness, 0.9, 3)],
    [(ShearY, 0.5, 8), (TranslateY, 0.7, 9)],
    [(AutoContrast, 0.5, 0), (Equalize, 0.9, 0)],
    [(ShearY, 0.2, 7), (Posterize, 0.3, 7)],
    [(Color, 0.4, 3), (Brightness, 0.6, 7)],
    [(Sharpness, 0.3, 9), (Brightness, 0.7, 9)],
    [(Equalize, 0.6, 0), (Equalize, 0.5, 0)],
    [(Contrast, 0.6, 7), (Sharpness, 0.6, 5)],
    [(Color, 0.7, 7), (TranslateX, 0.5, 8)],
    [(Equalize, 0.3, 0), (AutoContrast, 0.4, 0)],
    [(TranslateY, 0.4, 3), (Sharpness, 0.2, 6)],
    [(Brightness, 0.9, 6), (Color, 0.2, 8)],
    [(Solarize, 0.5, 2), (Invert, 0.0, 0)],
    [(Equalize, 0.2, 0), (AutoContrast, 0.6, 0)],
    [(Equalize, 0.2, 0), (Equalize, 0.6, 0)],
    [(Color, 0.9, 9), (Equalize, 0.6, 0)],
    [(AutoContrast, 0.8, 0), (Solarize, 0.2, 8)],
    [(Brightness, 0.1, 3), (Color, 0.7, 0)],
    [(Solarize, 0.4, 5), (AutoContrast, 0.9, 0)],
    [(TranslateY, 0.9, 9), (TranslateY, 0.7, 9)],
    [(AutoContrast, 0.9, 0), (Solarize, 0.8, 3)],
    [(Equalize, 0.8, 0), (Invert, 0.1, 0)],
    [(TranslateY, 0.7, 9), (AutoContrast, 0.9, 0)],
];

pub fn apply(images: Images, rng: &mut Rng) -> Images {
    let mut bytes = images.bytes().into_owned();
    for image in bytes.chunks_mut(images.shape.values()) {
        for &(change, chance, level) in POLICY.choose(rng).expect("the policy has pairs") {
            if rng.random_bool(chance) {
                let sign = if rng.random() { 1.0 } else { -1.0 };
                image.copy_from_slice(&change.apply(image, images.shape, sign * f32::from(level) / 9.0));
            }
        }
    }
    Images::new(images.shape, bytes)
}

impl Change {
    /// `amount` runs from −1 to 1.
    fn apply(self, image: &[u8], shape: Shape, amount: f32) -> Vec<u8> {
        let Shape { channels, height, width } = shape;
        let area = shape.area();
        let each = |rule: &dyn Fn(u8) -> u8| image.iter().map(|&byte| rule(byte)).collect();
        let grey = |at: usize| match channels {
            3 => luma([0, 1, 2].map(|channel| image[channel * area + at % area])),
            _ => f32::from(image[at]),
        };
        // Moves each pixel toward or away from its value in a duller image.
        let away_from = |dull: &dyn Fn(usize) -> f32| {
            let blend = |at: usize| dull(at) + (1.0 + 0.9 * amount) * (f32::from(image[at]) - dull(at));
            (0..image.len()).map(|at| blend(at).round() as u8).collect()
        };
        // The rule takes the centre of a pixel, as x and y, to where its value comes from.
        let moved = |source: &dyn Fn(f32, f32) -> (f32, f32)| {
            let value = |at: usize| {
                let (x, y) = source((at % width) as f32 + 0.5, (at % area / width) as f32 + 0.5);
                let is_inside = (0.0..width as f32).contains(&x) && (0.0..height as f32).contains(&y);
                if is_inside { image[at / area * area + y as usize * width + x as usize] } else { 0 }
            };
            (0..image.len()).map(value).collect()
        };
        let offset = |side: usize| (amount * 150.0 / 331.0 * side as f32).trunc();
        match self {
            Invert => each(&|byte| !byte),
            Posterize => each(&|byte| byte & 0xff << (4.0 * amount.abs()).round() as u8),
            Solarize => {
                each(&|byte| if f32::from(byte) >= 255.0 * (1.0 - amount.abs()) { !byte } else { byte })
            }
            AutoContrast => image.chunks(area).flat_map(stretched).collect(),
            Equalize => image.chunks(area).flat_map(equalised).collect(),
            Brightness => away_from(&|_| 0.0),
            Color => away_from(&grey),
            Contrast => {
                let mean = (0..area).map(grey).sum::<f32>() / area as f32;
                away_from(&|_| mean)
            }
            Sharpness => away_from(&|at| smoothed(image, shape, at)),
            TranslateX => moved(&|x, y| (x - offset(width), y)),
            TranslateY => moved(&|x, y| (x, y - offset(height))),
            ShearY => moved(&|x, y| (x, y + 0.3 * amount * x)),
            Rotate => {
                let (sin, cos) = (30.0 * amount).to_radians().sin_cos();
                let x0 = width as f32 / 2.0;
                let y0 = height as f32 / 2.0;
                moved(&|x, y| (x0 + cos * (x - x0) - sin * (y - y0), y0 + sin * (x - x0) + cos * (y - y0)))
            }
        }
    }
}

/// A pixel five times with its eight neighbours. The border stays.
fn smoothed(image: &[u8], shape: Shape, at: usize) -> f32 {
    let row = at % shape.area() / shape.width;
    let column = at % shape.width;
    let own = f32::from(image[at]);
    if !((1..shape.height - 1).contains(&row) && (1..shape.width - 1).contains(&column)) {
        return own;
    }
    let around = [at - shape.width, at, at + shape.width]
        .into_iter()
        .flat_map(|middle| &image[middle - 1..=middle + 1]);
    (around.map(|&byte| f32::from(byte)).sum::<f32>() + 4.0 * own) / 13.0
}

fn stretched(plane: &[u8]) -> Vec<u8> {
    let (low, high) = plane.iter().fold((255, 0), |(low, high), &byte| (byte.min(low), byte.max(high)));
    let stretch = |&byte: &u8| {
        (usize::from(byte - low) * 255).checked_div(usize::from(high - low)).map_or(byte, |level| level as u8)
    };
    plane.iter().map(stretch).collect()
}

/// Pillow's rule.
fn equalised(plane: &[u8]) -> Vec<u8> {
    let mut darker = [0usize; 257];
    for &byte in plane.iter() {
        darker[usize::from(byte) + 1] += 1;
    }
    for level in 1..darker.len() {
        darker[level] += darker[level - 1];
    }
    let step = plane.iter().max().map_or(0, |&brightest| darker[usize::from(brightest)]) / 255;
    let equalise = |&byte: &u8| {
        (darker[usize::from(byte)] + step / 2).checked_div(step).map_or(byte, |level| level.min(255) as u8)
    };
    plane.iter().map(equalise).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn the_policy_and_every_change_are_torchvisions() {
        let case: Value =
            serde_json::from_str(include_str!("../../../tests/fixtures/auto_augment.json")).unwrap();
        let named =
            POLICY.map(|pair| pair.map(|(change, chance, level)| (format!("{change:?}"), chance, level)));
        assert_eq!(json!(named), case["policy"]);

        let shape = Shape { channels: 3, height: 18, width: 20 };
        let image: Vec<u8> =
            (0..shape.values()).map(|at| (20 + at * at % 211 * (at / 360 + 1) / 3) as u8).collect();
        for &(change, ..) in POLICY.as_flattened() {
            let expected: Vec<u8> = serde_json::from_value(case[format!("{change:?}")].clone()).unwrap();
            let actual = change.apply(&image, shape, -7.0 / 9.0);
            // Torchvision cuts fractions off where we round.
            assert!(actual.iter().step_by(7).zip(&expected).all(|(a, b)| a.abs_diff(*b) <= 2), "{change:?}");
        }
    }
}
