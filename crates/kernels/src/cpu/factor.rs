//! The matrix product on plain slices, for work so small that a tensor's overhead would exceed it.

use super::product::{Left, Offsets, Right, Start, multiply};

/// The right-hand side of many products, packed once.
pub struct Factor {
    packed: Right<'static>,
    inner: Offsets,
    columns: usize,
}

impl Factor {
    /// The matrix that `values` holds row by row.
    pub fn new(values: &[f32], rows: usize) -> Self {
        let columns = values.len() / rows;
        Self {
            packed: Right::packed_rows(values, rows, columns, columns),
            inner: Offsets::every(1, rows),
            columns,
        }
    }

    /// The matrix that `values` holds column by column.
    pub fn transposed(values: &[f32], rows: usize) -> Self {
        let inner = Offsets::every(1, rows);
        let columns = values.len() / rows;
        let packed = Right::gathered(Left { values, rows: &inner, columns: &Offsets::every(rows, columns) });
        Self { packed, inner, columns }
    }

    /// `left` times this matrix, with `bias` added to each row. Both `left` and the result go row by row.
    pub fn after(&self, left: &[f32], bias: Option<&[f32]>) -> Vec<f32> {
        let mut product = Vec::new();
        self.write_after(left, bias, &mut product);
        product
    }

    /// As [`Self::after`], into a vector whose memory is used again.
    pub fn write_after(&self, left: &[f32], bias: Option<&[f32]>, product: &mut Vec<f32>) {
        let inner = self.inner.as_slice().len();
        let rows = &Offsets::every(inner, left.len() / inner);
        product.resize(left.len() / inner * self.columns, 0.0);
        let left = Left { values: left, rows, columns: &self.inner };
        multiply(left, &self.packed, bias.map_or(Start::Zero, Start::Bias), product);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_layouts_give_the_product_worked_out_by_hand() {
        let left = [1.0, 2.0, 3.0, 0.0, -1.0, 1.0];
        let by_rows = Factor::new(&[1.0, 4.0, 2.0, 5.0, 3.0, 6.0], 3);
        assert_eq!(by_rows.after(&left, None), [14.0, 32.0, 1.0, 1.0]);
        let by_columns = Factor::transposed(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], 3);
        assert_eq!(by_columns.after(&left, Some(&[0.5, -1.0])), [14.5, 31.0, 1.5, 0.0]);
    }
}
