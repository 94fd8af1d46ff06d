//! Opening what `--target` names, and reading data to suit it.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::onnx::{self, Onnx};
use super::saved::Saved;
use super::{Answers, Target};
use crate::data::{self, Dataset, Inputs, Part, Wanted};
use crate::error::refuse;
use crate::model::{Input, Model};
use crate::support::names;
use crate::{Error, Result};

/// The settings that say what a target's own file does not.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// New names for the target's classes, in its order.
    pub classes: Vec<String>,
    #[serde(flatten)]
    pub onnx: onnx::Options,
}

/// A target of any kind, answering under the class names that the user chose.
pub struct Opened {
    source: Source,
    classes: Vec<String>,
}

enum Source {
    Saved(Saved),
    Onnx(Box<Onnx>),
    Custom(Arc<dyn Target>),
}

impl Opened {
    pub fn file(path: &Path, options: &Options) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let source = match extension.as_str() {
            // A URL may hold a secret, so it is not repeated.
            _ if path.to_string_lossy().contains("://") => refuse!("--target takes a file, not a URL"),
            "onnx" => Source::Onnx(Box::new(Onnx::open(path, &options.onnx)?)),
            "safetensors" => Source::Saved(Saved::open(path)?),
            _ => {
                return Err(Error::in_file(
                    path,
                    "a target is an .onnx file, or a .safetensors file from `train`",
                ));
            }
        };
        Self::new(source, options)
    }

    pub fn custom(target: Arc<dyn Target>, options: &Options) -> Result<Self> {
        Self::new(Source::Custom(target), options)
    }

    /// A model of ours with no network. It can be planned for, and must not be asked.
    pub fn imagined(input: Input) -> Self {
        let model = Model::of(input, Vec::new(), Vec::new());
        Self {
            source: Source::Saved(Saved { model: Arc::new(model), hash: blake3::hash(&[]) }),
            classes: Vec::new(),
        }
    }

    fn new(source: Source, options: &Options) -> Result<Self> {
        if !matches!(source, Source::Onnx(_)) && options.onnx != onnx::Options::default() {
            refuse!(
                "--codes, --scores, --score-output and the --pixel flags describe ONNX targets only; leave them out"
            );
        }
        if options.classes.iter().collect::<HashSet<_>>().len() < options.classes.len() {
            refuse!("--classes names a class twice");
        }
        let opened = Self { source, classes: options.classes.clone() };
        if let Some(model) = opened.model().filter(|_| !opened.classes.is_empty()) {
            opened.check_names_for(&model.classes)?;
        }
        Ok(opened)
    }

    fn check_names_for(&self, own: &[String]) -> Result<()> {
        if own.len() != self.classes.len() {
            let (given, own) = (self.classes.len(), names::list(own));
            refuse!("--classes has {given} names; give one for each of the target's, in its order: {own}");
        }
        Ok(())
    }

    /// Reads data with the columns and types that the target takes, and checks that it fits.
    /// No query is spent.
    pub fn load(&self, path: &Path, part: Part, options: &data::Options) -> Result<Dataset> {
        let wanted = match &self.source {
            Source::Saved(saved) => saved.wanted(),
            Source::Onnx(onnx) => onnx.wanted(),
            Source::Custom(_) => Wanted::All,
        };
        let data = data::load(path, part, options, &wanted)?;
        self.check(path, &data.inputs)?;
        Ok(data)
    }

    /// Refuses inputs, read from `path`, that do not fit the target. No query is spent.
    pub fn check(&self, path: &Path, inputs: &Inputs) -> Result<()> {
        match &self.source {
            Source::Saved(saved) => saved.check(inputs),
            Source::Onnx(onnx) => onnx.check(inputs),
            Source::Custom(_) => Ok(()),
        }
        .map_err(|cause| Error::in_file(path, cause))
    }

    /// Whether pixels may be finer than 8 bits.
    pub fn takes_floats(&self) -> bool {
        !matches!(&self.source, Source::Onnx(onnx) if !onnx.takes_floats())
    }

    /// Whether asking again costs nothing but time.
    pub fn is_file(&self) -> bool {
        !matches!(self.source, Source::Custom(_))
    }

    /// The model itself, where it is ours. Only explainers may see it: they work for the owner.
    pub fn model(&self) -> Option<&Arc<Model>> {
        match &self.source {
            Source::Saved(saved) => Some(&saved.model),
            _ => None,
        }
    }

    fn inner(&self) -> &dyn Target {
        match &self.source {
            Source::Saved(saved) => saved,
            Source::Onnx(onnx) => onnx.as_ref(),
            Source::Custom(custom) => custom.as_ref(),
        }
    }
}

impl Target for Opened {
    fn answer(&self, inputs: &Inputs) -> Result<Answers> {
        let mut answers = super::ask(self.inner(), inputs)?;
        if self.classes.is_empty() {
            return Ok(answers);
        }
        if answers.scores.is_some() {
            self.check_names_for(&answers.classes)?;
            answers.classes.clone_from(&self.classes);
            return Ok(answers);
        }
        // Without scores the classes have no order but their numbers.
        for class in &mut answers.classes {
            match class.parse().ok().and_then(|number: usize| self.classes.get(number)) {
                Some(name) => class.clone_from(name),
                None => refuse!("--classes names the labels from 0 upward, and has no name for {class:?}"),
            }
        }
        Ok(answers)
    }

    fn fingerprint(&self) -> String {
        self.inner().fingerprint()
    }
}
