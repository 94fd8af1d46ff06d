//! The pictures that `collage` starts from: a few figures on a ground.

use rand::RngExt;
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use super::canvas::{logistic, normal, place};
use super::{canvas, colour};
use crate::data::Shape;
use crate::support::rng::Rng;

/// The chance that a picture takes each trait from its parent.
const KEPT: f64 = 0.8;

/// The traits of a picture. Its details are drawn anew each time that it is painted.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Style {
    ground: Ground,
    figure: Figure,
    layers: usize,
    is_symmetric: bool,
    /// Down and across.
    radii: [f32; 2],
    centre: [f32; 2],
    smoothness: f32,
    thickness: f32,
    brightness: f32,
    grain: f32,
    /// How far the channels differ.
    saturation: f32,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Ground {
    Black,
    /// The negative of a picture on black.
    White,
    Scene,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Figure {
    Blob,
    Box,
    /// The band around a contour line of a field.
    Contour,
    /// A smooth stroke of a pen.
    Line,
}

impl Style {
    /// Colour pictures are mostly photographs, so they get more scenes, and busier ones.
    pub fn random(shape: Shape, rng: &mut Rng) -> Self {
        use Figure::*;
        use Ground::*;
        let (grounds, most_layers): (&[Ground], _) = match shape.channels {
            1 => (&[Black, Black, White, Scene, Scene], 3),
            _ => (&[Black, White, Scene, Scene, Scene, Scene, Scene, Scene], 16),
        };
        let wander = if rng.random_bool(0.15) { 0.7 } else { 0.2 };
        Self {
            ground: *grounds.choose(rng).expect("there are some"),
            figure: *[Blob, Box, Contour, Line].choose(rng).expect("there are some"),
            layers: rng.random_range(1..=most_layers),
            is_symmetric: rng.random_bool(0.4),
            radii: [rng.random_range(0.2..1.2), rng.random_range(0.2..1.2)],
            centre: [rng.random_range(-wander..wander), rng.random_range(-wander..wander)],
            smoothness: smoothness(rng),
            thickness: rng.random(),
            brightness: rng.random_range(-1.5..3.0),
            grain: rng.random_range(0.0..1.5),
            saturation: rng.random_range(0.3..1.5),
        }
    }

    pub fn child(&self, shape: Shape, rng: &mut Rng) -> Self {
        let mut child = Self::random(shape, rng);
        macro_rules! inherit {
            ($($trait:ident),*) => { $(if rng.random_bool(KEPT) { child.$trait = self.$trait; })* };
        }
        inherit!(
            ground,
            figure,
            layers,
            is_symmetric,
            radii,
            centre,
            smoothness,
            thickness,
            brightness,
            grain,
            saturation
        );
        // Small steps let the styles of a class wander to an object of any size and place.
        child.centre = child.centre.map(|at| (at + 0.06 * normal(rng)).clamp(-0.9, 0.9));
        child.radii = child.radii.map(|radius| (radius * (0.15 * normal(rng)).exp()).clamp(0.1, 1.4));
        child
    }

    pub fn paint(&self, shape: Shape, rng: &mut Rng) -> Vec<u8> {
        let mut picture = match self.ground {
            Ground::Scene => self.scene(shape, rng),
            Ground::Black | Ground::White => vec![0.0; shape.values()],
        };
        for layer in 0..self.layers {
            let style = if layer == 0 { *self } else { self.companion(layer, shape, rng) };
            let sharpness = rng.random_range(3.0..15.0);
            let mut mask: Vec<f32> =
                style.depths(shape, rng).iter().map(|depth| logistic(depth * sharpness)).collect();
            if self.is_symmetric {
                for row in mask.chunks_mut(shape.width) {
                    for column in 0..shape.width / 2 {
                        row[shape.width - 1 - column] = row[column];
                    }
                }
            }
            // On black a figure must be light to show. In a scene it is as often dark.
            let brightness = style.brightness - if self.ground == Ground::Scene { 0.75 } else { 0.0 };
            canvas::lay(&mut picture, &style.texture(shape, style.grain, brightness, rng), &mask);
        }
        let shade = |value: f32| if self.ground == Ground::White { 1.0 - value } else { value };
        picture.into_iter().map(|value| (shade(value) * 255.0 + 0.5) as u8).collect()
    }

    /// A further figure, often drawn as the first is. From the third on, it is a detail within the first.
    fn companion(&self, layer: usize, shape: Shape, rng: &mut Rng) -> Self {
        let mut other = Self { saturation: self.saturation, ..Self::random(shape, rng) };
        if rng.random_bool(0.6) {
            other =
                Self { figure: self.figure, brightness: self.brightness, thickness: self.thickness, ..other };
        }
        if layer > 1 {
            other.radii = other.radii.map(|radius| radius / 2.0);
            other.centre =
                [0, 1].map(|axis| self.centre[axis] + rng.random_range(-0.8..0.8) * self.radii[axis]);
        }
        other
    }

    /// A textured ground. Half of those in colour have a horizon, with a smoother and lighter sky above it.
    fn scene(&self, shape: Shape, rng: &mut Rng) -> Vec<f32> {
        let mut scene = self.texture(shape, rng.random_range(0.0..2.0), rng.random_range(-2.0..2.0), rng);
        if shape.channels > 1 && rng.random() {
            let (level, tilt) = (rng.random_range(-0.6..0.7), 0.15 * normal(rng));
            let (sharpness, roughness) = (rng.random_range(4.0..30.0), rng.random_range(0.0..0.2));
            let mut mask = canvas::field(shape, 1.0, rng);
            for (at, noise) in mask.iter_mut().enumerate() {
                let horizon = level + roughness * *noise + tilt * place(at % shape.width, shape.width);
                *noise = logistic(sharpness * (horizon - place(at / shape.width, shape.height)));
            }
            let sky = self.texture(shape, rng.random_range(0.0..0.7), rng.random_range(-1.0..2.0), rng);
            canvas::lay(&mut scene, &sky, &mask);
        }
        scene
    }

    fn texture(&self, shape: Shape, grain: f32, brightness: f32, rng: &mut Rng) -> Vec<f32> {
        let smoothness = smoothness(rng);
        let field = canvas::field(shape, smoothness, rng);
        let shades = field.iter().map(|value| value * grain + brightness);
        if shape.channels == 1 {
            return shades.map(logistic).collect();
        }
        let tints = colour::tints(shape, self.saturation, grain, smoothness, rng);
        shades.cycle().zip(tints).map(|(shade, tint)| logistic(shade + tint)).collect()
    }

    /// How far inside the figure each pixel lies. Outside it, that is negative.
    fn depths(&self, shape: Shape, rng: &mut Rng) -> Vec<f32> {
        let roughness = rng.random_range(0.0..0.35);
        let band = 0.1 + 0.5 * self.thickness;
        let depth: &dyn Fn(f32, f32, f32) -> f32 = match self.figure {
            Figure::Line => return self.line_depths(shape, rng),
            Figure::Blob => &|noise, y, x| noise * roughness + 2.0 * (1.0 - (x * x + y * y).sqrt()),
            Figure::Box => &|noise, y, x| noise * roughness / 2.0 + 3.0 * (0.85 - x.abs().max(y.abs())),
            Figure::Contour => &|noise, y, x| 2.0 * (band - noise.abs()).min(1.1 - (x * x + y * y).sqrt()),
        };
        let within =
            |axis: usize, at: usize, side: usize| (place(at, side) - self.centre[axis]) / self.radii[axis];
        let xs: Vec<f32> = (0..shape.width).map(|column| within(1, column, shape.width)).collect();
        let mut depths = canvas::field(shape, self.smoothness, rng);
        for (row, depths) in depths.chunks_mut(shape.width).enumerate() {
            let y = within(0, row, shape.height);
            for (noise, &x) in depths.iter_mut().zip(&xs) {
                *noise = depth(*noise, y, x);
            }
        }
        depths
    }

    fn line_depths(&self, shape: Shape, rng: &mut Rng) -> Vec<f32> {
        let mut points: Vec<[f32; 2]> = (0..rng.random_range(2..=7)).map(|_| rng.random()).collect();
        // Cutting the corners twice rounds them.
        for _ in 0..2 {
            let between = |ends: &[[f32; 2]], share: f32| {
                [0, 1].map(|axis| ends[0][axis] + share * (ends[1][axis] - ends[0][axis]))
            };
            let cut = points.windows(2).flat_map(|ends| [between(ends, 0.25), between(ends, 0.75)]);
            points = [points[0]].into_iter().chain(cut).chain(points.last().copied()).collect();
        }
        for axis in 0..2 {
            let (low, high) = points
                .iter()
                .fold((1f32, 0f32), |(low, high), point| (low.min(point[axis]), high.max(point[axis])));
            let scale = 0.8 * self.radii[axis] / (high - low + 1e-6);
            for point in points.iter_mut() {
                point[axis] = self.centre[axis] + scale * (2.0 * point[axis] - low - high);
            }
        }
        let width = 0.04 + 0.14 * self.thickness;
        canvas::distances(shape, &points).iter().map(|distance| 10.0 * (width - distance)).collect()
    }
}

fn smoothness(rng: &mut Rng) -> f32 {
    rng.random_range(0.0..1.8)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::rng;

    #[test]
    fn pictures_of_any_shape_are_whole_and_varied() {
        for (channels, height, width) in [(1, 1, 1), (1, 1, 40), (3, 17, 2), (2, 9, 31), (5, 64, 64)] {
            let (shape, rng) = (Shape { channels, height, width }, &mut rng::seeded(0, "test"));
            let pictures: Vec<Vec<u8>> =
                (0..100).map(|_| Style::random(shape, rng).paint(shape, rng)).collect();
            assert!(pictures.iter().all(|picture| picture.len() == shape.values()));
            assert!(pictures.iter().collect::<std::collections::HashSet<_>>().len() > 50, "{shape}");
        }
    }

    #[test]
    fn a_figure_lies_where_its_style_says() {
        let (shape, rng) = (Shape { channels: 1, height: 20, width: 20 }, &mut rng::seeded(0, "test"));
        for figure in [Figure::Blob, Figure::Box, Figure::Contour, Figure::Line] {
            let (centre, radii) = ([-0.5, 0.5], [0.3; 2]);
            let style = Style {
                ground: Ground::Black,
                figure,
                layers: 1,
                is_symmetric: false,
                centre,
                radii,
                ..Style::random(shape, rng)
            };
            let pixels: Vec<u8> = (0..20).flat_map(|_| style.paint(shape, rng)).collect();
            let ink = |is_counted: fn(usize) -> bool| {
                (0..pixels.len())
                    .filter(|&at| is_counted(at % 400))
                    .map(|at| f64::from(pixels[at]))
                    .sum::<f64>()
            };
            assert!(ink(|at| at < 200 && at % 20 >= 10) > 0.95 * ink(|_| true));
        }
    }
}
