//! The matrix product under every convolution and linear layer.
//!
//! The left matrix is read through two tables of offsets, one for its rows and one for its columns.
//! So one kernel takes a plain matrix, a transposed one, or the patches of an image, and none is copied.

use pulp::Simd;

use super::buffer::Buffer;
use super::simd::{Isa, Vector, unrolled, vectorised};

/// The floats in a page of memory.
const PAGE: usize = 1024;
const MOST_PAGES: usize = 128;

/// Positions in a slice.
pub struct Offsets {
    each: Vec<usize>,
    largest: usize,
}

impl Offsets {
    pub fn new(offsets: impl IntoIterator<Item = usize>) -> Self {
        let each: Vec<usize> = offsets.into_iter().collect();
        Self { largest: each.iter().copied().max().expect("no matrix is empty"), each }
    }

    pub fn every(step: usize, count: usize) -> Self {
        Self { each: (0..count).map(|index| index * step).collect(), largest: (count - 1).strict_mul(step) }
    }

    pub fn as_slice(&self) -> &[usize] {
        &self.each
    }
}

/// The matrix whose entry (i, j) is `values[rows[i] + columns[j]]`.
#[derive(Clone, Copy)]
pub struct Left<'a> {
    pub values: &'a [f32],
    pub rows: &'a Offsets,
    pub columns: &'a Offsets,
}

impl Left<'_> {
    pub fn transposed(self) -> Self {
        Self { rows: self.columns, columns: self.rows, ..self }
    }
}

/// A matrix in panels: strips of as many columns as the kernel holds in registers.
pub struct Right<'a> {
    isa: Isa,
    values: Storage<'a>,
    rows: usize,
    columns: usize,
    row_step: usize,
    panel_step: usize,
}

enum Storage<'a> {
    InPlace(&'a [f32]),
    Packed(Buffer),
}

fn panel_width(isa: Isa, columns: usize) -> usize {
    (isa.lanes() * isa.registers() / 8).min(columns.next_multiple_of(isa.lanes()))
}

impl<'a> Right<'a> {
    /// Rows that lie `step` apart. They stay in place if they are made of whole vectors, and are
    /// not spread over more pages than the processor keeps track of.
    pub fn rows(values: &'a [f32], rows: usize, columns: usize, step: usize) -> Self {
        let isa = Isa::widest();
        if columns.is_multiple_of(isa.lanes()) && rows * step.min(PAGE) <= MOST_PAGES * PAGE {
            let panel_step = panel_width(isa, columns);
            return Self { isa, values: Storage::InPlace(values), rows, columns, row_step: step, panel_step };
        }
        Right::packed_rows(values, rows, columns, step)
    }
}

impl Right<'static> {
    /// Rows that lie `step` apart, copied so that each panel is in one piece.
    pub fn packed_rows(values: &[f32], rows: usize, columns: usize, step: usize) -> Self {
        Self::pack(rows, columns, |row, first, part| {
            part.copy_from_slice(&values[row * step + first..][..part.len()])
        })
    }

    /// A copy of any matrix.
    pub fn gathered(matrix: Left) -> Self {
        Self::pack(matrix.rows.each.len(), matrix.columns.each.len(), |row, first, part| {
            let row = &matrix.values[matrix.rows.each[row]..];
            part.iter_mut()
                .zip(&matrix.columns.each[first..])
                .for_each(|(value, &column)| *value = row[column]);
        })
    }

    /// `fill` gets a row, the first of a panel's columns, and the place for their values.
    fn pack(rows: usize, columns: usize, fill: impl Fn(usize, usize, &mut [f32])) -> Self {
        let isa = Isa::widest();
        let width = panel_width(isa, columns);
        let mut packed = Buffer::dirty(rows * columns.next_multiple_of(width));
        for (panel, first) in packed.chunks_mut(rows * width).zip((0..columns).step_by(width)) {
            let used = width.min(columns - first);
            if used < width {
                panel.fill(0.0);
            }
            panel.chunks_mut(width).enumerate().for_each(|(row, part)| fill(row, first, &mut part[..used]));
        }
        Self {
            isa,
            values: Storage::Packed(packed),
            rows,
            columns,
            row_step: width,
            panel_step: rows * width,
        }
    }
}

/// What the product is added to.
#[derive(Clone, Copy)]
pub enum Start<'a> {
    Zero,
    /// This row, in every row.
    Bias(&'a [f32]),
    /// What the output holds.
    Output,
}

