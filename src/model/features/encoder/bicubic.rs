//! Resizing a square grid of vectors, as PyTorch's bicubic `interpolate` does without `align_corners`.

use mimetry_kernels::add_scaled;

/// From `[side, side, width]` to `[new_side, new_side, width]`.
pub fn resize(grid: &[f32], width: usize, new_side: usize) -> Vec<f32> {
    let side = (grid.len() / width).isqrt();
    let mut resized = vec![0.0; new_side * new_side * width];
    for (place, vector) in resized.chunks_mut(width).enumerate() {
        for (row, row_weight) in neighbours(place / new_side, side, new_side) {
            for (column, column_weight) in neighbours(place % new_side, side, new_side) {
                add_scaled(
                    vector,
                    row_weight * column_weight,
                    &grid[(row * side + column) * width..][..width],
                );
            }
        }
    }
    resized
}

/// The four old positions around a new one, with their weights. Beyond the edge, the edge repeats.
fn neighbours(position: usize, side: usize, new_side: usize) -> [(usize, f32); 4] {
    const A: f32 = -0.75;
    let centre = (position as f32 + 0.5) * side as f32 / new_side as f32 - 0.5;
    [-1.0, 0.0, 1.0, 2.0].map(|step| {
        let neighbour = centre.floor() + step;
        let gap = (neighbour - centre).abs();
        let weight = if gap <= 1.0 {
            ((A + 2.0) * gap - (A + 3.0)) * gap * gap + 1.0
        } else {
            A * (((gap - 5.0) * gap + 8.0) * gap - 4.0)
        };
        ((neighbour as usize).min(side - 1), weight)
    })
}
