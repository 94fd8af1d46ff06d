//! An ONNX file as a target, run by ONNX Runtime.

mod graph;
mod inputs;
mod outputs;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use ort::session::Session;

use self::inputs::Feed;
use self::outputs::{Raw, Reader};
use super::form::Form;
use super::{Answers, Target};
use crate::data::{Column, Domain, InputSpec, Inputs, Table};
use crate::error::refuse;
use crate::model::export::Signature;
use crate::onnx::proto::Graph;
pub use crate::onnx::runtime;
pub use crate::onnx::runtime::version as runtime_version;
use crate::support::names;
use crate::support::threads::lock;
use crate::{Error, Result};

pub struct Onnx {
    path: PathBuf,
    hash: blake3::Hash,
    feed: Feed,
    reader: Reader,
    /// The levels that each encoder in the graph knows. The graph does not say of which column.
    categories: Vec<Vec<String>>,
    /// A session runs one batch at a time, so each thread takes its own.
    idle: Mutex<Vec<Session>>,
}

impl Onnx {
    pub fn open(path: &Path, form: &Form) -> Result<Self> {
        let (graph, hash) = Graph::read(path)?;
        let session = runtime::session(path)?;
        let categories = graph.categories();
        let feed = Feed::new(&session, &categories, form).map_err(|cause| Error::in_file(path, cause))?;
        let reader = Reader::new(&session, &graph, form).map_err(|cause| Error::in_file(path, cause))?;
        Ok(Self { path: path.to_owned(), hash, feed, reader, categories, idle: Mutex::new(vec![session]) })
    }

    pub fn takes_floats(&self) -> bool {
        self.feed.takes_floats()
    }

    pub fn input_spec(&self) -> InputSpec {
        self.feed.input_spec()
    }

    pub fn signature(&self, like: &Inputs) -> Result<Signature> {
        self.feed.signature(like)
    }

    /// Refuses inputs that cannot be turned into the model's tensors, without running it.
    pub fn check(&self, inputs: &Inputs) -> Result<()> {
        let Inputs::Table(table) = inputs else { return self.feed.tensors(&inputs.pick([0])).map(drop) };
        inputs.chunks(1000).try_for_each(|chunk| self.feed.tensors(&chunk).map(drop))?;
        self.warn_of_categories(table);
        Ok(())
    }

    /// The table with its levels spelt as the encoder that knows most of them does, such as `True` for `TRUE`.
    pub fn spell(&self, table: &Table) -> Table {
        table.respelt(|name, levels| {
            let likeness = |known: &&Vec<String>| {
                let found = names::find_levels(known, levels).into_iter().zip(levels);
                let pairs: Vec<_> = found.filter_map(|(at, level)| Some((&known[at?], level))).collect();
                let is_word = |level: &str| level.starts_with(char::is_alphabetic);
                let alike = pairs.iter().filter(|(known, own)| is_word(known) == is_word(own)).count();
                (pairs.len(), pairs.iter().filter(|(known, own)| known == own).count(), alike)
            };
            self.categories
                .iter()
                .filter(|_| self.feed.takes_text(name))
                .max_by_key(likeness)
                .map(Vec::as_slice)
        })
    }

    /// An encoder may take a level that it never saw as no level, and say nothing.
    fn warn_of_categories(&self, table: &Table) {
        let known: BTreeSet<&String> = self.categories.iter().flatten().collect();
        let takes_missing = known.iter().any(|level| names::means_missing(level));
        let is_known =
            |level: &&String| known.contains(level) || takes_missing && names::means_missing(level);
        for (position, Column { name, domain }) in table.schema().columns.iter().enumerate() {
            match domain {
                Domain::Categorical { levels }
                    if self.feed.takes_text(name) && !self.categories.is_empty() =>
                {
                    let new: Vec<&String> = levels.iter().filter(|level| !is_known(level)).collect();
                    if !new.is_empty() {
                        tracing::warn!("the model never saw {} in column {name:?}", names::list(&new));
                    }
                }
                Domain::Numeric { .. } if !self.categories.is_empty() => {
                    let values: BTreeSet<String> =
                        table.column(position).map(|value| value.to_string()).collect();
                    if self.categories.iter().any(|known| values == known.iter().cloned().collect()) {
                        tracing::warn!(
                            "the model seems to take column {name:?} as levels; pass it to --categorical"
                        );
                    }
                }
                _ => {}
            }
        }
    }

    fn run(&self, session: &mut Session, inputs: &Inputs, raw: &mut Raw) -> Result<()> {
        // A fixed batch is filled up with repeats of the last input, whose answers are dropped.
        let batch = self.feed.fixed_batch().unwrap_or(inputs.len());
        let padded = inputs.pick((0..batch).map(|row| row.min(inputs.len() - 1)));
        let outputs = session.run(self.feed.tensors(&padded)?).map_err(|cause| {
            Error::in_file(
                &self.path,
                format_args!("it cannot run on these inputs ({})", cause.to_string().trim()),
            )
        })?;
        self.reader.collect(&outputs, batch, inputs.len(), raw)
    }

    /// ONNX Runtime does not say which row it could not take, so each is tried alone.
    fn blame(&self, session: &mut Session, inputs: &Inputs, error: Error) -> Error {
        let Inputs::Table(table) = inputs else { return error };
        let mut fails = |row: &usize| self.run(session, &inputs.pick([*row]), &mut Raw::default()).is_err();
        let Some(row) = (0..table.len()).find(|row| fails(row)) else { return error };
        Error::Input(format!(
            "{error}; look in the row {} for a level that it never saw, or for codes that need --categorical",
            table.describe(row)
        ))
    }
}

impl Target for Onnx {
    fn answer(&self, inputs: &Inputs) -> Result<Answers> {
        let taken = lock(&self.idle).pop();
        let mut session = taken.map_or_else(|| runtime::session(&self.path), Ok)?;
        let free_batch = inputs.kind().defaults().onnx_batch;
        let mut raw = Raw::default();
        for chunk in inputs.chunks(self.feed.fixed_batch().unwrap_or(free_batch)) {
            self.run(&mut session, &chunk, &mut raw)
                .map_err(|error| self.blame(&mut session, &chunk, error))?;
        }
        lock(&self.idle).push(session);
        if let (true, Inputs::Table(table)) = (raw.has_nan(), inputs) {
            let gaps: Vec<&str> = table.gaps().map(|(name, _)| name).collect();
            if !gaps.is_empty() {
                let first = (0..table.len()).find(|&row| table.row(row).iter().any(|cell| cell.is_nan()));
                refuse!(
                    "the target cannot take missing values, and {} has some, as in the row {}; fill them in or remove those rows",
                    names::list(&gaps),
                    table.describe(first.unwrap_or(0))
                );
            }
        }
        self.reader.answers(raw)
    }

    fn fingerprint(&self) -> String {
        self.hash.to_string()
    }
}
