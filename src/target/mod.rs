//! What can be asked: a saved model of ours, an ONNX file, a URL, or a [`Target`] of the user's.

mod answers;
mod classes;
mod custom;
mod decision;
mod doubts;
mod form;
pub mod http;
mod info;
mod load;
mod metered;
mod onnx;
mod open;
mod pixels;
mod saved;
pub mod tensors;

use std::path::Path;
use std::sync::Arc;

pub use answers::Answers;
pub use custom::{Custom, PythonModel};
pub use decision::{Task, Threshold};
pub use form::{ScoreKind, probabilities};
pub use info::{Location, TargetInfo, UrlInfo};
pub use load::Loaded;
pub use metered::{Metered, Purpose, RowCounts};
pub use onnx::OutputLayout;
pub use open::{OpenedTarget, Options};

use crate::data::Inputs;
use crate::{Error, Result};

/// A classifier or a regressor that can be audited.
pub trait Target: Send + Sync {
    /// Answers each input. An input must get the same answer in any batch.
    ///
    /// # Errors
    /// Return [`Error::target`] if the model fails. The audit then stops,
    /// keeps the answers it has, and can be resumed.
    fn answer(&self, inputs: &Inputs) -> Result<Answers>;

    /// Text that changes whenever the answers might, such as a version or a hash of the weights.
    /// An audit resumes only against the same one. It is stored, so it must hold no secret.
    fn fingerprint(&self) -> String;

    /// Whether it gives [numbers](Answers::from_numbers), and not classes.
    fn is_regressor(&self) -> bool {
        false
    }
}

/// Opens a `.safetensors` model: a trial's copy, or one from `mimetry train`.
///
/// # Errors
/// If the file cannot be read, or Mimetry did not write it.
pub fn load_model(path: impl AsRef<Path>) -> Result<Arc<dyn Target>> {
    Ok(Arc::new(saved::Saved::open(path.as_ref(), None)?))
}

/// A target's first answers, with all the scores that it can be brought to give.
pub struct FirstAnswers {
    /// A URL may be asked about only some of the inputs, so that rows are left to seek its scores with.
    pub answers: Answers,
    /// How many rows that took.
    pub rows: usize,
    /// The output that held the scores, if they came only when it was asked for.
    pub by_name: Option<String>,
}

/// Asks a target, and refuses a reply that has the wrong number of rows.
pub fn ask(target: &dyn Target, inputs: &Inputs) -> Result<Answers> {
    let answers = target.answer(inputs)?;
    if answers.asked() != inputs.len() {
        return Err(Error::target(format!("it gave {} answers to {} inputs", answers.len(), inputs.len())));
    }
    Ok(answers)
}