/// Sets `output`, row by row, to `start + left · right`.
pub fn multiply(left: Left, right: &Right, start: Start, output: &mut [f32]) {
    assert_eq!((left.columns.each.len(), left.rows.each.len() * right.columns), (right.rows, output.len()));
    assert!(left.rows.largest.strict_add(left.columns.largest) < left.values.len());
    let values = match &right.values {
        Storage::InPlace(values) => *values,
        Storage::Packed(values) => values,
    };
    let width = panel_width(right.isa, right.columns);
    for (index, first) in (0..right.columns).step_by(width).enumerate() {
        let values = &values[index * right.panel_step..];
        let used = width.min(right.columns - first);
        let panel = Panel { values, row_step: right.row_step, first, used, of: right.columns };
        // Rows times vectors is as many sums as the registers hold.
        vectorised!(
            right.isa,
            |simd| match (panel.used.div_ceil(right.isa.lanes()), right.isa.registers()) {
                (1, _) => multiply_panel::<_, 8, 1>(simd, left, &panel, start, output),
                (2, 16) => multiply_panel::<_, 6, 2>(simd, left, &panel, start, output),
                (2, _) => multiply_panel::<_, 8, 2>(simd, left, &panel, start, output),
                (3, _) => multiply_panel::<_, 8, 3>(simd, left, &panel, start, output),
                _ => multiply_panel::<_, 6, 4>(simd, left, &panel, start, output),
            }
        );
    }
}

struct Panel<'a> {
    values: &'a [f32],
    row_step: usize,
    /// It has `used` columns, from the `first` of `of`.
    first: usize,
    used: usize,
    of: usize,
}

/// Only [`multiply`] may call this, for it checks the offsets of `left`.
#[inline(always)]
fn multiply_panel<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    left: Left,
    panel: &Panel,
    start: Start,
    output: &mut [f32],
) {
    let rows = left.rows.as_slice();
    let depth = left.columns.as_slice();
    assert!(
        (depth.len() - 1).strict_mul(panel.row_step).strict_add(VECTORS * S::F32_LANES) <= panel.values.len()
    );
    let zero = Vector::splat(simd, 0.0);
    for (rows, output) in rows.chunks(ROWS).zip(output.chunks_mut(ROWS * panel.of)) {
        let mut row_starts = [left.values.as_ptr(); ROWS];
        unrolled!(for row in 0..ROWS {
            // A short last tile repeats its last row, and drops those sums.
            row_starts[row] = row_starts[row].wrapping_add(rows[row.min(rows.len() - 1)]);
        });
        let mut sums = [[zero; VECTORS]; ROWS];
        let mut panel_row = panel.values.as_ptr();
        for &column in depth {
            let mut factors = [zero; VECTORS];
            for (vector, factor) in factors.iter_mut().enumerate() {
                // SAFETY: the assertion above puts all of the last row's vectors inside the panel.
                *factor =
                    Vector::new(simd, unsafe { panel_row.cast::<S::f32s>().add(vector).read_unaligned() });
            }
            for (sums, row) in sums.iter_mut().zip(row_starts) {
                // SAFETY: `multiply` checked that the largest row and column offsets add up to
                // less than the length, and `Offsets` keeps its largest true.
                let value = Vector::splat(simd, unsafe { *row.add(column) });
                for (sum, factor) in sums.iter_mut().zip(factors) {
                    *sum = value.mul_add(factor, *sum);
                }
            }
            panel_row = panel_row.wrapping_add(panel.row_step);
        }
        unrolled!(for row in 0..ROWS {
            if row < rows.len() {
                finish_row(
                    simd,
                    sums[row],
                    start,
                    panel.first,
                    &mut output[row * panel.of + panel.first..][..panel.used],
                );
            }
        });
    }
}

#[inline(always)]
fn finish_row<S: Simd, const VECTORS: usize>(
    simd: S,
    sums: [Vector<S>; VECTORS],
    start: Start,
    first: usize,
    output: &mut [f32],
) {
    if output.len() != VECTORS * S::F32_LANES {
        return finish_part(bytemuck::cast_slice(&sums.map(Vector::lanes)), start, first, output);
    }
    unrolled!(for vector in 0..VECTORS {
        let at = vector * S::F32_LANES;
        match start {
            Start::Zero => sums[vector].store(output, at),
            Start::Bias(bias) => (sums[vector] + Vector::load(simd, bias, first + at)).store(output, at),
            Start::Output => sums[vector].add_to(output, at),
        }
    });
}

/// For a last panel that does not fill its vectors.
#[inline(never)]
fn finish_part(sums: &[f32], start: Start, first: usize, output: &mut [f32]) {
    let pairs = output.iter_mut().zip(sums);
    match start {
        Start::Zero => pairs.for_each(|(value, sum)| *value = *sum),
        Start::Bias(bias) => pairs.zip(&bias[first..]).for_each(|((value, sum), bias)| *value = sum + bias),
        Start::Output => pairs.for_each(|(value, sum)| *value += sum),
    }
}
