//! An ONNX file as a target, run by ONNX Runtime.

mod categories;
mod graph;
mod inputs;
mod outputs;

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use ort::session::Session;
use rayon::prelude::*;

use self::graph::Graph;
use self::inputs::ModelInputs;
pub use self::outputs::OutputLayout;
use self::outputs::{ModelOutputs, RawAnswers};
use super::form::Form;
use super::{Answers, Target};
use crate::data::{InputSpec, Inputs, Table};
use crate::error::refuse;
use crate::model::export::Signature;
use crate::onnx::runtime;
pub use crate::onnx::runtime::version as runtime_version;
use crate::support::threads::lock;
use crate::support::{cancel, names};
use crate::{Error, Result};

/// How many rows are turned into tensors at once when a table is only checked.
const ROWS_PER_CHECK: usize = 1000;

pub struct Onnx {
    path: PathBuf,
    hash: blake3::Hash,
    pub is_marked: bool,
    inputs: ModelInputs,
    outputs: ModelOutputs,
    /// A session runs one batch at a time, so each thread takes its own.
    idle_sessions: Mutex<Vec<Session>>,
}

impl Onnx {
    pub fn open(path: &Path, form: &Form) -> Result<Self> {
        let (graph, hash) = Graph::read(path)?;
        let session = runtime::session(path)?;
        let in_file = |cause| Error::in_file(path, cause);
        let inputs = ModelInputs::new(&session, &graph, form).map_err(in_file)?;
        let outputs = ModelOutputs::new(&session, &graph, form).map_err(in_file)?;
        let idle_sessions = Mutex::new(vec![session]);
        Ok(Self { path: path.to_owned(), hash, is_marked: graph.is_marked, inputs, outputs, idle_sessions })
    }

    pub fn takes_floats(&self) -> bool {
        self.inputs.takes_floats()
    }

    /// Why its scores cannot be used, if it has some.
    pub fn score_trouble(&self) -> Option<&'static str> {
        self.outputs.score_trouble
    }

    pub fn output_layout(&self) -> Result<OutputLayout, &'static str> {
        self.outputs.layout()
    }

    pub fn input_spec(&self) -> InputSpec {
        self.inputs.input_spec()
    }

    pub fn signature(&self, like: &Inputs) -> Result<Signature> {
        self.inputs.signature(like)
    }

    /// Refuses inputs that cannot be turned into the model's tensors, without running it.
    pub fn check(&self, inputs: &Inputs) -> Result<()> {
        match inputs {
            Inputs::Table(table) => {
                for chunk in inputs.chunks(ROWS_PER_CHECK) {
                    cancel::check()?;
                    self.inputs.tensors(&chunk)?;
                }
                self.warn_of_unknown_levels(table);
            }
            // They all have one shape, so the first stands for the rest.
            Inputs::Images(_) => {
                self.inputs.tensors(&inputs.pick([0]))?;
            }
        }
        Ok(())
    }

    fn answer_batch(&self, inputs: &Inputs) -> Result<RawAnswers> {
        cancel::check()?;
        let idle_session = lock(&self.idle_sessions).pop();
        let mut session = idle_session.map_or_else(|| runtime::session(&self.path), Ok)?;
        let mut raw = RawAnswers::default();
        if let Err(error) = self.run(&mut session, inputs, &mut raw) {
            return Err(self.with_failing_row(&mut session, inputs, error));
        }
        lock(&self.idle_sessions).push(session);
        Ok(raw)
    }

    fn run(&self, session: &mut Session, inputs: &Inputs, raw: &mut RawAnswers) -> Result<()> {
        // A fixed batch is filled up with repeats of the last input, whose answers are dropped.
        let batch = self.inputs.fixed_batch().unwrap_or(inputs.len());
        let padded = inputs.pick((0..batch).map(|row| row.min(inputs.len() - 1)));
        let outputs = session.run(self.inputs.tensors(&padded)?).map_err(|cause| {
            let cause = cause.to_string();
            Error::in_file(&self.path, format_args!("it cannot run on these inputs ({})", cause.trim()))
        })?;
        self.outputs.collect(&outputs, batch, inputs.len(), raw)
    }

    /// Adds the row at fault to `error`. ONNX Runtime does not say which it is, so each is tried alone.
    fn with_failing_row(&self, session: &mut Session, inputs: &Inputs, error: Error) -> Error {
        let table = match inputs {
            Inputs::Table(table) => table,
            Inputs::Images(_) => return error,
        };
        for row in 0..table.len() {
            if let Err(cancelled) = cancel::check() {
                return cancelled;
            }
            if self.run(session, &inputs.pick([row]), &mut RawAnswers::default()).is_err() {
                return Error::Input(format!(
                    "{error}; look in the row {} for a level that it never saw, or for codes that need --categorical",
                    table.describe(row)
                ));
            }
        }
        error
    }
}

impl Target for Onnx {
    fn answer(&self, inputs: &Inputs) -> Result<Answers> {
        let batch = self.inputs.fixed_batch().unwrap_or_else(|| batch_size(inputs));
        let answer_from =
            |start: usize| self.answer_batch(&inputs.pick(start..inputs.len().min(start + batch)));
        let starts = (0..inputs.len()).step_by(batch);
        // A network of images is slow enough to be worth a session for each thread.
        let batches: Vec<RawAnswers> = match inputs {
            Inputs::Images(_) => {
                Vec::from_iter(starts).into_par_iter().map(answer_from).collect::<Result<_>>()?
            }
            Inputs::Table(_) => starts.map(answer_from).collect::<Result<_>>()?,
        };
        let raw = batches.into_iter().fold(RawAnswers::default(), RawAnswers::followed_by);
        if raw.has_nan() {
            match inputs {
                Inputs::Table(table) => refuse_missing_numbers(table)?,
                Inputs::Images(_) => {}
            }
        }
        self.outputs.answers(raw)
    }

    fn fingerprint(&self) -> String {
        self.hash.to_string()
    }

    fn is_regressor(&self) -> bool {
        self.outputs.gives_numbers
    }
}

/// For a model that leaves it open. A network's layers hold many times the values of its input.
fn batch_size(inputs: &Inputs) -> usize {
    match inputs {
        Inputs::Table(table) if table.schema().has_text() => 250,
        Inputs::Table(_) => 2000,
        Inputs::Images(images) => images.shape.how_many_in(320_000, 50),
    }
}

/// A missing number is the usual reason for a score that is NaN.
fn refuse_missing_numbers(table: &Table) -> Result<()> {
    let has_missing = |&row: &usize| table.row(row).iter().any(|cell| cell.is_nan());
    if let Some(row) = (0..table.len()).find(has_missing) {
        refuse!(
            "the target cannot take missing values, and {} has some, as in the row {}; fill them in or remove those rows",
            names::list(&table.columns_with_missing_numbers()),
            table.describe(row)
        );
    }
    Ok(())
}
