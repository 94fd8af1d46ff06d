//! A batch of inputs of any kind, with or without labels.

use super::{Images, InputKind, OneHotGroups, Table};

const PIXELS_A_BATCH: usize = 8_000_000;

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

    /// How many inputs make a batch of modest memory, up to `most`.
    pub(crate) fn batch_size(&self, most: usize) -> usize {
        match self {
            Self::Table(_) => most,
            Self::Images(images) => images.shape.how_many_in(PIXELS_A_BATCH, most),
        }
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

/// Inputs with their true labels, where those are known.
#[derive(Clone)]
pub struct Dataset {
    pub inputs: Inputs,
    pub labels: Option<Vec<String>>,
}

impl Dataset {
    pub fn pick(&self, rows: &[usize]) -> Self {
        Self {
            inputs: self.inputs.pick(rows.iter().copied()),
            labels: self.labels.as_ref().map(|labels| rows.iter().map(|&row| labels[row].clone()).collect()),
        }
    }

    /// A hash of a table's notations, one-hot groups and columns of text, if it has any.
    pub fn structure_fingerprint(&self) -> Option<String> {
        let Inputs::Table(table) = &self.inputs else { return None };
        let notations: Vec<_> = table.schema().columns.iter().map(|column| column.notation).collect();
        let groups: Vec<Vec<usize>> = OneHotGroups::of(table.schema()).columns().collect();
        let mut text = serde_json::json!([notations, groups]).to_string();
        text.extend(table.schema().text_columns().iter().map(|column| format!(" {column}")));
        table.schema().has_structure().then(|| blake3::hash(text.as_bytes()).to_string())
    }

    /// A hash of the contents, which saving the file in another way does not change.
    pub fn fingerprint(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        for hash in self.inputs.hashes() {
            hasher.update(hash.as_bytes());
        }
        for label in self.labels.iter().flatten() {
            hasher.update(label.as_bytes()).update(&[0xff]);
        }
        hasher.finalize().to_string()
    }
}
