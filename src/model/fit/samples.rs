//! Rows as one view encodes them, with their targets. This is all that a learner sees.

use std::sync::Arc;

use super::targets::Targets;
use crate::model::View;

pub struct Samples {
    pub view: Arc<View>,
    /// `[rows, features]`.
    pub encoded: Arc<Vec<f32>>,
    pub targets: Targets,
}

impl Samples {
    pub fn len(&self) -> usize {
        self.targets.len()
    }

    pub fn features(&self) -> usize {
        self.view.width()
    }

    pub fn outputs(&self) -> usize {
        self.targets.output.outputs()
    }

    pub fn pick(&self, rows: &[usize]) -> Self {
        Self {
            view: Arc::clone(&self.view),
            encoded: Arc::new(pick_rows(&self.encoded, self.features(), rows)),
            targets: self.targets.pick(rows),
        }
    }
}

/// These `rows` of a matrix that is `width` wide.
pub fn pick_rows<T: Copy>(values: &[T], width: usize, rows: &[usize]) -> Vec<T> {
    let rows: Vec<&[T]> = rows.iter().map(|&row| &values[row * width..][..width]).collect();
    rows.concat()
}
