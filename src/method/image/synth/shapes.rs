//! The synthetic proxy images of DFMS: many small shapes on a plain background, blurred and shrunk.

use rand::RngExt;

use crate::data::{Images, Shape};
use crate::support::rng::Rng;

const CANVAS: usize = 100;
const SHAPES: usize = 50;
const BLUR: usize = 4;

pub fn draw(shape: Shape, count: usize, rng: &mut Rng) -> Images {
    let mut bytes = Vec::with_capacity(count * shape.values());
    for _ in 0..count {
        let canvas = topmost_shapes(rng);
        for _ in 0..shape.channels {
            let colours: [u8; SHAPES + 1] = rng.random();
            for at in 0..shape.area() {
                let corner = |at: usize, side: usize| (at * CANVAS / side).min(CANVAS - BLUR);
                let top = corner(at / shape.width, shape.height);
                let left = corner(at % shape.width, shape.width);
                let window = canvas[top..top + BLUR].iter().flat_map(|row| &row[left..left + BLUR]);
                bytes.push(
                    (window.map(|&owner| usize::from(colours[usize::from(owner)])).sum::<usize>()
                        / BLUR.pow(2)) as u8,
                );
            }
        }
    }
    Images::new(shape, bytes)
}

/// The number of the shape that shows at each pixel, or 0 for the background.
fn topmost_shapes(rng: &mut Rng) -> [[u8; CANVAS]; CANVAS] {
    let mut canvas = [[0; CANVAS]; CANVAS];
    for number in 1..=SHAPES as u8 {
        let height = rng.random_range(5..=10);
        let width = rng.random_range(5..=10);
        let [top, left] = [height, width].map(|side| rng.random_range(0..=CANVAS - side));
        // Rectangles, ellipses and triangles, in a box from −1 to 1.
        let kinds: [fn(f32, f32) -> bool; 3] =
            [|_, _| true, |y, x| x * x + y * y <= 1.0, |y, x| 2.0 * x.abs() <= y + 1.0];
        let covers = kinds[rng.random_range(0..kinds.len())];
        let centred = |at: usize, side: usize| (2 * at + 1) as f32 / side as f32 - 1.0;
        for (row, column) in (0..height * width).map(|at| (at / width, at % width)) {
            if covers(centred(row, height), centred(column, width)) {
                canvas[top + row][left + column] = number;
            }
        }
    }
    canvas
}
