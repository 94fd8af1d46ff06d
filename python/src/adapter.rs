//! The adapters of `_models.py` and `_explainers.py`, as a target and an explainer.

use std::sync::Arc;

use mimetry::internal::{self, Proposer, PythonModel};
use mimetry::{Answers, Error, Inputs, Result, Table, Target};
use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use serde_json::Value;

use crate::bridge::Caller;

pub struct Adapter {
    object: Arc<Py<PyAny>>,
    fingerprint: String,
    reads: Vec<String>,
    caller: Caller,
}

/// As `Rows` in `_tables.py`: each column's name and levels, and the cells as `[rows, columns]` of `f64`.
type Rows = (Vec<(String, Option<Vec<String>>)>, Vec<u8>);

/// As `Answers` in `_answers.py`.
#[derive(FromPyObject)]
struct PythonAnswers {
    labels: Option<Vec<String>>,
    classes: Vec<String>,
    scores: Vec<u8>,
    width: usize,
    are_logits: bool,
    numbers: Option<Vec<f64>>,
}

impl Adapter {
    pub fn new(adapter: Py<PyAny>, fingerprint: String, reads: Vec<String>, caller: Caller) -> Self {
        Self { object: Arc::new(adapter), fingerprint, reads, caller }
    }
}

fn rows(table: &Table) -> Rows {
    let cells: Vec<[u8; 8]> = internal::cells(table).iter().map(|cell| cell.to_ne_bytes()).collect();
    (internal::columns(table), cells.into_flattened())
}

impl PythonAnswers {
    fn into_answers(self) -> Result<Answers> {
        if let Some(numbers) = self.numbers {
            return Answers::from_numbers(numbers);
        }
        if self.width == 0 {
            return Ok(Answers::from_labels(self.labels.unwrap_or_default()));
        }
        let scores: Vec<f32> = self.scores.as_chunks().0.iter().copied().map(f32::from_ne_bytes).collect();
        let scores =
            scores.chunks(self.width).flat_map(|row| internal::as_probabilities(row, self.are_logits));
        let answers = Answers::from_scores(self.classes, scores.collect())?;
        match self.labels {
            Some(labels) => answers.with_labels(labels),
            None => Ok(answers),
        }
    }
}

impl Adapter {
    /// Calls a method that gives `Answers` or `None`.
    fn ask<A>(&self, method: &'static str, arguments: A) -> Result<Option<Answers>>
    where
        A: for<'py> PyCallArgs<'py> + Send + 'static,
    {
        let adapter = Arc::clone(&self.object);
        let reply: Option<PythonAnswers> =
            self.caller.call(move |py| adapter.call_method1(py, method, arguments)?.extract(py))?;
        reply.map(PythonAnswers::into_answers).transpose()
    }
}

impl PythonModel for Adapter {
    fn try_answer(&self, inputs: &Inputs) -> Result<Option<Answers>> {
        match inputs {
            Inputs::Table(table) => self.ask("try_table", (rows(table),)),
            _ => self.answer(inputs).map(Some),
        }
    }

    fn answer_own(&self, positions: &[usize]) -> Result<Option<Answers>> {
        self.ask("answer_own", (positions.to_vec(),))
    }
}

impl Target for Adapter {
    fn answer(&self, inputs: &Inputs) -> Result<Answers> {
        let answers = match inputs {
            _ if inputs.is_empty() => None,
            Inputs::Table(table) => self.ask("answer_table", (rows(table),))?,
            Inputs::Images(images) => {
                let pixels: Vec<u8> = images.pixels().into_iter().flat_map(f32::to_ne_bytes).collect();
                self.ask("answer_images", (pixels, images.dimensions()))?
            }
            _ => return Err(Error::target("Python cannot be given such inputs")),
        };
        Ok(answers.unwrap_or_default())
    }

    fn fingerprint(&self) -> String {
        self.fingerprint.clone()
    }
}

impl Proposer for Adapter {
    fn reads(&self) -> &[String] {
        &self.reads
    }

    fn propose(&self, table: &Table, seed: u64, settings: &Value) -> Result<Vec<(usize, Value)>> {
        let adapter = Arc::clone(&self.object);
        let arguments = (rows(table), seed, settings.to_string());
        let found: Vec<(usize, Vec<String>)> =
            self.caller.call(move |py| adapter.call_method1(py, "explain", arguments)?.extract(py))?;
        Ok(found.into_iter().map(|(row, cells)| (row, cells.into())).collect())
    }

    fn fingerprint(&self) -> String {
        self.fingerprint.clone()
    }
}
