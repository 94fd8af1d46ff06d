//! The adapters of `_models.py` and `_explainers.py`, as a target and an explainer.

use std::sync::Arc;

use mimetry::internal::{self, Proposer};
use mimetry::{Answers, Error, Inputs, Result, Table, Target};
use pyo3::prelude::*;
use serde_json::Value;

use crate::bridge::Caller;

pub struct Adapter {
    object: Arc<Py<PyAny>>,
    fingerprint: String,
    reads: Vec<String>,
    caller: Caller,
}

/// As `Column` in `_tables.py`.
type Column = (String, Vec<u8>, Option<Vec<String>>, bool);

/// As `Answers` in `_answers.py`.
#[derive(FromPyObject)]
struct PythonAnswers {
    labels: Option<Vec<String>>,
    classes: Vec<String>,
    scores: Vec<u8>,
    width: usize,
    are_logits: bool,
}

impl Adapter {
    pub fn new(adapter: Py<PyAny>, fingerprint: String, reads: Vec<String>, caller: Caller) -> Self {
        Self { object: Arc::new(adapter), fingerprint, reads, caller }
    }
}

fn columns(table: &Table) -> Vec<Column> {
    let bytes = |values: Vec<f64>| values.into_iter().flat_map(f64::to_ne_bytes).collect();
    internal::columns(table)
        .into_iter()
        .map(|column| (column.name, bytes(column.values), column.levels, column.is_whole))
        .collect()
}

impl Target for Adapter {
    fn answer(&self, inputs: &Inputs) -> Result<Answers> {
        let adapter = Arc::clone(&self.object);
        let reply: PythonAnswers = match inputs {
            _ if inputs.is_empty() => return Ok(Answers::default()),
            Inputs::Table(table) => {
                let columns = columns(table);
                self.caller
                    .call(move |py| adapter.call_method1(py, "answer_table", (columns,))?.extract(py))?
            }
            Inputs::Images(images) => {
                let pixels: Vec<u8> = images.pixels().into_iter().flat_map(f32::to_ne_bytes).collect();
                let arguments = (pixels, images.dimensions());
                self.caller
                    .call(move |py| adapter.call_method1(py, "answer_images", arguments)?.extract(py))?
            }
            _ => return Err(Error::target("Python cannot be given such inputs")),
        };
        if reply.width == 0 {
            return Ok(Answers::from_labels(reply.labels.unwrap_or_default()));
        }
        let scores: Vec<f32> = reply.scores.as_chunks().0.iter().copied().map(f32::from_ne_bytes).collect();
        let scores =
            scores.chunks(reply.width).flat_map(|row| internal::as_probabilities(row, reply.are_logits));
        let answers = Answers::from_scores(reply.classes, scores.collect())?;
        match reply.labels {
            Some(labels) => answers.with_labels(labels),
            None => Ok(answers),
        }
    }

    fn fingerprint(&self) -> String {
        self.fingerprint.clone()
    }
}

impl Proposer for Adapter {
    fn reads(&self) -> &[String] {
        &self.reads
    }

    fn propose(&self, rows: &Table, seed: u64, settings: &Value) -> Result<Vec<(usize, Value)>> {
        let adapter = Arc::clone(&self.object);
        let arguments = (columns(rows), seed, settings.to_string());
        let found: Vec<(usize, Vec<String>)> =
            self.caller.call(move |py| adapter.call_method1(py, "explain", arguments)?.extract(py))?;
        Ok(found.into_iter().map(|(row, cells)| (row, cells.into())).collect())
    }

    fn fingerprint(&self) -> String {
        self.fingerprint.clone()
    }
}
