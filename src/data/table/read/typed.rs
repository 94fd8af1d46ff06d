//! A column from a source that has types: a frame, Parquet, ARFF or an array.

use std::collections::HashMap;
use std::sync::OnceLock;

/// One column, with the type that its source gives it.
pub struct TypedColumn {
    values: Values,
    /// A numeric column as text, which is made only if it is read as levels.
    texts: OnceLock<TextColumn>,
    /// Whether its source holds strings. Other text stands for truth values, times or categories of numbers.
    pub(super) holds_strings: bool,
}

enum Values {
    Numbers(Vec<f64>),
    /// Zero but for these rows.
    Sparse {
        len: usize,
        rows: Vec<usize>,
        numbers: Vec<f64>,
    },
    Texts(TextColumn),
}

/// Text, with each distinct cell held once.
#[derive(Default)]
pub struct TextColumn {
    distinct: Vec<String>,
    /// For each row, a position in `distinct`.
    codes: Vec<u32>,
    code_by_text: HashMap<String, u32>,
}

impl TextColumn {
    pub fn push(&mut self, text: &str) {
        let code = self.code_by_text.get(text).copied().unwrap_or_else(|| {
            let code = self.distinct.len() as u32;
            self.distinct.push(text.to_owned());
            self.code_by_text.insert(text.to_owned(), code);
            code
        });
        self.codes.push(code);
    }

    fn cells(&self) -> Vec<&str> {
        self.codes.iter().map(|&code| self.distinct[code as usize].as_str()).collect()
    }
}

impl<T: AsRef<str>> FromIterator<T> for TextColumn {
    fn from_iter<I: IntoIterator<Item = T>>(texts: I) -> Self {
        let mut column = Self::default();
        for text in texts {
            column.push(text.as_ref());
        }
        column
    }
}

impl TypedColumn {
    fn new(values: Values) -> Self {
        Self { values, texts: OnceLock::new(), holds_strings: false }
    }

    /// A missing number is NaN.
    pub fn of_numbers(numbers: Vec<f64>) -> Self {
        Self::new(Values::Numbers(numbers))
    }

    /// `len` zeros, but for the `numbers` in these `rows`.
    pub fn of_sparse(len: usize, rows: Vec<usize>, numbers: Vec<f64>) -> Self {
        Self::new(Values::Sparse { len, rows, numbers })
    }

    /// A missing value is the empty text.
    pub fn of_texts(texts: TextColumn) -> Self {
        Self::new(Values::Texts(texts))
    }

    /// Says whether the texts are strings, which stay strings however much they look like numbers.
    pub fn holding_strings(self, holds_strings: bool) -> Self {
        Self { holds_strings, ..self }
    }

    /// Numbers that the source also has as text, such as `007`, which the target may want instead.
    pub fn with_texts(self, texts: TextColumn) -> Self {
        Self { texts: texts.into(), ..self }
    }

    pub(super) fn len(&self) -> usize {
        match &self.values {
            Values::Numbers(numbers) => numbers.len(),
            Values::Sparse { len, .. } => *len,
            Values::Texts(texts) => texts.codes.len(),
        }
    }

    /// `None` for a column of text.
    pub(super) fn numbers(&self) -> Option<Vec<f64>> {
        match &self.values {
            Values::Numbers(numbers) => Some(numbers.clone()),
            Values::Sparse { len, rows, numbers } => {
                let mut dense = vec![0.0; *len];
                for (&row, &number) in rows.iter().zip(numbers) {
                    dense[row] = number;
                }
                Some(dense)
            }
            Values::Texts(_) => None,
        }
    }

    /// Whether it was given [`with_texts`](Self::with_texts).
    pub(super) fn has_own_texts(&self) -> bool {
        self.texts.get().is_some()
    }

    pub(super) fn texts(&self) -> Vec<&str> {
        if let Values::Texts(texts) = &self.values {
            return texts.cells();
        }
        let as_text = |number: f64| if number.is_nan() { String::new() } else { number.to_string() };
        self.texts.get_or_init(|| self.numbers().into_iter().flatten().map(as_text).collect()).cells()
    }
}
