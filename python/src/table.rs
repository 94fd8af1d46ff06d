//! A table as `_tables.py` hands it over, column by column.

use mimetry::internal::TypedColumn;
use pyo3::prelude::*;

#[derive(FromPyObject)]
pub struct PythonTable {
    length: usize,
    columns: Vec<PythonColumn>,
}

/// As `ColumnForRust` in `_columns.py`.
#[derive(FromPyObject)]
struct PythonColumn {
    name: String,
    /// The bytes of `f64`s. A column of text has none.
    numbers: Option<Vec<u8>>,
    /// The rows that a sparse column has its numbers in.
    rows: Option<Vec<usize>>,
    texts: Option<Vec<String>>,
    holds_strings: bool,
}

impl PythonTable {
    pub fn into_columns(self) -> (Vec<String>, Vec<TypedColumn>) {
        let typed = |PythonColumn { name, numbers, rows, texts, holds_strings }| {
            let numbers = numbers
                .map(|bytes: Vec<u8>| bytes.as_chunks().0.iter().copied().map(f64::from_ne_bytes).collect());
            let column = match (numbers, rows, texts) {
                (Some(numbers), Some(rows), _) => TypedColumn::of_sparse(self.length, rows, numbers),
                (Some(numbers), None, None) => TypedColumn::of_numbers(numbers),
                (Some(numbers), None, Some(texts)) => {
                    TypedColumn::of_numbers(numbers).with_texts(texts.iter().collect())
                }
                (None, _, texts) => TypedColumn::of_texts(texts.iter().flatten().collect()),
            };
            (name, column.holding_strings(holds_strings))
        };
        self.columns.into_iter().map(typed).unzip()
    }
}
