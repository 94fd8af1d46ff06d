//! Tables and image sets: their schemas, their files, and their encoding as numbers.

pub mod image;
pub mod in_memory;
mod kind;
mod load;
mod numpy;
mod table;

pub use image::augment::Augment;
pub use image::read::{RawData, images, pixels};
pub use image::resize::{ShapeSpec, luma};
pub use image::{Images, Shape, transpose_each};
pub use in_memory::InMemory;
pub use kind::InputKind;
pub use load::{Dataset, Options, Part, load, load_like};
pub use table::encoding::{Encoder, Rule};
pub use table::read::{AnswerLog, ColumnType, CsvWriter, Grid, InputSpec};
pub use table::schema::{Column, Domain, Schema, round_to, row_key, same};
pub use table::{Cells, Table, Value};

/// A batch of inputs for a classifier.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Inputs {
    /// Rows of a table.
    Table(Table),
    /// Images of one shape.
    Images(Images),
}

impl Inputs {
    /// The number of rows or images.
    pub fn len(&self) -> usize {
        match self {
            Self::Table(table) => table.len(),
            Self::Images(images) => images.len(),
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn kind(&self) -> InputKind {
        match self {
            Self::Table(_) => InputKind::Table,
            Self::Images(_) => InputKind::Image,
        }
    }

    pub(crate) fn pick(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        match self {
            Self::Table(table) => Self::Table(table.pick(rows)),
            Self::Images(images) => Self::Images(images.pick(rows)),
        }
    }

    /// Consecutive pieces of at most `size` inputs.
    pub(crate) fn chunks(&self, size: usize) -> impl Iterator<Item = Self> {
        (0..self.len()).step_by(size).map(move |start| self.pick(start..self.len().min(start + size)))
    }

    /// Equal inputs get equal hashes, however their tables number the levels.
    pub(crate) fn hash(&self, row: usize) -> blake3::Hash {
        match self {
            Self::Table(table) => table.row_hash(row),
            Self::Images(images) => images.hash(row),
        }
    }

    pub(crate) fn hashes(&self) -> impl Iterator<Item = blake3::Hash> {
        (0..self.len()).map(|row| self.hash(row))
    }
}
